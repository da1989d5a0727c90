import json
import re

import pytest
from mcp.shared.exceptions import MCPError
from mcp.types import ListRootsResult, Root

from ensemble import library, limits
from ensemble.common.templates import Prompts
from ensemble.mcp.tools import definitions
from tests.mcp_server.client import call, connect, run_id
from tests.support.panel import finding, script, step
from tests.support.replies import ToolCall, status
from tests.support.repository import Repository


def test_all_definitions_and_the_instructions_stay_under_1500_tokens():
    tools = [tool.model_dump(by_alias=True, exclude_none=True) for tool in definitions(Prompts())]
    assert [tool["name"] for tool in tools] == ["plan", "revise", "review", "ask", "fetch", "stop", "stats"]
    from litellm import encoding  # cl100k_base

    assert len(encoding.encode(json.dumps(tools) + Prompts().render("mcp/tools", say="server"))) < 1500


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_a_review_leads_with_the_verdict_and_reports_progress(server, mode):
    script(server, {"findings": [finding()]})
    progress = []

    async def note(number, total, message):
        progress.append((number, message))

    async with connect(mode=mode) as client:
        assert len((await client.list_tools()).tools) == 7
        result = await client.call_tool("review", {"base": "", "paths": [], "pr": None}, progress_callback=note)
        text = result.content[0].text
        assert not result.is_error
        assert re.match(r"Run \w+: request_changes \(not a pass\)\.\n", text)
        assert "The first price is skipped" in text
        assert await call(client, "fetch") == (False, text)
        stats = json.loads((await call(client, "stats"))[1])
        assert (stats["reviews"], stats["models"][0]["raised"]) == (1, 1)
    assert [number for number, _ in progress] == list(range(1, len(progress) + 1))
    assert any("alpha (member): done" in message for _, message in progress)


async def test_a_review_covers_the_commits_too_unless_told_otherwise(server, repo):
    script(server, {"findings": []})
    repo.git("checkout", "-q", "-b", "feature")
    repo.commit({"committed.py": "committed()\n"})
    repo.write({"notes.txt": "x\n"})
    async with connect() as client:
        await call(client, "review")
        assert "committed()" in server.requests[-1].text
        await call(client, "review", uncommitted=True)
        assert "committed()" not in server.requests[-1].text


async def test_a_plan_then_a_review_against_it_then_an_agent(server):
    async with connect() as client:
        script(server, {"steps": [step("Guard the empty cart")]})
        failed, plan = await call(client, "plan", task="Fix the mean", strategy="vote")
        assert not failed
        assert "Guard the empty cart" in plan

        script(server, {"findings": []})
        _, review = await call(client, "review", plan=run_id(plan))
        assert "Guard the empty cart" in server.requests[-1].text
        assert "holds no plan" in (await call(client, "review", plan=run_id(review)))[1]

        script(server, "It is in cart.py.")
        assert "It is in cart.py." in (await call(client, "ask", task="@General where is total?"))[1]


async def test_a_plan_is_revised_and_fetched_as_a_checklist(server):
    async with connect() as client:
        script(server, {"steps": [step("Guard the empty cart")], "questions": ["Zero or an error?"]})
        _, plan = await call(client, "plan", task="Fix the mean", strategy="vote")
        script(server, {}, {"steps": [step("Guard the empty cart", detail="Return 0.")]})
        failed, revised = await call(client, "revise", run=run_id(plan), answers=[{"question": 1, "answer": "Zero"}])
        assert not failed and "Step 1 changed" in revised and "Question 1 answered" in revised
        assert "- [ ] 1. Guard" in (await call(client, "fetch", run=run_id(revised), tasks=True))[1]


async def test_lost_members_come_first_and_an_incomplete_run_is_an_error(server):
    async with connect() as client:
        script(server, {"alpha": {"findings": []}, "beta": status(401), "gamma": status(404)})
        failed, text = await call(client, "review")
        assert failed
        assert "incomplete (not a pass). Incomplete run: 1 of 3" in text.splitlines()[0]

        script(server, {"beta": {"findings": []}, "gamma": status(404)})
        failed, text = await call(client, "review")
        assert not failed
        assert "Degraded run: 2 of 3" in text.splitlines()[0]


async def test_450_findings_come_in_bounded_pages_that_lose_none(server):
    def findings(member):
        many = [finding(f"Defect {member}{n:03}", detail="Why. " * 40, severity="low") for n in range(149)]
        return {"findings": [*many, finding(f"Defect {member}999", severity="critical")]}

    script(server, {name: findings(name) for name in ("alpha", "beta", "gamma")})
    async with connect() as client:
        _, first = await call(client, "review")
        last = int(re.search(r"and page 2 \(of (\d+)\)", first)[1])
        rest = [(await call(client, "fetch", run=run_id(first), page=page))[1] for page in range(2, last + 1)]
        failed, beyond = await call(client, "fetch", run=run_id(first), page=last + 1)
    assert all(f"Defect {name}999" in first for name in ("alpha", "beta", "gamma"))
    assert "of the 450 findings" in first
    assert max(len(page.encode()) for page in [first, *rest]) <= limits.MCP_PAGE_BYTES
    assert all("request_changes" in page.splitlines()[0] for page in rest)
    assert len(set(re.findall(r"Defect \w+", "".join(rest)))) == 450
    assert failed
    assert f"has {last} pages" in beyond


async def test_arguments_grant_nothing_and_stay_in_the_project(server, repo, tmp_path):
    other = Repository.create(tmp_path / "other")
    other.write({"private.py": "x = 1\n", "plan.json": json.dumps({"steps": [step("Private")]})})
    script(server, {"findings": []})
    foreign = (await library.review(cwd=other.root)).id
    server.requests.clear()
    refused = [
        *(("ask", {"task": "Go", name: True}, "unknown") for name in ("allow_write", "allow_shell", "allow_web")),
        *(("review", {name: "9"}, "unknown") for name in ("budget", "yes", "cwd", "models", "post", "fail_on")),
        ("review", {"paths": ["../other/private.py"]}, "outside"),
        ("review", {"plan": str(other.root / "plan.json")}, "no run"),
        ("review", {"pr": f"{server.url}/a/b/pull/1"}, "integer"),
        ("review", {"base": "--output=x"}, "knows no commit"),
        ("review", {"diff": "fatal: bad revision"}, "diff"),
        ("fetch", {"run": foreign}, "has no run"),
        ("fetch", {}, "has no run"),
        ("stop", {"run": foreign}, "has no run"),
        ("plan", {}, "task"),
        ("ask", {"task": "Go", "agent": "Nobody at all"}, "Choose from"),
        ("reveiw", {}, "Did you mean 'review'"),
    ]
    async with connect() as client:
        for tool, arguments, words in refused:
            failed, text = await call(client, tool, **arguments)
            assert failed
            assert words in text
        assert not server.requests

        server.respond = lambda request: "Done." if request.tool_results else ToolCall("write", {"path": "new.py"})
        await call(client, "ask", task="Write new.py", agent="Python Dev")
    assert set(server.requests[0].tools) == {"read", "grep", "glob", "list", "git"}
    assert not (repo.root / "new.py").exists()


async def test_a_costly_run_is_refused_and_only_the_user_can_allow_it(server, monkeypatch):
    monkeypatch.setenv("ENSEMBLE_CONFIRM_ABOVE", "0.0001")
    async with connect("-m", "openai/gpt-5.4") as client:
        failed, text = await call(client, "review")
    assert failed
    assert "Nothing was spent" in text
    assert "tell the user" in text
    assert not server.requests


async def test_agents_are_prompts_and_are_read_afresh(repo):
    async with connect() as client:
        assert {"reviewer", "multi-model-planner"} <= {each.name for each in (await client.list_prompts()).prompts}
        repo.write(
            {
                ".claude/agents/poet.md": "---\nname: Poet\ndescription: Use when: verse\n<example>\nuser: hi\n"
                "</example>\n---\nRhyme.",
                ".claude/agents/broken.md": "---\nname: Broken\n",
            }
        )
        listed = {each.name: each for each in (await client.list_prompts()).prompts}
        assert listed["poet"].description == "Use when: verse"
        for name in listed:
            await client.get_prompt(name)
        text = (await client.get_prompt("poet", {"task": "On {{ carts }}"})).messages[0].content.text
        assert '`ask` tool of the MCP server ensemble with the agent "Poet"' in text
        assert "On {{ carts }}" in text
        assert "`plan` tool" in (await client.get_prompt("multi-model-planner")).messages[0].content.text
        with pytest.raises(MCPError, match=r"broken\.md, line 1"):
            await client.get_prompt("broken")


@pytest.mark.parametrize("way", ["legacy", "auto", "option", "variable"])
async def test_the_project_is_found_when_the_server_starts_elsewhere(way, server, repo, home, monkeypatch):
    async def roots(context):
        return ListRootsResult(roots=[Root(uri=folder.as_uri())])

    folder = repo.root / "two words"
    folder.mkdir()
    script(server, {"findings": [finding()]})
    if way == "variable":
        monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(folder))
    options = {"mode": way, "list_roots_callback": roots} if way in ("legacy", "auto") else {}
    async with connect(*(["--project", str(folder)] if way == "option" else []), cwd=home.parent, **options) as client:
        assert "cart.py:2" in (await call(client, "review"))[1]


async def test_the_home_folder_is_never_taken_for_a_project(server, home):
    async with connect(cwd=home.parent) as client:
        failed, text = await call(client, "ask", task="@General list my files")
    assert failed
    assert "--project" in text
    assert not server.requests


async def test_ask_answers_a_question_about_a_run(server):
    script(server, {"findings": [finding()]})
    async with connect() as client:
        run = run_id((await call(client, "review"))[1])
        server.respond = lambda request: "It is too low." if "1. The first price" in request.text else "Which?"
        failed, text = await call(client, "ask", run=run, task="Why is 1 a problem?")
    assert not failed and "It is too low." in text
