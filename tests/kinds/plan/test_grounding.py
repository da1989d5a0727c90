import html
import re

import pytest

import ensemble
from ensemble.results import PlanResult, Step
from tests.support.panel import MODELS, ids_by_title, script, step


@pytest.fixture(autouse=True)
def project(repo):
    code = "class Group:\n    def resolve_command(self): ...\n"
    repo.commit({"cli/core.py": code, "plan.md": "_suggest_commands", ".gitignore": "notes.txt\n"})


@pytest.mark.parametrize(
    ("fields", "unknown"),
    [
        ({"detail": "Call _suggest_commands from `resolve_command`."}, "_suggest_commands"),
        ({"detail": "Extend `Group.find_alias()`."}, "find_alias"),
        ({"detail": "Subclass `AliasedGroup`."}, "AliasedGroup"),
        ({"detail": "Add a helper `find_alias()`, and call `find_alias()`."}, None),
        ({"detail": "Return `AliasedGroup`.", "new_names": ["AliasedGroup"]}, None),
        ({"detail": "Use difflib.get_close_matches() and `isinstance()` in `test_core.py`, as GitHub does."}, None),
    ],
)
def test_a_name_must_exist_or_be_created(server, fields, unknown):
    script(server, {"steps": [step("Resolve aliases", **fields)]})
    flags = ensemble.plan_sync("Add aliases", models=MODELS[:1]).steps[0].flags
    assert flags == ([f"`{unknown}` is not in the repository, and no step creates it."] if unknown else [])


def test_the_arbiter_gets_the_rules_and_tools_that_only_read(server, repo):
    repo.write({"AGENTS.md": "Write in Japanese."})
    script(
        server, {"steps": [step("Go")]}, lambda request: {"steps": [step("Go", sources=ids_by_title(request)["Go"])]}
    )
    ensemble.plan_sync("Add aliases", models=MODELS, allow_write=True)
    merge = server.requests[-1]
    tools = {tool["function"]["name"] for tool in merge.body["tools"]}
    assert "Write in Japanese." in merge.text and "read" in tools and not tools & {"edit", "write", "bash"}


def test_a_named_file_is_sent_or_a_note_says_that_it_is_not(server, repo):
    repo.write({"spec.md": "Aliases. " * 5200 + "The end.", "huge.md": "Words. " * 90_000, "notes.txt": "Private."})
    script(server, {"steps": [step("Go")]})
    plan = ensemble.plan_sync("Follow spec.md, huge.md and notes.txt in core.py.", models=["openai/gpt-4o"])
    assert "The end." in server.requests[0].text and "class Group" in server.requests[0].text
    assert [re.search(r"\): (\w+\.\w+)", note)[1] for note in plan.notes] == ["huge.md", "notes.txt"]


@pytest.mark.parametrize("format", ["markdown", "terminal", "html", "tasks"])
@pytest.mark.parametrize(
    "code", ["@cli.command(aliases=['co'])", "f(*args, **kwargs)", "Map<String, List<Path>>", "pkg.__init__.py"]
)
def test_code_stays_intact(format, code):
    plan = PlanResult(task=f"Allow {code} now", steps=[Step(id="1", title=f"Add {code}", detail=f"Then {code} works.")])
    shown = ensemble.render(plan, format)
    assert (html.unescape(shown) if format == "html" else shown).count(code) >= 3
