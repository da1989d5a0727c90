"""A prompt override is a program from the repository, so its time, memory and output are bounded."""

import shutil

import psutil
import pytest

from ensemble import limits
from ensemble.common.files import shipped
from ensemble.common.templates import Prompts
from ensemble.errors import UsageError
from tests.support.panel import SEATS, finding, run_cli, run_json, script, small_change, step
from tests.support.replies import ToolCall

LOOP = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
GREEDY = [
    (LOOP, "longer than the limit of 1 s"),
    ("{{ 9 ** (9 ** 99) }}", "longer than the limit of 1 s"),
    ("{{ 'x' * 2 * 10 ** 9 }}", "more memory"),
    ("{{ code.center(2 * 10 ** 9) }}", "more memory"),
    ("{% set n = namespace(s='x') %}{% for _ in range(31) %}{% set n.s = n.s ~ n.s %}{% endfor %}", "more memory"),
    ("{{ 'x' * 11000000 }}", "10,000,000 characters"),
    ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "recursion"),
]


@pytest.mark.parametrize(("template", "cause"), GREEDY)
def test_a_greedy_override_is_refused_under_a_dry_run_too(repo, server, monkeypatch, template, cause):
    if "1 s" in cause:
        monkeypatch.setattr(limits, "PROMPT_SECONDS", 1)
    repo.commit({".ensemble/prompts/member/earlier.j2": template})  # which a shipped prompt includes
    small_change(repo)
    done = run_cli("review", *SEATS, "--dry-run")
    assert (done.exit_code, server.requests) == (2, [])
    assert cause in " ".join(done.stderr.split())


def test_a_refusal_spoils_no_later_render_and_leaves_no_process(home, monkeypatch):
    monkeypatch.setattr(limits, "PROMPT_SECONDS", 1)
    (home / "prompts").mkdir()
    (home / "prompts/mine.j2").write_text("{% if loop_on %}" + LOOP + "{% endif %}Fine.")
    before, prompts = set(psutil.Process().children()), Prompts()
    with pytest.raises(UsageError, match="longer than"):
        prompts.render("mine", loop_on=True)
    assert set(psutil.Process().children()) <= before
    assert prompts.render("mine", loop_on=False) == "Fine."


@pytest.mark.parametrize(
    ("command", "answer"), [(["review"], {"findings": [finding()]}), (["plan", "Mend it"], {"steps": [step("Mend")]})]
)
def test_a_copy_of_every_prompt_sends_the_same_words(repo, server, home, command, answer):
    def sent():
        server.requests.clear()
        result = run_json(*command, *SEATS, "--strategy", "judge", "--fresh")[1]
        assert result["status"] == "complete"
        return sorted(request.text for request in server.requests)

    small_change(repo)
    calls = [ToolCall("read", {"path": "missing.py"}), ToolCall("no-such-tool")]
    script(server, lambda request: [*calls, answer][len(request.tool_results)])
    plain = sent()
    shutil.copytree(shipped("prompts"), home / "prompts", ignore=shutil.ignore_patterns("agents"))
    assert sent() == plain
