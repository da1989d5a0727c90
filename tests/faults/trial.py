"""A whole run against a provider that keeps its own books, and what must hold of every run."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from unittest.mock import patch

from ensemble.models import retries
from tests.faults.faults import FAULTS
from tests.support.panel import finding, ids_by_title, is_merge, run_json, step
from tests.support.replies import Fault
from tests.support.server import as_reply

WIRES = ["openai/alpha", "anthropic/beta", "gemini/gamma"]
SPARES = ["openai/delta", "openai/epsilon"]
COMMANDS = {"review": ["review"], "plan": ["plan", "Limit the rate"], "text": ["ask", "@Fast Context Why?"]}
PRICE = 10
"""Dollars per million tokens."""


def configure(home, window=32_000):
    own = {"input_price": PRICE, "output_price": PRICE, "context_window": window, "max_output_tokens": 2000}
    settings = {"max_turns": 3, "model_settings": dict.fromkeys([*WIRES, *SPARES], own)}
    (home / "config.yaml").write_text(json.dumps(settings))


@contextmanager
def no_backoff():
    with patch.multiple(retries, BACKOFF=lambda state: 0, RATE_BACKOFF=lambda state: 0):
        yield


def name_of(model):
    return model.partition("/")[2]


def slice_of(request):
    """The first file whose code a member is shown; empty for a plan or a text."""
    return next(iter(re.findall(r"^=== (\S+)", request.text, re.MULTILINE)), "")


def most_tokens(request):
    return int(re.search(r'"max_?(?:completion_|output_?)?tokens": (\d+)', json.dumps(request.body), re.I)[1])


def fair_ruling(request):
    """Keeps every claim, in whichever form is asked for."""
    wanted = request.schema["properties"]
    everyone = re.findall(r"^id: (\w+)$", request.text, re.MULTILINE)
    if "ranking" in wanted:
        return {"ranking": sorted({claim_id[0] for claim_id in everyone})}
    if "answer" in wanted:
        return {"answer": "All of it.", "sources": everyone}
    if "groups" in wanted:
        return {"groups": [{"ids": [claim_id], "ruling": "confirmed", "reason": "True."} for claim_id in everyone]}
    written = [{"title": title, "sources": ids, "severity": "high"} for title, ids in ids_by_title(request).items()]
    return {"findings" if "findings" in wanted else "steps": written}


@dataclass
class Trial:
    deal: Callable
    """The fault for (model, role, slice, attempt), by its name, or None."""
    models: list
    kind: str = "review"
    strategy: str = "judge"
    finders: list = field(default_factory=list)
    """The reviewers that see a defect."""
    budget: float | None = None
    timeout: float = 60
    wordy: bool = False
    """Every reply is as long as it is allowed to be."""

    def run(self, server):
        """Runs with the faults and again without, checks both, and returns the first exit code and result."""
        books = Books(self, self.deal)
        code, result = self._call(server, books, "--fresh", "--timeout", self.timeout, *self._cap())
        books.check(code, result)
        assert books.dollars <= (self.budget or books.dollars), "the budget was broken"

        again = Books(self, lambda *question: None)
        code_again, healed = self._call(server, again)
        assert healed["status"] == "complete", f"a fault outlasted its run: {healed['problems']}"
        # Unreadable words that blocked may name a defect, so the next review carries them on.
        carried = any(each["malformed"] and each["blocking"] for each in result.get("findings", []))
        assert code_again == int(self.kind == "review" and (bool(self.finders) or carried)), "the next verdict is wrong"
        assert not (books.answered - books.repaired) & again.answered, "a member was paid twice"
        assert books.repaired <= again.answered, "a doubtful answer was cached"
        twice = [text for model, text in again.rulings for m, t in books.rulings if m == model and t.startswith(text)]
        assert not twice, "an arbiter was paid twice"
        return code, result

    def _cap(self):
        return [] if self.budget is None else ["--budget", self.budget]

    def _call(self, server, books, *options):
        server.respond = books.respond
        seats = [word for model in self.models for word in ("-m", model)]
        return run_json(*COMMANDS[self.kind], *seats, "--strategy", self.strategy, *options)


class Books:
    """What the provider really did in one run."""

    def __init__(self, trial, deal):
        self.trial, self.deal = trial, deal
        self.attempts, self.dealt = Counter(), defaultdict(set)
        self.answered, self.claims, self.rulings, self.bills = set(), set(), [], []
        self.repaired = set()

    @property
    def dollars(self):
        return sum(self.bills) * PRICE / 1e6

    def respond(self, request):
        role, part = ("mergers", "") if is_merge(request) else ("members", slice_of(request))
        self.attempts[request.model, role, part] += 1
        fault = self.deal(request.model, role, part, self.attempts[request.model, role, part])
        if fault:
            self.dealt[request.model, role].add(fault)
        answer = FAULTS[fault][0] if fault else self._ruling(request) if role == "mergers" else self._answer(request)
        if isinstance(answer, Fault):
            return answer
        reply = as_reply(answer, request)
        reply = replace(reply, output_tokens=most_tokens(request)) if self.trial.wordy else reply
        self.bills.append(reply.input_tokens + reply.output_tokens)
        return reply

    def _ruling(self, request):
        self.rulings.append((request.model, request.text))
        return fair_ruling(request)

    def _answer(self, request):
        kind, part = self.trial.kind, slice_of(request)
        clean = kind == "review" and request.model not in self.trial.finders
        if repair := "could not be used" in request.text:
            self.repaired.add((request.model, part))
        stopped = kind == "text" and "no tool calls left" in request.text
        if not (stopped or (clean and repair)):  # an empty list does not take back what the first try said
            self.answered.add((request.model, part))
        if clean:
            return {"findings": []}
        self.claims.add((request.model, title := f"What {request.model} says {part}".strip()))
        return {"review": {"findings": [finding(title, file=part)]}, "plan": {"steps": [step(title)]}}.get(kind, title)

    def check(self, code, result):
        self._check_verdict(code, result)
        self._check_claims(result)
        self._check_causes(result)

    def _check_verdict(self, code, result):
        readers = Counter(part for _, part in self.answered)
        short = len(readers) < len(result["parts"]) or min(readers.values()) < min(2, len(self.trial.models))
        assert (code == 3) == short == (result["status"] == "incomplete"), "the quorum was misjudged"
        assert sum(len(part["answered"]) for part in result["parts"]) == len(self.answered)
        if self.trial.kind == "review" and self.claims:
            assert code != 0, "a false pass"

    def _check_claims(self, result):
        def claims(holder):
            return [claim for key in ("findings", "steps", "texts", "claims") for claim in holder.get(key, [])]

        own = {
            (each["member"], index): c["title"] for each in result["answers"] for index, c in enumerate(claims(each))
        }
        assert self.claims <= {(member, title) for (member, _), title in own.items()}, "a claim was lost on reading"
        cited = [(source["member"], source["index"]) for claim in claims(result) for source in claim["sources"]]
        assert sorted(cited) == sorted(own), "a claim was lost or doubled in the merge"

    def _check_causes(self, result):
        failed = [(role, seat) for role in ("members", "mergers") for seat in result[role] if seat["status"] != "ok"]
        for role, seat in failed:
            causes = [FAULTS[fault][1] for fault in self.dealt[seat["name"], role]]
            if self.trial.budget:  # a call that waits for room in the budget also waits for one that hangs
                causes += ["budget", "Timed out"]
            assert any(re.search(cause, seat["error"]) for cause in causes), f"the wrong cause: {seat['error']}"
            assert any(seat["error"] in problem for problem in result["problems"]), "a failure was not shown"
        whole = len(self.answered) == len(self.trial.models) * len(result["parts"])
        assert (result["status"] == "complete") == (whole and not failed), "the status hides a failure"
