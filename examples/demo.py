"""Review an example change and plan an example task: `python examples/demo.py PANEL`."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import ensemble as package

EXAMPLES = Path(__file__).resolve().parent
# 1: a finding blocks the change. 3: incomplete, which is the best that a tiny panel can say.
REVIEW_EXITS = (0, 1, 3)
RECORDED = Path(package.__file__).parent / "bench/suite/answers.jsonl"
RECORDED_CASE, RECORDED_SEATS = "py-wallet-transfers", ("hunks", "narrow", "eager")
LIVE_HEADING = """\
1. A live review and plan by a model of 135 million parameters. This shows that the machinery works.
   Its words are nonsense, so they are only counted here. `ensemble runs show RUN` prints them."""
RECORDED_HEADING = """
2. What a real result looks like. These answers are RECORDED: a strong model, asked in three ways, reviewed an example
   change from the benchmark suite. Only the merge runs now, and it calls no model."""
REAL_PANELS = """
For live answers worth reading, set GEMINI_API_KEY, ANTHROPIC_API_KEY and OPENAI_API_KEY, then:

  make demo PANEL=default

Or, in a repository of your own, after `source .venv/bin/activate` here:

  ensemble review                                 with whichever keys are set
  ensemble review -m cli/claude -m cli/codex      with your subscriptions
  ensemble review --panel local                   with open models under Ollama"""


def make_repository(root: Path) -> None:
    """The example project, with the example change not yet committed."""
    shutil.copytree(EXAMPLES / "shop", root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    git = ["git", "-c", "user.name=Demo", "-c", "user.email=demo@example.invalid"]
    commit = ["commit", "--quiet", "--no-verify", "--no-gpg-sign", "--message", "Add the cart"]
    for step in (["init", "--quiet"], ["add", "."], commit, ["apply", str(EXAMPLES / "change.diff")]):
        subprocess.run([*git, *step], cwd=root, check=True)


def ensemble(root: Path, *arguments: str, brief: bool = False) -> int:
    """Run a command. With `brief`, print one line in place of its report."""
    print(f"\n$ ensemble {shlex.join(arguments)}", flush=True)
    command = [sys.executable, "-m", "ensemble", *arguments]
    if not brief:
        return subprocess.run([*command, "--format", "terminal"], cwd=root).returncode
    done = subprocess.run([*command, "--format", "json"], cwd=root, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    if done.stdout:
        print(summary(done.stdout))
    return done.returncode


def summary(report: bytes) -> str:
    result = json.loads(report)
    members = result["members"]
    answered = sum(member["status"] == "ok" for member in members)
    if "findings" in result:
        outcome = f"findings: {len(result['findings'])}, verdict: {result['verdict']}"
    else:
        outcome = f"steps: {len(result['steps'])}"
    return f"Run {result['id']}: {answered} of {len(members)} members answered in full; {outcome}."


def merge_recorded(root: Path) -> int:
    cases = map(json.loads, RECORDED.read_text(encoding="utf-8").splitlines())
    reviews = next(case["reviews"] for case in cases if case["id"] == RECORDED_CASE)
    for seat in RECORDED_SEATS:
        (root / f"{seat}.json").write_text(json.dumps({"findings": reviews[seat]}), encoding="utf-8")
    return ensemble(root, "merge", "review", *(f"{seat}.json" for seat in RECORDED_SEATS), "--strategy", "vote")


def main(panel: str = "tiny") -> int:
    tiny = panel == "tiny"
    with TemporaryDirectory(prefix="ensemble-demo-", ignore_cleanup_errors=True) as folder:
        root = Path(folder)
        make_repository(root)
        if tiny:
            print(LIVE_HEADING)
        if (status := ensemble(root, "review", "--panel", panel, brief=tiny)) in REVIEW_EXITS:
            task = (EXAMPLES / "task.md").read_text(encoding="utf-8").strip()
            status = ensemble(root, "plan", "--panel", panel, task, brief=tiny)
        if tiny:  # even if the model could not be downloaded
            print(RECORDED_HEADING)
            if (merged := merge_recorded(root)) not in REVIEW_EXITS:
                return merged
            print(REAL_PANELS)
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
