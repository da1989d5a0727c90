"""The tokens of a later review after a one-line edit of a 2,000-line change. Exits with 1 on a miss."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import product
from benchmarks.rig import fixture
from benchmarks.rig.sandbox import require, sandbox
from benchmarks.rig.simulator import INSTANT, Call, simulate
from benchmarks.table import MISSED, Row, chosen_names, print_table

_SCALE = 10
_TARGET = 1 / 5


def _tokens(calls: list[Call]) -> int:
    return sum(call.prompt_tokens + call.reply.tokens for call in calls)


def _after_edit(path: str, old: str, new: str) -> list[str]:
    with TemporaryDirectory() as folder, simulate(INSTANT) as (url, calls):
        change = fixture.build(Path(folder), _SCALE)
        with sandbox(url, change) as box:
            product.review(box)
            first = _tokens(calls)
            calls.clear()
            (change.repo / path).write_text(change.files[path].replace(old, new, 1), encoding="utf-8")
            commit = ["git", "-c", "user.name=Fixture", "-c", "user.email=fixture@invalid", "commit", "-qam", "Edit"]
            subprocess.run(commit, cwd=change.repo, env=box.env, check=True)
            command = ["review", "--base", "main", *product.SEATS, "--format", "json"]
            result = json.loads(box.run(product.ENSEMBLE, *command, exit_code=product.BLOCKED).stdout)
    numbers = sorted(finding["number"] for finding in result["findings"])
    require(result["status"] == "complete" and numbers == [*range(1, fixture.ISSUES + 1)], f"it reports {numbers}")
    require(sum(new in call.request.text for call in calls) > len(product.MEMBERS), "a model did not get the edit")
    share = _tokens(calls) / first
    return [f"{first:,}", f"{_tokens(calls):,}", f"{share:.1%}", "met" if share <= _TARGET else MISSED]


ROWS: dict[str, Row] = {
    "elsewhere": ("In a file without findings", partial(_after_edit, "app/mail_001.py", "kept), 2)", "kept), 3)")),
    "finding": ("In a finding's line", partial(_after_edit, "app/orders.py", "page * size", "size * page")),
}


def main() -> None:
    names = chosen_names(__doc__, ROWS)
    sys.exit(not print_table(["The edit", "First review", "Later review", "Share", "At most 20%"], ROWS, names))


if __name__ == "__main__":
    main()
