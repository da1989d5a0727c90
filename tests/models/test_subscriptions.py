"""Programs as full members: tools, schemas, usage, and how many run at once. Every program is a stand-in."""

import asyncio
import json
from pathlib import Path

import pytest

from ensemble import limits
from ensemble.config import Settings
from ensemble.errors import UsageError
from ensemble.models.catalogue import resolve_model
from ensemble.models.programs.tool_server import ToolServer
from tests.models.test_command import install, pytestmark  # noqa: F401
from tests.support.panel import run_cli, run_json, small_change

CLEAN = "print('{\"findings\": []}')"


@pytest.fixture
def log(install, repo, tmp_path, monkeypatch):  # noqa: F811
    repo.commit({"settings.py": 'CURRENCY = "EUR"\npassword = "Zx81kQp0Lm3Vb7Ty"\n'})
    small_change(repo)
    for name in ("claude", "gemini"):
        install(
            f"import runpy; runpy.run_path({str(Path(__file__).with_name('stand_in.py'))!r})['main']({name!r})", name
        )
    monkeypatch.setenv("STAND_IN_LOG", str(file := tmp_path / "log"))
    return lambda: list(map(json.loads, file.read_text().splitlines()))


@pytest.fixture
def review_with(install, repo):  # noqa: F811
    small_change(repo)

    def review(code, *options):
        install(code)
        return run_json("review", *(options or ("-m", "cli/claude")))

    return review


@pytest.mark.parametrize("name", ["cli/claude:opus", "cli/gemini:opus"])
def test_a_program_gets_our_tools_and_reports_its_usage(log, name):
    status, result = run_json("review", "-m", name)
    (seen,), (member,) = log(), result["members"]
    assert (status, seen["options"]["--model"]) == (0, "opus")
    assert sorted(seen["tools"]) == ["git", "glob", "grep", "list", "read"]
    assert "EUR" in seen["read"] and "Zx81" not in seen["read"]
    assert [member[f"{kind}_tokens"] for kind in ("input", "cached", "output")] == [1000, 900, 50]
    assert not any("only its prompt" in note for note in result["notes"])


def test_a_budget_caps_the_other_members_beside_a_subscription(log, server):
    status, result = run_json("review", "-m", "cli/claude", "-m", "openai/gpt-4o", "--budget", "1")
    assert (status, [member["status"] for member in result["members"]]) == (0, ["ok", "ok"])
    assert run_cli("review", "-m", "cli/claude", "-m", "openai/unlisted", "--budget", "1").exit_code == 2


def test_an_answer_is_reused_only_while_what_it_read_is_the_same(log, repo):
    for _ in range(2):
        run_json("review", "cart.py", "-m", "cli/claude")
    (seen,) = log()
    assert "findings" in json.loads(seen["options"]["--json-schema"])["properties"]
    repo.write({"settings.py": 'CURRENCY = "USD"\n'})
    run_json("review", "cart.py", "-m", "cli/claude")
    assert "USD" in log()[1]["read"]


def test_calls_past_the_turn_limit_are_refused(log, monkeypatch):
    monkeypatch.setattr(limits, "TOOL_CALLS_PER_TURN", 0)
    run_json("review", "-m", "cli/claude")
    assert "no tool calls left" in log()[0]["read"]


async def test_the_tools_are_closed_without_the_token(tmp_path):
    async with ToolServer([]).listening(tmp_path) as command:
        reader, writer = await asyncio.open_connection("127.0.0.1", int(Path(command[-1]).read_text().split()[0]))
        writer.write(b'guess\n{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        assert await reader.read() == b""
        writer.close()


def test_the_report_names_a_member_without_tools(review_with, home):
    (home / "config.yaml").write_text("model_settings: {mine: {command: [claude]}}")
    for reused in (0, 1):
        _, result = review_with(CLEAN, "-m", "cli/claude", "-m", "mine")
        assert [member["reused"] for member in result["members"]] == [reused, reused]
        assert "cli/claude did not connect to its tools, so it saw only its prompt." in result["notes"]
        assert "mine takes no tools, so it saw only its prompt." in result["notes"]


@pytest.mark.parametrize(
    "fields",
    [
        {"is_error": True, "result": '{"findings": []}'},
        {"subtype": "error_max_turns", "structured_output": {"findings": []}},
        {"result": "I could not review this change.", "structured_output": {"findings": []}},
        {"result": '{"findings": []}', "usage": {"input_tokens": "many"}},
    ],
)
def test_a_doubtful_result_is_no_pass(review_with, fields):
    status, result = review_with(f"print(json.dumps({ {'type': 'result', **fields} }))")
    assert (status, result["verdict"]) == (3, "incomplete")


def test_few_run_at_once_even_under_different_models(review_with, tmp_path):
    (running := tmp_path / "running").mkdir()
    code = (
        f"os.chdir({str(running)!r}); os.mkdir(mine := str(os.getpid())); time.sleep(0.5)\n"
        f"print(len(os.listdir()), file=open('../counts', 'a')); os.rmdir(mine)\n{CLEAN}"
    )
    review_with(code, *(word for name in "abcd" for word in ("-m", f"cli/claude:{name}")))
    counts = list(map(int, (tmp_path / "counts").read_text().split()))
    assert len(counts) == 4 and max(counts) <= limits.PROGRAMS_AT_ONCE


def test_a_large_run_is_asked_about_first(install, repo, tmp_path):  # noqa: F811
    repo.commit({"README": ""})
    repo.write({f"m{n}.py": "".join(f"value_{n}_{i} = compute({i})\n" for i in range(900)) for n in range(9)})
    install(f"open({str(tmp_path / 'ran')!r}, 'w')\n{CLEAN}")
    seats = ["-m", "cli/claude"] * 3
    refused = run_cli("review", *seats)
    assert refused.exit_code == 2 and "tokens from your subscriptions" in refused.stderr
    assert not (tmp_path / "ran").exists()
    assert run_cli("review", *seats, "--yes").exit_code == 0


@pytest.mark.parametrize("name", ["cli/claude:", "cli/claude:--yolo", "cli/claude:a&b"])
def test_a_choice_of_model_cannot_be_an_option(name):
    with pytest.raises(UsageError, match="no name of a model"):
        resolve_model(name, Settings())
