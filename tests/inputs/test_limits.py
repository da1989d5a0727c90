import re
from pathlib import Path

import pytest

from benchmarks.limits import TRIALS
from ensemble import limits
from ensemble.config import Settings
from tests.support.panel import run_cli

CONFIG = ".ensemble/config.yaml"
STARS = "*a" * 100 + "*[bc]"


def test_the_table_states_every_limit():
    page = (Path(__file__).parents[2] / "docs/reference/limits.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\|[^|]+\| ([\d,]+)( MB)?[^|]*\|[^|]+\| `(\w+)` \|$", page, re.MULTILINE)
    stated = {name: int(figure.replace(",", "")) * (limits.MB if unit else 1) for figure, unit, name in rows}
    coded = {name: value for name, value in vars(limits).items() if name.isupper() and name != "MB"}
    assert stated == coded | {"store_megabytes": Settings().store_megabytes * limits.MB}


@pytest.mark.parametrize("name", [name for name, trial in TRIALS.items() if trial.file and trial.exits[1] == 2])
def test_input_past_a_limit_is_refused_before_any_call(repo, server, name):
    trial = TRIALS[name]
    text = trial.text(trial.limit + 1)
    repo.write({"README.md": "A shop.\n", trial.file: text})
    done = run_cli(*trial.command.replace(" --dry-run", "").split(), stdin=text)
    (repo.root / trial.file).unlink()
    assert (done.exit_code, server.requests) == (2, [])
    assert trial.refusal in done.stderr


@pytest.mark.parametrize(
    ("path", "text", "refusal"),
    [
        (CONFIG, "- " * (limits.YAML_DEPTH + 1), "30 levels"),
        (CONFIG, "a: &a [*a]", "fewer YAML aliases"),
        (CONFIG, "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25)), "aliases"),
        (CONFIG, f"models: [&a {'x' * 10_000}{', *a' * 100}]", "fewer YAML aliases"),
        (CONFIG, f"review: {{ignore: '{STARS}'}}", "fewer stars"),
        (CONFIG, f"review: {{rules: [{{paths: '{STARS}', instructions: Look}}]}}", "fewer stars"),
        (CONFIG, "review: {rules: [{paths: '[z-a]', instructions: Look}]}", "review.rules has a bad pattern"),
        (".gitattributes", f"{STARS} linguist-generated", "fewer stars"),
        ("plan.md", "[" * 100_000, "nests too deeply"),
    ],
    ids=["depth", "loop", "doubling", "long text", "ignore", "rule", "bad rule", "attributes", "JSON"],
)
def test_small_input_that_would_take_without_end_is_refused(repo, server, monkeypatch, path, text, refusal):
    monkeypatch.setattr(limits, "PATH_PATTERN_SECONDS", 0.001)
    repo.commit({"plan.md": "1. Add it\n2. Test it\n", path: text})
    repo.write({"a" * 250: "total = 1\n"})
    done = run_cli("review", "--plan", "plan.md", "-m", "openai/alpha")
    assert (done.exit_code, server.requests) == (2, [])
    assert refusal in done.stderr
