"""With keys alone, a model that the key cannot use gives way. A model that the user named never does."""

import pytest

from tests.support.panel import finding, run_cli, run_json, script
from tests.support.replies import Fault, status

pytestmark = pytest.mark.usefixtures("change")

NO_QUOTA = Fault("status", 429, "Quota exceeded for metric: generate_content_free_tier_requests, limit: 0", 30)


def refusing(server, prefixes, fault):
    script(server, {"findings": [finding("The first price is skipped")]})
    answer = server.respond
    server.respond = lambda request: fault if request.model.startswith(prefixes) else answer(request)


@pytest.mark.parametrize("fault", [NO_QUOTA, status(404), status(403, "Project does not have access to model")])
def test_a_model_that_the_key_cannot_use_gives_way_and_the_run_says_so(server, fault):
    refusing(server, ("gemini-4",), fault)
    _, result = run_json("review")
    names = ["gemini-3.8-flash", "claude-opus-5-5", "gpt-6.2-sol"]
    assert (result["status"], [member["name"] for member in result["members"]]) == ("complete", names)
    assert result["members"][0]["model"] == "gemini/gemini-3.8-flash"
    assert {source["member"] for each in result["findings"] for source in each["sources"]} == set(names)
    assert any("gemini/gemini-3.8-flash takes its seat" in note for note in result["notes"])


def test_no_model_takes_two_seats(server, monkeypatch):
    for vendor in ("OPENAI", "ANTHROPIC"):
        monkeypatch.delenv(f"{vendor}_API_KEY")
    refusing(server, ("gemini-4", "gemini-3.1", "gemini-3.5"), NO_QUOTA)
    _, result = run_json("review")
    answered = [member["name"] for member in result["members"] if member["status"] == "ok"]
    assert (result["status"], sorted(answered)) == ("degraded", ["gemini-3-flash-preview", "gemini-3.8-flash"])


@pytest.mark.parametrize("naming", [["--panel", "default"], ["-m", "gemini/gemini-4-neon", "-m", "opus"]])
def test_a_model_that_the_user_named_is_never_swapped(server, naming):
    refusing(server, ("gemini-4",), NO_QUOTA)
    _, result = run_json("review", *naming)
    assert result["members"][0]["status"] == "failed"
    assert {request.model for request in server.requests if request.wire == "gemini"} == {"gemini-4-neon"}


def test_a_bad_key_tries_no_other_model(server):
    refusing(server, ("gemini",), status(401))
    run_json("review")
    assert [request.model for request in server.requests if request.wire == "gemini"] == ["gemini-4-neon"]


def test_a_resumed_run_keeps_the_model_that_took_the_seat(server):
    refusing(server, ("gemini-4",), NO_QUOTA)
    run_cli("review")
    assert run_json("runs", "resume")[1]["status"] == "complete"


def test_a_lost_ability_is_in_the_report(server):
    script(server, {"findings": []})
    answer = server.respond
    server.respond = lambda request: status(400, "No tools here") if request.tools else answer(request)
    assert (
        "openai/alpha takes no tools here, so it saw only its prompt."
        in run_json("review", "-m", "openai/alpha")[1]["notes"]
    )
