"""Inputs at half of a limit, at it and past it, under a cap on memory and time. Exits with 1 on a miss."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import inputs, product
from benchmarks.rig import fixture
from benchmarks.rig.messages import Reply, Request
from benchmarks.rig.sandbox import Timing, require, sandbox
from benchmarks.rig.simulator import INSTANT, simulate
from benchmarks.table import MISSED, Row, chosen_names, print_table
from ensemble import limits

_CAP = "ulimit -v 3000000; ulimit -t 120"
_WORST_GROWTH = 3
"""From half of a limit to all of it. Linear is 2, and quadratic 4."""
_MODEL = f"-m {product.MEMBERS[0]}"
_REVIEW = f"review --diff given {_MODEL} --dry-run"
_MERGE = "merge review given --strategy vote --format json"
_CONFIG, _AGENT = ".ensemble/config.yaml", ".ensemble/agents/large.md"


@dataclass(frozen=True)
class Trial:
    case: str
    limit: int
    text: Callable[[int], str]
    """An input of this size."""
    command: str
    refusal: str
    file: str | None = "given"
    """Where the text goes; None for the model's answer."""
    exits: tuple[int, int] = (0, 2)
    """Within the limit, and past it."""


def _filled(head: str, unit: str, tail: str, size: int) -> str:
    count, rest = divmod(size - len(head) - len(tail), len(unit))
    return head + unit * count + " " * rest + tail


def _diff(lines: int, line: str = "total += 1") -> str:
    return f"--- /dev/null\n+++ b/a.py\n@@ -0,0 +1,{lines} @@\n" + f"+{line}\n" * lines


def _wide_diff(size: int) -> str:
    return _filled(_diff(size // 1_003, "total += 1; " * 83 + "pass;"), "\n", "", size)


def _aliases(size: int) -> str:
    """Each rule expands to 1,000 characters, and the keys above them take a few more."""
    rule = f"{{paths: a, instructions: {'x' * 981}}}"
    return f"review:\n  rules: [&a {rule}{', *a' * ((size - 1) // 1_000 - 1)}]"


def _findings(count: int) -> str:
    return json.dumps(inputs.findings("ann", count))


def _agent(header: str) -> str:
    return f"---\n{header}---\nHelp.\n"


TRIALS = {
    "diff": Trial("Bytes of a diff on stdin", limits.DIFF_BYTES, _wide_diff, _REVIEW.replace("given", "-"), "100 MB"),
    "lines": Trial("Changed lines", limits.CHANGED_LINES, _diff, _REVIEW, "250,000 changed lines"),
    "source": Trial(
        "A source file of one line",
        limits.SOURCE_FILE_BYTES,
        partial(_filled, "", "total += 1; ", ""),
        f"review given.py {_MODEL} --dry-run",
        "limit of 10 MB",
        "given.py",
        (0, 0),
    ),
    "json": Trial(
        "JSON of one line",
        limits.INPUT_FILE_BYTES,
        partial(_filled, '[{"title": "Long", "detail": "', "word ", '"}]'),
        _MERGE,
        "limit of 50 MB",
    ),
    "findings": Trial("Findings in a file", limits.IMPORTED_CLAIMS, _findings, _MERGE, "limit of 10,000 findings"),
    "markdown": Trial(
        "Markdown of open brackets",
        limits.MARKDOWN_ANSWER_CHARS,
        partial(_filled, "- Deep ", "[*(`", ""),
        _MERGE,
        "2,000,000 characters",
    ),
    "nested": Trial(
        "Lines of nested Markdown",
        limits.MARKDOWN_ANSWER_LINES,
        lambda size: "- [medium] Deep\n" + "".join(f"  {'  ' * (n % 15)}- more\n" for n in range(size - 1)),
        _MERGE,
        "50,000 lines",
    ),
    "task": Trial(
        "A task on stdin",
        limits.TASK_CHARS,
        partial(_filled, "Fix ", "a/b.", "py"),
        "plan -m openai/gpt-4.1 --dry-run",
        "1,000,000 characters",
    ),
    "config": Trial(
        "Bytes of ignore patterns",
        limits.SETTINGS_FILE_BYTES,
        partial(_filled, "review:\n  ignore:\n", "    - test/data/*.snap\n", ""),
        f"review README.md {_MODEL} --dry-run",
        "limit of 1 MB",
        _CONFIG,
    ),
    "aliases": Trial(
        "YAML aliases", limits.SETTINGS_FILE_BYTES, _aliases, "agents list", "fewer YAML aliases", _CONFIG
    ),
    "agent": Trial(
        "An agent's tools in deep brackets",
        limits.SETTINGS_FILE_BYTES,
        lambda size: _agent(f"tools: Bash{'(' * (size // 2 - 13)}{')' * (size // 2 - 13)}{' ' * (size % 2)}\n"),
        f"ask @large help {_MODEL} --dry-run",
        "limit of 1 MB",
        _AGENT,
    ),
    "frontmatter": Trial(
        "Lines of frontmatter",
        limits.FRONTMATTER_LINES,
        lambda size: _agent("".join(f"key{n}: [\n" for n in range(size))),
        f"ask @large help {_MODEL} --dry-run",
        "2,000 lines",
        _AGENT,
    ),
    "answer": Trial(
        "A model's answer",
        limits.ANSWER_CHARS,
        partial(_filled, "", "[*word ", "."),
        f"ask @General help {_MODEL} --format markdown",
        "1,000,000 characters",
        None,
        (0, 3),
    ),
}


def _run(trial: Trial, size: int) -> Timing:
    text, past = trial.text(size), size > trial.limit

    def respond(request: Request) -> Reply:
        return Reply(text, "review")

    with (
        TemporaryDirectory() as folder,
        simulate(INSTANT, respond) as (url, _),
        sandbox(url, fixture.build(Path(folder))) as box,
    ):
        file = box.write(str(box.change.repo / (trial.file or "given")), text)
        line = f'{_CAP}; exec "$0" {trial.command} < "$1"'
        timing = box.run("/bin/sh", "-c", line, product.ENSEMBLE, file, exit_code=trial.exits[past])
    require((trial.refusal in timing.stdout + timing.stderr) == past, f"at {size:,} it said: {timing.stderr[-200:]}")
    return timing


def _cells(trial: Trial) -> list[str]:
    half, whole, past = (_run(trial, size) for size in (trial.limit // 2, trial.limit, trial.limit + 1))
    growth = max(whole.cpu_seconds / half.cpu_seconds, whole.megabytes / half.megabytes)
    figures = [f"{timing.cpu_seconds:.1f} s, {timing.megabytes:.0f} MB" for timing in (half, whole, past)]
    return [*figures, "met" if growth <= _WORST_GROWTH else MISSED]


def main() -> None:
    rows: dict[str, Row] = {name: (trial.case, partial(_cells, trial)) for name, trial in TRIALS.items()}
    names = chosen_names(__doc__, rows)
    product.compile_byte_code()
    sys.exit(not print_table(["Input", "Half the limit", "At the limit", "Past it", "Linear"], rows, names))


if __name__ == "__main__":
    main()
