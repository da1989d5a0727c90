import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from ensemble.cli import cli
from tests.support.panel import run_json


def asking(line, shell="bash"):
    words = line.split(" ")
    place = words[-1] if shell == "fish" else str(len(words) - 1)
    return {"_ENSEMBLE_COMPLETE": f"{shell}_complete", "COMP_WORDS": line, "COMP_CWORD": place}


def offered(line, shell="bash"):
    return CliRunner().invoke(cli, prog_name="ensemble", env=asking(line, shell), catch_exceptions=False).output


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
@pytest.mark.parametrize(
    ("line", "word"),
    [
        ("ensemble doc", "doctor"),
        ("ensemble --ver", "--version"),
        ("ensemble review --strategy cou", "council"),
        ("ensemble plan --panel fa", "fast"),
        ("ensemble init --client cu", "cursor"),
        ("ensemble review --fail-on me", "medium"),
        ("ensemble agents show arc", "architect"),
        ("ensemble @Mul", "@multi-model-planner"),
        ("ensemble @ mul", "@multi-model-planner"),
        ("ensemble ask @tester @fa", "@fast-context"),
    ],
)
def test_words_are_completed(repo, shell, line, word):
    assert word in offered(line, shell)


def test_a_projects_names_are_offered_only_where_they_are_safe_to_insert(repo):
    repo.write({".ensemble/config.yaml": "panels: {mine: [a/b], 'mine;$(x)': [a/b]}"})
    assert offered("ensemble review --panel mi").split() == ["plain,mine"]
    repo.write({".ensemble/config.yaml": "panels: ["})
    assert not offered("ensemble review --panel mi").strip()


def test_only_this_projects_runs_are_offered(repo, server, tmp_path):
    own, _ = (run_json("ask", "@tester hi", "--cwd", folder)[1]["id"] for folder in (repo.root, tmp_path))
    assert offered("ensemble runs show ").split() == ["plain,last", f"plain,{own}"]


def test_completing_a_command_imports_none_of_them():
    command = [sys.executable, "-X", "importtime", "-m", "ensemble"]
    done = subprocess.run(command, env={**os.environ, **asking("ensemble ")}, capture_output=True, text=True)
    assert "plain,review" in done.stdout
    assert "pydantic" not in done.stderr
