"""A real LiteLLM proxy with the example config, between Ensemble and the loopback server."""

import os
from pathlib import Path

import pytest

from ensemble.errors import ModelError
from tests.models.asking import QUESTION, READ, Answer, Asker
from tests.support import replies
from tests.support.programs import free_port, review_small_change, serving
from tests.support.server import Server, provider_variables, respond_with_least

ROOT = Path(__file__).parents[2]
PROXY = ROOT / ".tools/proxy/bin/litellm"
TEAM_KEY = "sk-fake-team-key-for-the-tests-0123456789"
MODELS = [f"litellm_proxy/{name}" for name in ("gemini-4-neon", "claude-opus-5-5", "gpt-6.2-sol")]
OFFLINE = {
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
}

pytestmark = pytest.mark.skipif(not PROXY.exists(), reason="no LiteLLM proxy in .tools/proxy; .ci/run installs it")


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("proxy"), free_port()
    argv = [PROXY, "--config", ROOT / "examples/proxy.yaml", "--host", "127.0.0.1", "--port", str(port)]
    with Server() as providers:
        env = {"PATH": os.environ["PATH"], "HOME": str(folder), "LITELLM_MASTER_KEY": TEAM_KEY}
        with serving(argv, port=port, folder=folder, env=env | OFFLINE | provider_variables(providers.url)) as url:
            yield url, providers


@pytest.fixture
def providers(home, running, monkeypatch):
    """Only the proxy has the providers' keys."""
    url, providers = running
    monkeypatch.setenv("LITELLM_PROXY_API_BASE", url)
    monkeypatch.setenv("LITELLM_PROXY_API_KEY", TEAM_KEY)
    providers.respond, providers.requests = respond_with_least, []
    return providers


@pytest.mark.parametrize("name", MODELS)
async def test_tools_schemas_and_usage_pass_through(providers, name):
    ask = Asker()
    providers.respond = lambda request: replies.Reply(
        {"items": []} if request.tool_results else "",
        [] if request.tool_results else [replies.ToolCall("read", {"path": "a.py"})],
        input_tokens=100,
    )
    first = await ask(name, tools=[READ], schema=Answer)
    result = {"role": "tool", "tool_call_id": first.tool_calls[0].id, "content": "x = 1"}
    second = await ask(name, [*QUESTION, first.message, result], tools=[READ], schema=Answer)
    assert Answer.model_validate_json(second.text).items == []
    assert providers.requests[-1].tool_results == ["x = 1"]
    assert "items" in providers.requests[-1].schema["properties"]
    assert ask.usage.input_tokens == 200


async def test_a_wrong_team_key_reaches_no_provider(providers, monkeypatch):
    monkeypatch.setenv("LITELLM_PROXY_API_KEY", "sk-not-the-team-key")
    with pytest.raises(ModelError):
        await Asker()(MODELS[0])
    assert providers.requests == []


def test_a_review_needs_only_the_team_key(providers, repo):
    status, result = review_small_change(repo, *MODELS)
    assert (status, result["status"]) == (0, "complete")
    assert len({request.wire for request in providers.requests}) == 3
    assert not any(TEAM_KEY in str(request.headers) for request in providers.requests)
