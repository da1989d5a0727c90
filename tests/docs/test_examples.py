"""What the docs tell a user to type or save works."""

import glob
import json
import re
import shutil
from dataclasses import replace

import pytest

from ensemble.cli import cli
from ensemble.common.project import Project
from ensemble.config import Settings, load_settings
from tests.docs.pages import PAGES, ROOT, blocks, commands, tokens
from tests.faults.trial import fair_ruling
from tests.support.panel import AFTER, BEFORE, finding, is_merge, run_cli, run_json, step

# These need a history, a forge, a proxy, another program or a key press, and have tests of their own.
NEEDS_MORE = re.compile(r"--pr |litellm_proxy/|cli/|^mcp|^chat|--panel tiny|cases\.yaml")


def schema_in_prompt(request):
    """Ollama cannot take a schema together with tools, so its prompt holds the schema."""
    found = re.search(r'^\{.*"properties".*\}$', request.text, re.MULTILINE)
    return json.loads(found[0]) if found else None


def answer(request):
    request = replace(request, schema=request.schema or schema_in_prompt(request))
    wanted = (request.schema or {}).get("properties", {})
    if is_merge(request):
        ruling = fair_ruling(request)
        if {"groups", "steps"} <= wanted.keys():  # rulings on the objections to a given plan, and the mended plan
            return ruling | {"steps": [step("Count the requests")]}
        options = [{"summary": each["title"], "sources": each["sources"]} for each in ruling.get("steps", [])]
        return ruling | ({"decisions": [{"topic": "Store", "options": options, "chosen": 0}]} if options else {})
    if "steps" in wanted and "findings" not in wanted:
        steps = [step(f"Do as {request.model} says"), step("Count the requests"), step("Document the limit")]
        return {"steps": steps, "questions": ["Per user or per address?", "Are admins exempt?"]}
    if "findings" in wanted:
        return {"findings": [finding()] if "gpt" in request.model else []}
    return "An answer."


@pytest.fixture
def project(server, repo):
    """A branch with a commit and uncommitted work, and the files that the docs name."""
    shutil.copytree(ROOT / "examples" / "reviews", repo.root / "examples" / "reviews")
    repo.commit({"cart.py": BEFORE, "task.md": "Add rate limiting.\n", ".gitignore": "plan.md\nreview.*\n"})
    repo.commit({"design.md": "# Rate limiting\n\n1. Count the requests\n2. Refuse the excess\n"})
    repo.git("switch", "-qc", "feature")
    repo.commit({"cart.py": AFTER})
    repo.write({"cart.py": AFTER + "\n\nRATE = 2\n"})
    server.respond = answer
    return repo


def commands_of(page):
    return [words for script in blocks(page, "sh") for words in commands(script)]


@pytest.mark.parametrize("page", [page for page in PAGES if commands_of(page)])
def test_a_pages_commands_run_in_order(project, page):
    plan = run_json("plan", "--file", "task.md")[1]["id"] if any("RUN" in each for each in commands_of(page)) else ""
    printed = run_json("review")[1]["id"]
    for words in commands_of(page):
        if not NEEDS_MORE.search(" ".join(words)):
            words = [{"$id": printed.strip(), "RUN": plan}.get(word, word) for word in words]
            done = run_cli(*(name for word in words for name in ("*" in word and glob.glob(word)) or [word]))  # noqa: PTH207
            assert done.exit_code in (0, 1), f"{words}: {done.stderr}"
            printed = done.stdout
            if "--background" in words:
                run_cli("runs", "wait", printed.strip())


@pytest.mark.parametrize("page", PAGES)
def test_every_command_and_option_that_is_named_exists(page):
    for token in [*tokens(page, "code_inline"), *tokens(page, "fence"), *tokens(page, "code_block")]:
        for words in commands(token.content):
            command = cli
            while hasattr(command, "get_command") and words and re.fullmatch(r"[a-z]+|@.*", words[0]):
                name = words.pop(0)
                command = command.get_command(None, "ask" if name.startswith("@") else name)
                assert command, f"{name} in {token.content}"
            options = {"--help", *(name for each in command.params for name in (*each.opts, *each.secondary_opts))}
            assert {word for word in words if re.fullmatch(r"--?[a-z-]+", word)} <= options, token.content


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    links = [token.attrs["href"] for token in tokens(page, "link_open")]
    for link in [*links, *(token.attrs["src"] for token in tokens(page, "image"))]:
        if not link.startswith("https://"):
            name, _, anchor = link.partition("#")
            target = (ROOT / page).parent / name if name else ROOT / page
            assert target.exists(), link
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], link


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= {token.attrs["href"] for token in tokens("README.md", "link_open")}


def test_every_example_of_settings_loads(repo, home):
    starts_with_setting = re.compile(rf"(#.*\n)?({'|'.join(set(Settings.model_fields) - {'review'})}):")
    examples = [text for page in PAGES for text in blocks(page, "yaml") if starts_with_setting.match(text)]
    assert len(examples) > 4
    for text in examples:
        (home / "config.yaml").write_text(text, encoding="utf-8")
        assert load_settings(Project.at(repo.root)) != Settings()


def test_the_python_example_prints_a_review(project, capsys):
    (code,) = blocks("docs/reference/api.md", "python")
    exec(code)
    assert "confirmed high cart.py 2 The first price is skipped" in capsys.readouterr().out


def test_the_strategy_shown_is_the_example():
    example = (ROOT / "examples/strategy/second_opinion.py").read_text()
    assert blocks("docs/reference/merging.md", "python") == [example]


def test_the_agent_file_loads(server, repo):
    repo.write({".ensemble/agents/example.md": blocks("docs/agents.md", "markdown")[0]})
    (agent,) = [each for each in run_json("agents", "list")[1] if each["scope"] == "project"]
    assert agent["enabled"] and len(agent["models"]) > 1


@pytest.mark.parametrize(("number", "kind", "key"), [(0, "review", "findings"), (1, "plan", "steps")])
def test_the_answers_merge(repo, number, kind, key):
    repo.write(dict.fromkeys(["a.json", "b.json"], blocks("docs/reference/merging.md", "json")[number]))
    merged = run_json("merge", kind, "a.json", "b.json", "--strategy", "vote")[1]
    assert {claim["standing"] for claim in merged[key]} == {"confirmed"}


@pytest.mark.parametrize("number", [0, 1])
def test_the_recorded_cases_run(repo, number):
    diff = (ROOT / "examples" / "change.diff").read_text()
    repo.write({"cases.jsonl": blocks("docs/reference/benchmarks.md", "json")[number], "diffs/pr-17.diff": diff})
    done = run_cli("bench", "cases.jsonl")
    assert (done.exit_code, "concatenation" in done.stdout) == (0, True)
