import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from tests.forges.loopback import TOKEN
from tests.forges.samples import SKIPS
from tests.support.panel import confirm_by_title, script

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = {step["id"]: step for step in ACTION["runs"]["steps"]}


@pytest.fixture
def run_action(github, tmp_path, monkeypatch):
    """Runs the review step as a runner does. This interpreter stands in for the installed one."""
    monkeypatch.delenv("GITHUB_TOKEN")
    github.login = "github-actions[bot]"

    def run(**inputs):
        given = {"pr": "7", "github-token": TOKEN, "models": "openai/alpha,\nopenai/beta\n", **inputs}
        values = {f"inputs.{name}": given.get(name, each["default"]) for name, each in ACTION["inputs"].items()}
        values["steps.install.outputs.python"] = sys.executable
        env = {name: values[value.strip("${} ")] for name, value in STEPS["review"]["env"].items()}
        files = {name: tmp_path / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
        env = {**os.environ, **env, **files, "RUNNER_TEMP": tmp_path}
        argv = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", STEPS["review"]["run"]]
        done = subprocess.run(argv, env=env, capture_output=True, text=True, timeout=300)
        outputs = dict(line.split("=", 1) for line in files["GITHUB_OUTPUT"].read_text().splitlines())
        return SimpleNamespace(**vars(done), outputs=outputs, summary=files["GITHUB_STEP_SUMMARY"].read_text())

    return run


def test_one_review_feeds_the_summary_annotations_outputs_and_every_format(run_action, github, server):
    script(server, {"findings": [SKIPS | {"detail": "100% wrong.\n::error::forged"}]})
    Path("ensemble.py").write_text("raise SystemExit('imported from the checkout')")
    focus = '"; touch spliced; $(touch spliced) *'

    done = run_action(focus=focus)

    assert done.returncode == 1, done.stderr
    assert done.outputs.keys() == ACTION["outputs"].keys()
    assert (done.outputs["verdict"], done.outputs["blocking"]) == ("request_changes", "1")
    assert all(SKIPS["title"] in Path(done.outputs[name]).read_text() for name in ("json", "markdown", "sarif", "html"))
    assert json.loads(Path(done.outputs["json"]).read_text())["task"] == focus and not Path("spliced").exists()
    (annotation,) = done.stdout.splitlines()
    assert annotation.startswith("::error title=Ensemble (high),file=cart.py,line=2,endLine=2::total() skips")
    assert "100%25 wrong.%0A" in annotation
    assert "Changes requested" in done.summary and "Changes requested" in github.summary
    assert len(server.requests) == 3


def test_a_dismissed_finding_opens_no_alert(run_action, server):
    def dismiss(request):
        return {"groups": [group | {"ruling": "dismissed"} for group in confirm_by_title(request)["groups"]]}

    script(server, {"findings": [SKIPS | {"severity": "medium"}]}, dismiss)
    outputs = run_action().outputs
    assert json.loads(Path(outputs["sarif"]).read_text())["runs"][0]["results"] == []
    assert json.loads(Path(outputs["json"]).read_text())["findings"][0]["standing"] == "dismissed"


def test_a_dependency_bump_is_skipped_and_passes(run_action, github, server):
    github.repo.git("update-ref", "-d", "refs/pull/7/head")
    github.push({"uv.lock": "x\n"})
    done = run_action(models="")
    assert (done.returncode, done.outputs["verdict"], server.requests) == (0, "skipped", [])
    assert all("Review skipped" in text and "uv.lock" in text for text in (done.summary, github.summary))


@pytest.mark.parametrize("inputs", [{"pr": ""}, {"post": "maybe"}, {"pr": "8"}])
def test_a_review_that_did_not_run_is_no_pass(inputs, run_action):
    done = run_action(**inputs)
    assert (done.returncode, done.outputs["verdict"]) == (2, "incomplete")
    assert "not reviewed" in done.summary and done.stdout.startswith("::error")


def test_no_expression_is_spliced_into_a_script():
    assert not [name for name, step in STEPS.items() if "${{" in step.get("run", "")]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_actionlint_accepts_the_action_and_the_example_workflows(repo):
    """actionlint checks an action's metadata through the workflows that use it, and its steps only as a job's."""
    workflows = {file.name: file.read_text() for file in (ROOT / "examples/workflows").iterdir()}
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    outputs = {name: output["value"] for name, output in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": list(STEPS.values())}
    workflows["steps.yml"] = yaml.dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}})
    repo.write({"action.yml": (ROOT / "action.yml").read_text()})
    repo.write({f".github/workflows/{name}": re.sub(r"OWNER/ensemble@\S+", "./", x) for name, x in workflows.items()})
    done = subprocess.run(["actionlint"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
