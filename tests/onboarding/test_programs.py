import shlex

import pytest

from tests.models.test_command import install, pytestmark  # noqa: F401
from tests.support.panel import run_cli


@pytest.mark.parametrize("command", ["init", "doctor"])
def test_programs_on_path_are_offered_as_a_panel_and_never_run(install, repo, tmp_path, command):  # noqa: F811
    assert "Found on PATH" not in run_cli(command).output
    for name in ("claude", "codex", "gemini"):
        install(f"open({str(tmp_path / 'ran')!r}, 'w')", name)
    said = " ".join(run_cli(command).output.split())
    offered = said.partition("the panel: `ensemble ")[2].partition("`")[0]
    assert offered == "init --force -m cli/claude -m cli/codex" and "personal accounts" in said
    assert "Panel: cli/claude, cli/codex" in run_cli(*shlex.split(offered)).output
    assert run_cli("doctor").exit_code == 0
    assert not (tmp_path / "ran").exists()
