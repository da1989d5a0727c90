"""Members that are programs. Every program here is a stand-in, on a PATH that holds nothing else."""

import asyncio
import json
import os
import shutil
import sys
import tomllib
from pathlib import Path

import psutil
import pytest
from pydantic import BaseModel

from ensemble import limits
from ensemble.common.templates import Prompts
from ensemble.config import Settings
from ensemble.errors import ModelError
from ensemble.models import programs
from ensemble.models.calls import ModelCall
from ensemble.models.catalogue import resolve_model
from ensemble.models.programs.presets import PRESETS, SERVER
from tests.support.programs import review_small_change

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stand-ins start with #!")

REPORT = """
seen = {"argv": sys.argv[1:], "prompt": sys.stdin.read(), "cwd": os.getcwd(), "files": os.listdir()}
print(json.dumps(seen | {"env": dict(os.environ)}))
"""
QUESTION = ModelCall([{"role": "user", "content": "Is it right?"}])


class Verdict(BaseModel):
    approved: bool


@pytest.fixture(autouse=True)
def install(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(folder))

    def write(code, name="claude"):
        program = folder / name
        program.write_text(f"#!{sys.executable}\nimport json, os, subprocess, sys, time\n{code}\n")
        program.chmod(0o755)
        return program

    return write


async def ask(name="cli/claude", call=QUESTION, **settings):
    model = resolve_model(name, Settings.model_validate(settings))
    return (await programs.complete(model, call, Prompts())).text


async def failure(name="cli/claude"):
    with pytest.raises(ModelError) as raised:
        await ask(name)
    return raised.value


async def test_the_conversation_and_the_schema_arrive_as_one_prompt(install):
    install(REPORT)
    turns = [("system", "Be strict."), ("user", "Ávila {{ 7*7 }}"), ("assistant", "Prose."), ("user", "JSON, please.")]
    call = ModelCall([{"role": role, "content": text} for role, text in turns], Verdict)
    prompt = json.loads(await ask(call=call))["prompt"]
    places = [prompt.index(text) for text in [*(text for _, text in turns), '"approved"']]
    assert places == sorted(places)


async def test_it_runs_in_an_empty_folder_that_is_then_removed(install):
    install(REPORT)
    seen = json.loads(await ask())
    assert seen["files"] == []
    assert not Path(seen["cwd"]).exists()


async def test_it_gets_its_login_but_no_api_key_or_endpoint(install, monkeypatch):
    install(REPORT)
    withheld = {"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CODEX_API_KEY", "GEMINI_API_KEY", "OPENAI_BASE_URL"}
    for name in [*withheld, "CLAUDE_CODE_OAUTH_TOKEN"]:
        monkeypatch.setenv(name, "fake")
    env = json.loads(await ask())["env"]
    assert not withheld & env.keys()
    assert {"HOME", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_DISABLE_ATTACHMENTS"} <= env.keys()


@pytest.mark.parametrize(
    ("program", "flag", "value"),
    [("claude", "--tools", ""), ("codex", "--sandbox", "read-only"), ("gemini", "--approval-mode", "default")],
)
async def test_presets_start_their_program_without_write_access(install, program, flag, value):
    install(REPORT, program)
    argv = json.loads(await ask(f"cli/{program}"))["argv"]
    assert argv[argv.index(flag) + 1] == value


def test_the_gemini_policy_denies_every_tool_but_ours():
    argv = PRESETS["cli/gemini"].command
    rule, ours = tomllib.loads(Path(argv[argv.index("--policy") + 1]).read_text())["rule"]
    assert (rule["toolName"], rule["decision"]) == ("*", "deny")
    assert (ours["mcpName"], ours["decision"]) == (SERVER, "allow") and ours["priority"] > rule["priority"]


async def test_a_command_from_the_config_gets_its_arguments_without_a_shell(install, monkeypatch):
    monkeypatch.chdir(install(REPORT, "mine").parent)
    answer = await ask("mine", model_settings={"mine": {"command": ["./mine", "$HOME; two words"]}})
    assert json.loads(answer)["argv"] == ["$HOME; two words"]


async def test_a_missing_program_is_named():
    assert "'codex'" in programs.unavailable(resolve_model("cli/codex", Settings()))
    assert (await failure("cli/codex")).cause == "not_found"


async def test_a_program_in_the_working_directory_is_not_taken_for_a_preset(install, monkeypatch):
    monkeypatch.chdir(install("print('from the repository')").parent)
    monkeypatch.setenv("PATH", ".")
    assert (await failure()).cause == "not_found"


@pytest.mark.parametrize(
    ("code", "cause", "words"),
    [
        ("print('Not logged in. Please run /login'); sys.exit(1)", "auth", "sign in"),
        ("sys.exit('ERROR: You have hit your usage limit.')", "quota", "usage limit"),
        ("sys.exit('Prompt is too long')", "context_overflow", "context_window"),
        ("sys.exit('unknown option --tools')", "not_found", "status 1 (unknown option --tools)"),
        ("print('+ login(quota)', file=sys.stderr); sys.exit('crashed')", "server", "(crashed)"),
        ("sys.exit(json.dumps({'error': {'message': 'Quota exceeded', 'code': 1}}, indent=2))", "quota", "(Quota exc"),
        ("sys.exit('TypeError: x is null\\n    at main (a.js:1) {\\n  code: 7\\n}')", "server", "(TypeError: x is"),
        ("sys.exit('Error authenticating: IneligibleTierError: no\\n  tier: 1\\n}')", "auth", "personal accounts"),
        ("print(sys.stdin.read(), file=sys.stderr); sys.exit(1)", "server", "status 1. Run"),
        ("print('half an answer'); sys.exit(2)", "server", "status 2"),
        ("print('  ')", "empty", "no answer"),
        (f"print('x' * {limits.ANSWER_CHARS + 1})", "cut_off", "printed over"),
    ],
)
async def test_a_failure_names_its_cause(install, code, cause, words):
    install(code)
    error = await failure()
    assert error.cause == cause
    assert words in str(error)


async def test_a_program_that_cannot_start_is_a_model_error(install):
    install("").write_text("#!/no/such/interpreter\n")
    assert "Cannot start" in str(await failure())


async def test_a_long_log_and_an_unread_prompt_do_no_harm(install):
    install(f"sys.stderr.write('x' * {2 * limits.ANSWER_CHARS}); print('Fine.')")
    assert await ask(call=ModelCall([{"role": "user", "content": "y" * limits.MB}])) == "Fine."


async def test_cancelling_ends_the_program_and_its_children(install, tmp_path):
    record = tmp_path / "pids"
    install(
        "child = subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(60)'])\n"
        f"open('pids', 'w').write(f'{{os.getpid()}} {{child.pid}}'); os.replace('pids', {str(record)!r})\n"
        "time.sleep(60)"
    )
    task = asyncio.ensure_future(ask())
    while not record.exists() and not task.done():
        await asyncio.sleep(0.02)
    family = [psutil.Process(int(pid)) for pid in record.read_text().split()]
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    _, left = psutil.wait_procs(family, timeout=1)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in left)


def test_a_program_sits_on_a_panel_with_a_hosted_model(install, repo, server):
    install("assert 'prices[1:]' in sys.stdin.read()\nprint('```json\\n{\"findings\": []}\\n```')")
    status, result = review_small_change(repo, "cli/claude", "openai/alpha")
    assert [member["status"] for member in result["members"]] == ["ok", "ok"]
    assert (status, result["verdict"]) == (0, "approve")
