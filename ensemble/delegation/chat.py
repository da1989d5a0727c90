"""A conversation: the main agent remembers it, and a named agent sees it only when it is forked."""

from dataclasses import dataclass, field

from ensemble import limits
from ensemble.agents.main import MAIN
from ensemble.common.project import Project
from ensemble.common.templates import Prompts
from ensemble.delegation.handover import gist, hand_over
from ensemble.delegation.mentions import address, names_no_agent
from ensemble.delegation.questions import question_about
from ensemble.delegation.stages import run_stages
from ensemble.models.calls import Message
from ensemble.request import Options, Request
from ensemble.results import Result
from ensemble.runs import pipeline
from ensemble.runs.context import RunContext
from ensemble.runs.revisions import prepared_if_merge, revision_request


@dataclass
class Chat:
    turns: list[tuple[str, str]] = field(default_factory=list)
    """What the user said, and what came back."""
    last_run: str = "last"
    """What a question is about, unless it names a run."""
    plan: str = ""
    """The run of the plan that the last turn gave. A follow-up that names no agent revises it."""

    def request(self, text: str, options: Options, *, fork: bool = False, isolated: bool = False) -> Request:
        """One request for all that a line calls, with the conversation for those that may see it."""
        history = {"history": self._messages()}
        stages = [
            [each.model_copy(update=history) if fork or names_no_agent(each) else each for each in stage]
            for stage in address(Request.of(options, task=text, isolated=isolated))
        ]
        return Request.joining(stages, None, False)

    async def say(self, text: str, options: Options, *, fork: bool = False) -> Result:
        stages = self.request(text, options, fork=fork).as_stages
        if self.plan and not fork and len(stages) == 1 and names_no_agent(stages[0][0]):
            revision = prepared_if_merge(revision_request(self.plan, text, options))
            result = await pipeline.run(revision, RunContext.of(options))
        else:
            result = await run_stages(stages, RunContext.of(options))
        last = result.all_runs[-1]
        self.plan = last.id if last.kind == "plan" and last.kept_steps else ""
        self.hear(text, result, options)
        return result

    def hear(self, text: str, result: Result, options: Options) -> None:
        """Add the result of a line to the conversation, as its last run."""
        self._remember(Request.of(options, task=text), result)
        self.last_run = result.id

    async def ask_about(self, question: str, options: Options, run: str = "") -> Result:
        request = question_about(run or self.last_run, Request.of(options, task=question))
        request.history = self._messages()
        result = await run_stages([[request]], RunContext.of(options))
        self._remember(request, result)
        self.last_run = request.about
        return result

    def _messages(self) -> list[Message]:
        return [
            {"role": role, "content": content}
            for turn in self.turns
            for role, content in zip(("user", "assistant"), turn, strict=True)
        ]

    def _remember(self, request: Request, result: Result) -> None:
        """Add a turn to the history. Other agents' words are fenced, so they never pass for the main agent's."""
        prompts = Prompts(Project.at(request.cwd))
        own = result.agent == MAIN.name and len(result.all_runs) == 1
        room = limits.HISTORY_CHARS // 4
        reply = (
            gist(result)[:room] if own else prompts.render("member/earlier", earlier=hand_over([result], prompts, room))
        )
        self.turns.append((request.task[:room], reply))
        while sum(len(said) + len(reply) for said, reply in self.turns) > limits.HISTORY_CHARS:
            del self.turns[0]
