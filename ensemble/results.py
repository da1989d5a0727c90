"""What a run gives back. These models are the JSON output and the stored form of a run."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple, Protocol, Self, cast, get_args

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, computed_field, model_validator

KindName = Literal["review", "plan", "text"]
Severity = Literal["critical", "high", "medium", "low"]
Confidence = Literal["high", "medium", "low"]
Standing = Literal["confirmed", "unconfirmed", "minor", "dismissed"]
Status = Literal["complete", "degraded", "incomplete"]
Verdict = Literal["approve", "comment", "request_changes", "incomplete", "skipped"]

SEVERITIES: tuple[Severity, ...] = get_args(Severity)
STANDINGS: tuple[Standing, ...] = get_args(Standing)


class HasStanding(Protocol):
    standing: Standing


def is_kept(claim: HasStanding) -> bool:
    return claim.standing in ("confirmed", "unconfirmed")


class Problem(NamedTuple):
    text: str
    fatal: bool = False
    """Whether it makes the run incomplete, rather than degraded."""


class Record(BaseModel):
    model_config = ConfigDict(defer_build=True, serialize_by_alias=True, validate_by_name=True)


class Usage(Record):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    """The part of input_tokens that the provider had cached."""
    reasoning_tokens: int = 0
    """The part of output_tokens spent on thinking."""
    cost: float | None = 0.0
    """US dollars; None where a price is unknown."""

    def add(self, other: "Usage") -> None:
        self.calls += other.calls
        self.input_tokens += other.input_tokens
        self.output_tokens += other.output_tokens
        self.cached_tokens += other.cached_tokens
        self.reasoning_tokens += other.reasoning_tokens
        self.cost = None if self.cost is None or other.cost is None else self.cost + other.cost

    @staticmethod
    def total(parts: Sequence["Usage"]) -> "Usage":
        whole = Usage()
        for part in parts:
            whole.add(part)
        return whole


class MemberReport(Usage):
    """How one seat fared: a member, or a model that took part in the merge."""

    name: str
    model: str
    status: Literal["ok", "failed"] = "ok"
    error: str | None = None
    tiny: bool = False
    """Too small to trust."""
    started: float = 0.0
    """Seconds after the run began."""
    seconds: float = 0.0
    reused: int = 0
    """Answers that came from the cache."""
    patch: str | None = None
    """What an acting member changed in its own worktree."""
    patch_problem: str | None = None
    """Why `patch` is not all that it changed."""


class Source(Record, frozen=True):
    member: str
    index: int
    """Counts from 0 in that member's own list. -1 where the member said it in an earlier review."""


class Claim(Record):
    """A finding, a plan step, or a whole text answer. Before the merge it has exactly one source."""

    title: str
    detail: str = ""
    standing: Standing = "unconfirmed"
    reason: str = ""
    sources: list[Source] = []
    """The source whose words are shown comes first."""
    flags: list[str] = []
    """What checking against the repository turned up, as short sentences."""
    malformed: bool = False
    """The member's item did not fit the schema; `detail` holds its raw text."""

    @property
    def needs_ruling(self) -> bool:
        """A file made elsewhere may have set some of its own claims aside already."""
        return is_kept(self) and not self.malformed

    @property
    def members(self) -> list[str]:
        return list(dict.fromkeys(source.member for source in self.sources))


class Place(Record, frozen=True):
    file: str
    line: int | None = None


class ChangedLine(Record, frozen=True):
    file: str
    line: int
    side: Literal["new", "old"] = "new"
    """Old for a removed line, which counts in the old file."""


class CodeLine(NamedTuple):
    number: int | None
    """In the old file for a removed line, else in the new one."""
    mark: str
    """+, - or a space."""
    text: str

    def __str__(self) -> str:
        return f"{self.number or ''} {self.mark}{self.text}"


class HasCode(Record):
    code_lines: list[CodeLine] = []
    """Stored, but left out of JSON reports, which have `code`."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def code(self) -> str:
        return "\n".join(map(str, self.code_lines))

    @model_validator(mode="before")
    @classmethod
    def _read_code(cls, fields: Any) -> Any:
        """JSON reports and older stored runs have only `code`."""
        if not isinstance(fields, dict) or "code_lines" in fields or not fields.get("code"):
            return fields
        matches = re.finditer(r"^(?:(\d*) ([-+ ]))?(.*)", fields["code"], re.M)
        return fields | {"code_lines": [(each[1] or None, each[2] or " ", each[3]) for each in matches]}


class Excerpt(HasCode):
    file: str


class Wording(Record):
    """A member's own words for a claim that is shown under another's."""

    member: str
    title: str
    detail: str = ""
    fix: str = ""
    file: str | None = None
    line: int | None = None
    severity: Severity = "medium"
    alike: bool = False
    """It plainly says the same as the finding, so reports show only its title."""


class Opinion(Record):
    by: str = ""
    ruling: Standing | None = None
    """None where no ruling could be had; `reason` then says why."""
    severity: Severity | None = None
    reason: str = ""


class Dispute(Record):
    """The arbiter cleared what two members rate as blocking, and no other member agreed."""

    arbiter: Opinion
    second: Opinion


class Proof(Record):
    """What came of trying to reproduce a finding with a test."""

    status: Literal["reproduced", "not_reproduced"] = "not_reproduced"
    reason: str = ""
    command: str = ""
    """Runs the test, from the project's root."""
    test_file: str = ""
    test: str = ""
    """The content of `test_file`."""
    output: str = ""
    """What the command printed on the change."""
    passes_on: Literal["base", "fix"] | None = None
    patch: str = ""
    """The fix, where the test passes on that."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def reproduced(self) -> bool:
        return self.status == "reproduced"


class Finding(HasCode, Claim):
    """Its code is the lines around the quote, and is empty if the quote matched nothing."""

    number: int = 0
    """Counts from 1 and stays the same in later reviews. 0 in a member's own answer."""
    since: str = ""
    """The run that first reported it."""
    repeats: int = 0
    """In a member's own answer: the number of the earlier review's confirmed finding that it plainly repeats."""
    file: str | None = None
    line: int | None = None
    end_line: int | None = None
    side: Literal["new", "old"] = "new"
    """Old where the quoted code was removed; the lines then count in the old file."""
    also_at: list[Place] = []
    """Other places with the same cause."""
    caused_by: ChangedLine | None = None
    """For a finding in code that the change did not touch: the changed line that breaks it."""
    severity: Severity = "medium"
    confidence: Confidence | None = None
    quote: str = ""
    fix: str = ""
    suggestion: str = ""
    """Code to replace the whole of lines `line` to `end_line`."""
    part: int = 0
    """The slice of the change in which it was found."""
    cited: list[Excerpt] = []
    """The lines that it names besides those in `code`, for the arbiter."""
    also_said: list[Wording] = []
    dispute: Dispute | None = None
    proof: Proof | None = None
    """None where no proof was asked for."""

    @property
    def needs_ruling(self) -> bool:
        return super().needs_ruling and not self.repeats

    @property
    def reproduced(self) -> bool:
        return bool(self.proof and self.proof.reproduced)

    def blocks(self, fail_on: Severity) -> bool:
        serious = SEVERITIES.index(self.severity) <= SEVERITIES.index(fail_on)
        return serious and is_kept(self)


class Step(Claim):
    id: str = ""
    files: list[str] = []
    new_files: list[str] = []
    """Those of `files` that this step creates."""
    new_names: list[str] = []
    """The functions, classes and other names that this step brings into the project."""
    depends_on: list[str] = []
    verify: str = ""


class Remark(Claim):
    """A plan's risk or question. Its sources count in the members' lists of that kind."""

    kind: Literal["risk", "question"]
    number: int | None = None
    """Of a question. It stays the same through revisions."""
    assumed: str = ""
    """The answer that the plan builds on, until the user gives one."""
    answer: str = ""

    @property
    def text(self) -> str:
        return f"{self.title} (Assumed: {self.assumed})" if self.assumed and not self.answer else self.title


class Option(Record):
    summary: str
    sources: list[Source] = []


class Decision(Record):
    topic: str
    options: list[Option]
    chosen: int | None = None
    """Index into `options`; None while the choice is open."""
    reason: str = ""
    by_user: bool = False
    """The user made this choice, so no later merge may change it."""

    @property
    def choice(self) -> str:
        """The chosen option's summary; empty while the choice is open."""
        return "" if self.chosen is None else self.options[self.chosen].summary


class PlanChange(Record):
    part: Literal["summary", "decision", "step", "risk", "question"]
    id: str = ""
    how: Literal["added", "changed", "reordered", "removed", "answered"]
    title: str
    detail: str = ""


class Revision(Record):
    """How a plan differs from the one that it was made from."""

    of: str = ""
    """That plan's run; empty for the user's own file."""
    wish: str = ""
    changes: list[PlanChange] = []
    highest_step: int = 0
    """The highest number that a step has had so far. No number is given twice."""


class StepCheck(Record):
    id: str
    title: str = ""
    state: Literal["done", "partial", "missing"]
    evidence: str = ""


class PlanCheck(Record):
    """How a change compares with a plan."""

    steps: list[StepCheck] = []
    unplanned: list[str] = []


class Answer(Record):
    """One member's own answer, checked against the repository. Only its kind's fields are filled."""

    member: str
    summary: str = ""
    findings: list[Finding] = []
    plan_check: PlanCheck | None = None
    steps: list[Step] = []
    risks: list[str] = []
    questions: list[str] = []
    assumed: dict[str, str] = {}
    """The answer that the member assumed, by question."""
    texts: list[Claim] = []
    raw: str | None = None
    """The model's own text, kept where it had to be repaired."""
    unused: list[str] = []
    """The lines of an imported plan that are not among its steps, risks or questions."""

    @property
    def claims(self) -> list[Claim]:
        return [*self.findings, *self.steps, *self.texts]

    @property
    def remarks(self) -> list[Remark]:
        lists: dict[Any, list[str]] = {"risk": self.risks, "question": self.questions}
        return [
            Remark(kind=kind, title=text, assumed=self.assumed.get(text, ""), sources=[source])
            for kind, texts in lists.items()
            for index, text in enumerate(texts)
            if text.strip() and (source := Source(member=self.member, index=index))
        ]

    @property
    def asked(self) -> list[str]:
        """The questions, each with the answer that was assumed."""
        return [each.text for each in self.remarks if each.kind == "question"]


LOCK_FILE = "lock file"
ONLY_OUTPUTS = "a notebook in which only outputs changed"
IGNORED = "ignored by the review.ignore setting"
WITHHELD = "withheld: its name says that it holds keys"


class Skipped(Record):
    file: str
    reason: str
    by_rule: bool = True
    """False where the file should have been read and was not, which makes the run incomplete."""


class ChangedFile(Record):
    path: str
    old_path: str | None = None
    added: int = 0
    removed: int = 0
    patch: str = ""
    """Its hunks in unified form from the first "@@", with secrets masked. Stored, but left out of JSON reports."""


class ChangeSummary(Record):
    description: str
    repository: str = ""
    """The name of its folder."""
    subject: str = ""
    """The first line of the newest commit's message."""
    base: str | None = None
    head: str | None = None
    files: list[ChangedFile] = []
    listing: str = ""
    """The change as the members saw it, where it is small enough for the arbiter too. Left out like `patch`."""
    messages: list[str] = []
    """As many of the commit messages as the members saw."""


class SliceReport(Record):
    """One question put to every member: a slice of a change, or the whole task."""

    files: list[str] = []
    answered: list[str] = []
    """The members whose answer counts toward the quorum."""


class Tracked(Record):
    """A finding as the next review needs it."""

    finding: Finding
    """Without its code."""
    wordings: list[str] = []
    """A hash of each member's words for it."""
    above: str = ""
    """The line before its quote."""
    file_hash: str = ""
    """Of its file when it was last ruled on."""
    due: bool = False
    """Code has changed since it was last ruled on, so it is rechecked even if nothing changes again."""
    cleared_by: list[str] = []
    """It blocked, and only these models cleared it. Another has to agree before the gate opens."""
    rated: Severity | None = None
    """Its severity before they did."""
    fixed: bool = False
    declined: bool = False
    """It is dismissed by the dismissals file, and so only while that lists it."""
    reply: str = ""
    """It was dismissed by a reply on the pull request: by whom, and why."""
    aside: bool = False
    """It is about work that the last review did not cover."""

    @property
    def is_open(self) -> bool:
        return is_kept(self.finding) and not self.fixed

    def blocks(self, fail_on: Severity) -> bool:
        return self.finding.blocks(fail_on) and not self.fixed


class Memory(Record):
    """All that a review hands to the next one. It needs neither the run store nor the commits that were reviewed."""

    run: str
    last_number: int = 0
    findings: list[Tracked] = []
    files: dict[str, str] = {}
    """For each file of the change, the hashes of its blocks of lines, joined by spaces."""
    renamed: dict[str, str] = {}
    """The present path of each file that had another in an earlier review."""
    unread: list[str] = []
    """Those of the hashes that the whole panel did not read."""
    read_whole: bool = False
    """The members got the whole change, not only what was new."""
    panel: list[str] = []
    rules: str = ""
    """A hash of the instructions and the strategy."""
    scope: str = ""
    """A hash of the options that chose the change."""
    base: str = ""
    head: str = ""
    """The commit that was checked out. Like `base`, it only helps to tell new work on a branch from the old."""


class BaseResult(Record):
    version: int = Field(1, alias="schema")
    id: str = ""
    kind: KindName
    agent: str = ""
    task: str = ""
    strategy: str = ""
    fell_back: bool = Field(False, exclude=True)
    """The strategy failed and `vote` stood in. Reports learn it from `problems`."""
    status: Status = "complete"
    problems: list[str] = []
    """Why the run is degraded or incomplete. Every format shows these first."""
    notes: list[str] = []
    """Worth knowing, but nothing was lost."""
    quorum: int = 1
    parts: list[SliceReport] = []
    """The slices. JSON schema 1 calls them parts."""
    members: list[MemberReport] = []
    mergers: list[MemberReport] = []
    """The models called for the merge."""
    usage: Usage = Field(default_factory=Usage)
    seconds: float = 0.0
    answers: list[Answer] = []

    @property
    def exit_code(self) -> int:
        return 3 if self.status == "incomplete" else 0

    @property
    def outcome(self) -> str:
        """The verdict, where there is one, or else the status."""
        return self.status

    @property
    def all_runs(self) -> list["Result"]:
        """This result and all that it holds."""
        return [cast("Result", self)]

    def with_problems(self, problems: Sequence[Problem]) -> Self:
        """A copy that also has these problems, and the status that follows from them."""
        if not problems:
            return self
        fatal = self.status == "incomplete" or any(problem.fatal for problem in problems)
        texts = list(dict.fromkeys([*self.problems, *(problem.text for problem in problems)]))
        return self.model_copy(update={"problems": texts, "status": "incomplete" if fatal else "degraded"})


class ReviewResult(BaseResult):
    kind: Literal["review"] = "review"
    fail_on: Severity = "high"
    findings: list[Finding] = []
    """By standing, then severity."""
    provers: list[MemberReport] = []
    """The models that wrote tests."""
    fixed: list[Finding] = []
    """The earlier review's open findings that this one ruled fixed."""
    continues: str = ""
    """The run that this review continues."""
    memory: Memory | None = None
    """For the next review. Stored, but left out of JSON reports."""
    skipped: list[Skipped] = []
    change: ChangeSummary | None = None
    plan_check: PlanCheck | None = None
    fail_on_missing: bool = False
    """Whether a step of the plan that is not done blocks the change."""

    @model_validator(mode="after")
    def _number_findings(self) -> Self:
        """Findings that have no number yet take the next ones, in order."""
        taken = [each.number for each in [*self.findings, *self.fixed]]
        last = max([0, *taken, self.memory.last_number if self.memory else 0])
        for number, finding in enumerate([each for each in self.findings if not each.number], last + 1):
            finding.number, finding.since = number, self.id
        return self

    def is_new(self, finding: Finding) -> bool:
        return not self.continues or finding.since == self.id

    @property
    def needs_no_review(self) -> bool:
        """The change holds only lock files, ignored paths and notebook outputs. Untracked key files do not count."""
        reasons = {each.reason for each in self.skipped} - {WITHHELD}
        all_skipped = self.change is not None and len(self.skipped) == len(self.change.files) and not self.parts
        return all_skipped and bool(reasons) and reasons <= {LOCK_FILE, IGNORED, ONLY_OUTPUTS}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Verdict:
        if self.status == "incomplete":
            return "incomplete"
        unfinished = self.plan_check and any(step.state != "done" for step in self.plan_check.steps)
        if unfinished and self.fail_on_missing:
            return "request_changes"
        if self.needs_no_review:
            return "skipped"
        if any(finding.blocks(self.fail_on) for finding in self.findings):
            return "request_changes"
        return "comment" if unfinished or any(map(is_kept, self.findings)) else "approve"

    @property
    def exit_code(self) -> int:
        return {"incomplete": 3, "request_changes": 1}.get(self.verdict, 0)

    @property
    def outcome(self) -> str:
        return self.verdict


class PlanResult(BaseResult):
    kind: Literal["plan"] = "plan"
    summary: str = ""
    decisions: list[Decision] = []
    steps: list[Step] = []
    """The confirmed and unconfirmed steps in working order, then those left out (minor, dismissed)."""
    risks: list[str] = []
    questions: list[str] = []
    """Like `risks`, the text of each kept one of `remarks`."""
    remarks: list[Remark] = []
    """Every risk and question with its members, those that are left out or answered too."""
    objections: list[Finding] = []
    """To the user's own plan."""
    wishes: list[str] = []
    """What the user asked for in all revisions so far."""
    revision: Revision | None = None

    @model_validator(mode="after")
    def _list_remarks(self) -> Self:
        """Older stored plans have only the texts."""
        self.remarks = self.remarks or [
            *(Remark(kind="risk", title=text, standing="confirmed") for text in self.risks),
            *(
                Remark(kind="question", title=q, standing="confirmed", number=n)
                for n, q in enumerate(self.questions, 1)
            ),
        ]
        self.risks = [each.text for each in self.remarks if each.kind == "risk" and is_kept(each)]
        self.questions = [each.text for each in self.open_questions]
        return self

    @property
    def kept_steps(self) -> list[Step]:
        """The steps of the plan, in working order."""
        return [step for step in self.steps if is_kept(step)]

    @property
    def left_out_steps(self) -> list[Step]:
        return [step for step in self.steps if not is_kept(step)]

    @property
    def open_questions(self) -> list[Remark]:
        return [each for each in self.remarks if each.kind == "question" and is_kept(each)]

    @property
    def settled(self) -> list[str]:
        """A line for each decision that is made, and for each question that the user has answered."""
        decided = [f"{each.topic}: {each.choice}" for each in self.decisions if each.choice]
        return decided + [f"{each.title} {each.answer}" for each in self.remarks if each.answer]

    @property
    def highest_step(self) -> int:
        numbers = [int(step.id) for step in self.kept_steps if step.id.isdigit()]
        return max([*numbers, self.revision.highest_step if self.revision else 0])


class TextResult(BaseResult):
    kind: Literal["text"] = "text"
    text: str = ""
    claims: list[Claim] = []
    """What became of each member's answer."""
    runs: list[Annotated["Result", Field(discriminator="kind")]] = []
    """Each agent's whole result, for a group, a chain or a delegation. `usage` and `status` cover them too."""

    @property
    def exit_code(self) -> int:
        return max([super().exit_code, *(run.exit_code for run in self.runs)])

    @property
    def outcome(self) -> str:
        return "request_changes" if self.exit_code == 1 else self.status

    @property
    def all_runs(self) -> list["Result"]:
        return [self, *(inner for run in self.runs for inner in run.all_runs)]


class PreviewSlice(Record):
    files: list[str]
    tokens: int
    prompt: str


class Preview(Record):
    """What a run would send and cost."""

    agent: str
    kind: KindName
    strategy: str
    models: list[str]
    notes: list[str] = []
    skipped: list[Skipped] = []
    estimate: Usage
    system: str = ""
    slices: list[PreviewSlice] = []
    emphases: list[str] = []
    """For each model, the words that end its prompts."""
    runs: list["Preview"] = []
    """Each agent's own, for a group or chain."""


Result = ReviewResult | PlanResult | TextResult


def parse_result(text: str) -> Result:
    return TypeAdapter[Result](Annotated[Result, Field(discriminator="kind")]).validate_json(text)
