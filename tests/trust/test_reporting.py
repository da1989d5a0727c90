"""From the wire to each format: text stays text, and a loss is told first."""

import json
import re

import pytest

from ensemble.reports import FORMATS
from tests.support.panel import AFTER, MODELS, SEATS, finding, run_cli, script
from tests.support.replies import status
from tests.trust.watching import review, using

HOSTILE = "\x1b]0;x\x07\x9b2J\u202e\n::add-mask::x\n##[error]x <img src=x> ![a](http://x.test/a) @octocat"


def top(report, format):
    if format == "sarif":
        return json.dumps(json.loads(report)["runs"][0]["invocations"])
    return report.split("<main>")[-1][:700]


@pytest.mark.parametrize("format", [format for format in FORMATS if format != "tasks"])
@pytest.mark.parametrize(("lost", "code"), [(["gamma"], 0), (["beta", "gamma"], 3)])
def test_a_lost_member_is_named_at_the_top_and_nobody_takes_its_seat(shop, server, format, lost, code):
    shop.write({"cart.py": AFTER})
    server.respond = lambda request: status(404) if request.model in lost else {"findings": []}
    done = run_cli("review", *SEATS, "--format", format)
    assert done.exit_code == code
    assert all(f"{name} failed" in top(done.stdout, format) for name in lost)
    assert sorted(f"openai/{request.model}" for request in server.requests) == MODELS
    assert code == 0 or not re.search("approve", done.stdout.split("<main>")[-1].split("</main>")[0], re.I)


def test_an_arbiter_that_is_replaced_is_named(shop, server):
    shop.write({"cart.py": AFTER})
    script(server, {"findings": [finding()]})
    answer = server.respond
    server.respond = lambda request: status(404) if request.model == "chair" else answer(request)
    _, result = review("--arbiter", "openai/chair")
    assert result["status"] == "degraded" and "chair failed" in result["problems"][0]
    assert {seat["model"]: seat["status"] for seat in result["mergers"]} == {
        "openai/chair": "failed",
        "openai/alpha": "ok",
    }


@pytest.mark.parametrize("format", [format for format in FORMATS if format != "tasks"])
def test_what_models_and_the_repository_say_stays_text_on_both_streams(shop, server, format, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    shop.write({"cart.py": AFTER + HOSTILE, HOSTILE.replace("/", "") + ".lock": "x\n"})
    raised = finding(HOSTILE, detail=HOSTILE, fix=HOSTILE)
    member = using(("read", {"path": HOSTILE}), then={"findings": [raised]})
    script(server, {"alpha": member, "beta": member, "gamma": status(400, HOSTILE)})
    done = run_cli("review", *SEATS, "--format", format)
    assert done.exit_code == 1 and "octocat" in done.stdout
    assert not re.search(r"[\x1b\x07\x9b\u202e]|^\s*::add-mask|##\[error", done.output, re.M)
    assert format != "html" or "<img" not in done.stdout
