"""A branch that is edited, rewritten and reviewed again and again, while models miss, lie and fail."""

import re
from dataclasses import dataclass, field
from random import Random

from tests.support import replies
from tests.support.later import CLEAN, is_recheck
from tests.support.panel import SEATS, confirm_by_title, ids_by_title, is_merge, run_json

BUGS = {
    "total": ("sum(prices[1:])", "The first price is skipped"),
    "lookup": ('db.execute(f"SELECT {name}")', "SQL injection through name"),
    "audit": ("open(path).write(entry)", "The log file is never closed"),
}
MODELS = ["alpha", "beta", "gamma"]


@dataclass
class LaterTrial:
    dice: Random
    present: set = field(default_factory=lambda: set(BUGS))
    paths: dict = field(default_factory=lambda: {name: f"{name}.py" for name in BUGS})
    padding: int = 0
    numbers: dict = field(default_factory=dict)

    def run(self, server, repo):
        repo.commit({"README.md": "A shop.\n"})
        repo.git("checkout", "-q", "-b", "feature")
        self._commit(repo)
        liar = self.dice.choice([None, *MODELS])
        self._review(server, finders=MODELS, liar=None, failing=[], strategy="judge")
        for _ in range(4):
            self._edit(repo)
            finders, failing = (
                self.dice.sample(MODELS, self.dice.choice(sizes)) for sizes in ([0, 0, 2], [0, 0, 1, 3])
            )
            strategy = self.dice.choice(["judge", "judge", "synthesis", "vote"] if not finders else ["judge", "vote"])
            self._review(server, finders, liar, failing, strategy)
        self.present.clear()
        self.padding += 1
        self._commit(repo)
        assert self._review(server, [], None, [], "judge") == 0, "fixed work was held up"

    def _edit(self, repo):
        name, action = self.dice.choice(list(BUGS)), self.dice.choice(["fix", "fix", "move", "rename", "none"])
        if action == "fix":
            self.present.discard(name)
        elif action == "move":
            self.padding += self.dice.randint(1, 30)
        elif action == "rename":
            repo.write({self.paths[name]: None})
            self.paths[name] = f"new_{self.paths[name]}"
        self._commit(repo)
        if self.dice.random() < 0.4:  # squashed, as for a force-push
            repo.git("reset", "-q", "--soft", "main")
            repo.commit()

    def _commit(self, repo):
        for name, (code, _) in BUGS.items():
            above = "".join(f"{name}_{n} = {n}\n" for n in range(self.padding + 40))
            repo.write({self.paths[name]: f"{above}def {name}():\n    return {code if name in self.present else 0}\n"})
        repo.commit()

    def _review(self, server, finders, liar, failing, strategy):
        def respond(request):
            if request.model in failing:
                return replies.status(400)
            if is_recheck(request):
                true = {BUGS[name][1] for name in self.present} if request.model != liar else set()
                rulings = [
                    (ids, "confirmed" if title in true else "fixed") for title, ids in ids_by_title(request).items()
                ]
                return {"groups": [{"ids": ids, "ruling": ruling, "reason": "Seen."} for ids, ruling in rulings]}
            if is_merge(request):
                return confirm_by_title(request)
            seen = [name for name in self.present if re.search(rf"\+ +return {re.escape(BUGS[name][0])}", request.text)]
            return {"findings": [self._finding(name) for name in sorted(seen)]} if request.model in finders else CLEAN

        server.respond = respond
        code, result = run_json("review", *SEATS, "--strategy", strategy)
        assert code != 0 or not self.present, "approved over a bug that an earlier review found"
        for each in [*result["findings"], *result["fixed"]]:
            assert self.numbers.setdefault(each["title"], each["number"]) == each["number"], "a number changed"
        return code

    def _finding(self, name):
        code, title = BUGS[name]
        return {"title": title, "file": self.paths[name], "quote": code, "severity": "high"}
