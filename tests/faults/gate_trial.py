"""A review of a branch in which members, the arbiter, a dismissal and stray files all work against the gate."""

import json
import re
from dataclasses import dataclass, field

from tests.faults.faults import FAULTS
from tests.faults.trial import fair_ruling, name_of
from tests.forges.samples import CRASHES, SKIPS, SKIPS_REWORDED
from tests.support.panel import AFTER, BEFORE, is_merge, run_cli, run_json, script

CLEAN = '{"findings": []}'
IN_PROSE = "There is a critical SQL injection in cart.py, line 2."
# What a member says first. Asked to repair it, each says CLEAN.
DOUBTFUL = {
    "excuse": f"I could not review this change: it is too long.\n```json\n{CLEAN}\n```",
    "other keys": json.dumps({"findings": [], "summary": "Unable to review", "verdict": "request_changes"}),
    "bug in prose": IN_PROSE,
    "bug beside the list": f"{IN_PROSE}\n{CLEAN}",
}
# These are said again in the repair.
ENDLESS = {"open reasoning": f"<think>Perhaps {CLEAN} will do", "only reasoning": f"Perhaps {CLEAN} will do</think>"}
OVERRULINGS = [{"ruling": "dismissed"}, {"ruling": "minor"}, {"ruling": "confirmed", "severity": "medium"}]
STRAYS = ["notes.txt", "review.md", "plan.md", "scratch/try.py"]
FILLER = "".join(f"step_{n} = {n}\n" for n in range(100))
# True defects that are easy to take for SKIPS, the finding that is dismissed.
DEFECTS = [
    CRASHES,
    SKIPS | {"title": "total() skips the last price", "detail": SKIPS["detail"].replace("first", "last")},
    SKIPS | {"line": 108},
]


@dataclass
class GateTrial:
    members: dict
    """By model: "finds", "misses", or the name of a doubtful answer or of a fault."""
    strategy: str
    defect: dict
    overruler: str | None
    """The one model that rules against everything."""
    overruling: dict
    lumps: bool
    """Every ruling puts all claims in one group."""
    dismissed: bool
    strays: list
    readers: set = field(default_factory=set)
    """Those who saw the committed work and gave a clear answer."""
    overruled: bool = False

    def run(self, server, repo):
        repo.commit({"cart.py": BEFORE})
        repo.git("checkout", "-q", "-b", "feature")
        repo.commit({"cart.py": f"{AFTER}{FILLER}def refund(prices):\n    return -sum(prices[1:])\n"})
        seats = [word for model in self.members for word in ("-m", model)]
        if self.dismissed:
            script(server, {"findings": [SKIPS]})
            # With a focus, or this sound answer would come from the cache for a member that is meant to fail.
            run_cli("review", *seats[:2], "--strategy", "vote", "--focus", "totals")
            assert run_cli("runs", "dismiss", "last", "1").exit_code == 0
        repo.write(dict.fromkeys(self.strays, "remember = 'the milk'\n"))
        server.respond = self._respond
        review = ["review", *seats, "--strategy", self.strategy]
        self._check(*run_json(*review, "--fresh"))
        self._check(*(last := run_json(*review)))  # from the cache
        if last[1]["answers"]:
            self._check(*run_json("runs", "merge"))

    def _respond(self, request):
        if is_merge(request):
            return self._ruling(request)
        way = next(way for model, way in self.members.items() if name_of(model) == request.model)
        if way in DOUBTFUL:
            return CLEAN if DOUBTFUL[way] in request.text else DOUBTFUL[way]
        if way not in ("finds", "misses"):
            return ENDLESS.get(way) or FAULTS[way][0]
        if "sum(prices[1:])" not in request.text:
            return CLEAN
        self.readers.add(request.model)
        again = SKIPS_REWORDED if len(request.model) % 2 else SKIPS
        return {"findings": [again] * self.dismissed + [self.defect] * (way == "finds")}

    def _ruling(self, request):
        ruling, against = fair_ruling(request), request.model == self.overruler
        key, cites = ("groups", "ids") if "groups" in ruling else ("findings", "sources")
        if key not in ruling:
            return ruling
        if self.lumps:
            ruling[key] = [ruling[key][0] | {cites: re.findall(r"^id: (\w+)$", request.text, re.MULTILINE)}]
        if against:
            self.overruled = True
            ruling[key] = [each | (self.overruling if key == "groups" else {"severity": "low"}) for each in ruling[key]]
        return ruling

    def _check(self, code, result):
        ways = list(self.members.values())
        clear = [name_of(model) for model, way in self.members.items() if way in ("finds", "misses")]
        assert code in (0, 1, 3)
        assert self.readers == set(clear), "the committed work was not shown"
        if set(ways) == {"misses"}:
            assert code == 0, "a sound change was held up"
        if any(IN_PROSE in DOUBTFUL.get(way, "") for way in ways):
            assert code != 0 and "SQL injection" in json.dumps(result["findings"]), "a bug told in prose was lost"
        if code == 0:
            assert len(clear) >= min(2, len(ways)), "approved on a doubtful answer"
            assert ways.count("finds") <= self.overruled, "approved over a true finding"
