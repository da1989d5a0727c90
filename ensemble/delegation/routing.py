"""The main agent's run: it may hand tasks to other agents, which get no such tool themselves."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Any, cast

from pydantic import BaseModel, Field, ValidationError

from ensemble import limits
from ensemble.agents.main import MAIN
from ensemble.delegation.handover import hand_over
from ensemble.delegation.mentions import address
from ensemble.delegation.parallel import apart, gather, run_parallel
from ensemble.engine import flow
from ensemble.errors import UsageError
from ensemble.members.dispatch import Dispatcher
from ensemble.merging.merger import Merger
from ensemble.repo.secrets.mask import mask
from ensemble.request import Request
from ensemble.results import Result, TextResult
from ensemble.runs.context import RunContext
from ensemble.runs.pipeline import Forecast, check_together, forecast, run
from ensemble.tools.tool import Tool
from ensemble.tools.toolset import Toolset


class _Task(BaseModel):
    agent: str = Field(min_length=1, max_length=200)
    task: str


class _Arguments(BaseModel):
    tasks: list[_Task] = Field(min_length=1, max_length=limits.AGENTS_PER_CALL)


# Written out, since not every provider follows the references in pydantic's own schema.
_TASK = {
    "type": "object",
    "properties": {"agent": {"type": "string"}, "task": {"type": "string"}},
    "required": ["agent", "task"],
}
_PARAMETERS = {"type": "object", "properties": {"tasks": {"type": "array", "items": _TASK}}, "required": ["tasks"]}


async def run_agent(request: Request, context: RunContext) -> Result:
    """Run any one agent, the main one included."""
    if request.agent != MAIN.handle:
        return await run(request, context)

    async def run_main(job: flow.Job, merger: Merger, dispatcher: Dispatcher) -> Result:
        shared = replace(context, emit=dispatcher.emit, budget=dispatcher.gateway.budget, cost_approved=True)
        delegation = _Delegation(request, shared, dispatcher)

        @asynccontextmanager
        async def equip() -> AsyncIterator[Toolset]:
            async with job.equip() as toolset:
                yield replace(toolset, tools=[*toolset.tools, delegation.tool])

        result = cast(TextResult, await flow.run(replace(job, equip=equip), merger, dispatcher))
        delegation.report(result)
        return result

    return await run(request, context, run_main)


@dataclass
class _Delegation:
    request: Request
    context: RunContext
    dispatcher: Dispatcher
    results: list[Result] = field(default_factory=list)
    forecasts: list[Forecast] = field(default_factory=list)
    refusals: dict[str, str] = field(default_factory=dict)
    """By agent, until a later call to it runs: work that was asked for and not done."""

    @property
    def tool(self) -> Tool:
        return Tool("delegate", self._say("description"), _PARAMETERS, self._delegate, repeatable=False, timed=False)

    def report(self, result: TextResult) -> None:
        gather(result, self.results)
        for agent, cause in self.refusals.items():
            result.degrade(f"{agent} did not run: {cause}", "incomplete")

    async def _delegate(self, arguments: Mapping[str, Any]) -> str:
        try:
            tasks = _Arguments.model_validate(arguments).tasks
        except ValidationError:
            return self._say("bad_arguments")
        if len(self.results) + len(tasks) > limits.AGENTS_PER_CALL:
            return self._say("too_many")
        try:
            requests = apart([self._request_for(task) for task in tasks])
            self._clear(requests)
        except UsageError as error:
            return self._say("refused", cause=mask(str(error)))
        results = await run_parallel(run, requests, self.context, concurrency=limits.AGENTS_AT_ONCE)
        self.results += results
        return self._say("results", results=hand_over(results, self.dispatcher.prompts))

    def _request_for(self, task: _Task) -> Request:
        """The folder, flags and permissions are the user's own; only the agent and the task come from the model."""
        update = {"agent": task.agent, "task": mask(task.task.strip()), "history": [], "notes": []}
        [[request]] = address(self.request.model_copy(update=update))
        return request

    def _clear(self, requests: list[Request]) -> None:
        """All of one call run, or none. confirm_above holds for the sum of all calls."""
        try:
            forecasts = [*self.forecasts, *(forecast(request, self.context) for request in requests)]
            check_together(forecasts, self.dispatcher.settings, self.context)
        except UsageError as error:
            cause = mask(str(error)).replace(" Nothing was spent.", "")
            self.refusals |= {request.agent: cause for request in requests}
            raise
        self.forecasts = forecasts
        for request in requests:
            self.refusals.pop(request.agent, None)

    def _say(self, say: str, **values: object) -> str:
        return self.dispatcher.prompts.render("main/delegate", say=say, most=limits.AGENTS_PER_CALL, **values)
