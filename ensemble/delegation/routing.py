"""The main agent's run: it may hand tasks to other agents, which get no such tool themselves."""

from collections.abc import AsyncIterator, Mapping
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Any, cast

from pydantic import BaseModel, Field, ValidationError

from ensemble import limits
from ensemble.agents.main import MAIN
from ensemble.delegation.handover import hand_over
from ensemble.delegation.mentions import address
from ensemble.delegation.parallel import Forecast, apart, check_together, forecast, including, run_parallel
from ensemble.engine import flow
from ensemble.engine.panel import Members
from ensemble.errors import UsageError
from ensemble.members.dispatch import Dispatcher
from ensemble.repo.secrets.mask import mask
from ensemble.request import Request
from ensemble.results import Problem, Result, TextResult
from ensemble.runs.context import RunContext
from ensemble.runs.pipeline import run
from ensemble.runs.prepare import Prepared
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


async def run_agent(request: Request | Prepared, context: RunContext) -> Result:
    """Run any one agent, the main one included."""
    asked = request.setup.request if isinstance(request, Prepared) else request
    if asked.agent != MAIN.handle:
        return await run(request, context)

    async def run_main(job: flow.Job, dispatcher: Dispatcher) -> Result:
        shared = replace(context, emit=dispatcher.emit, budget=dispatcher.gateway.budget, cost_approved=True)
        delegation, panel = _Delegation(asked, shared, dispatcher), cast(Members, job.panel)

        @asynccontextmanager
        async def tools() -> AsyncIterator[Toolset]:
            async with panel.tools() as toolset:
                yield replace(toolset, tools=[*toolset.tools, delegation.tool])

        result = cast(TextResult, await flow.run(replace(job, panel=replace(panel, tools=tools)), dispatcher))
        refused = [Problem(f"{agent} did not run: {cause}", fatal=True) for agent, cause in delegation.refusals.items()]
        return including(result, delegation.results).with_problems(refused)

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

    async def _delegate(self, arguments: Mapping[str, Any]) -> str:
        try:
            tasks = _Arguments.model_validate(arguments).tasks
        except ValidationError:
            return self._say("bad_arguments")
        if len(self.results) + len(tasks) > limits.AGENTS_PER_CALL:
            return self._say("too_many")
        with ExitStack() as stack:
            try:
                ready = self._checked(apart([self._request_for(task) for task in tasks]), stack)
            except UsageError as error:
                return self._say("refused", cause=mask(str(error)))
            results = await run_parallel(run, ready, self.context, concurrency=limits.AGENTS_AT_ONCE)
        self.results += results
        return self._say("results", results=hand_over(results, self.dispatcher.prompts))

    def _request_for(self, task: _Task) -> Request:
        """The request for a delegated task. The model gives only the agent and the task; the rest is the user's."""
        update = {"agent": task.agent, "task": mask(task.task.strip()), "history": [], "notes": []}
        [[request]] = address(self.request.model_copy(update=update))
        return request

    def _checked(self, requests: list[Request], stack: ExitStack) -> list[Request | Prepared]:
        """Prepare the requests of one call, all or none. confirm_above holds for the sum of all calls."""
        try:
            forecasts = [forecast(request, stack) for request in requests]
            check_together([*self.forecasts, *forecasts], self.dispatcher.settings, self.context)
        except UsageError as error:
            cause = mask(str(error)).replace(" Nothing was spent.", "")
            self.refusals |= {request.agent: cause for request in requests}
            raise
        self.forecasts += forecasts
        for request in requests:
            self.refusals.pop(request.agent, None)
        return [each.prepared or each.request for each in forecasts]

    def _say(self, say: str, **values: object) -> str:
        return self.dispatcher.prompts.render("main/delegate", say=say, most=limits.AGENTS_PER_CALL, **values)
