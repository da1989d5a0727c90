"""The one module that imports litellm."""

import asyncio
import gc
import json
import logging
import os
import warnings
from collections.abc import AsyncGenerator
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import Any
from uuid import uuid4

from pydantic import BaseModel

from ensemble.common.network import has_socks_proxy
from ensemble.models import local
from ensemble.models.facts import provider_of, row_of
from ensemble.models.streams import StreamReader

# Left alone, litellm loads a .env file and fetches its catalogue and tokenizers from the network.
_SWITCHES = {
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_OFFLINE_MODE": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
}
_closers: dict[asyncio.AbstractEventLoop, AsyncGenerator[None, None]] = {}


@cache
def load() -> Any:
    os.environ.update(_SWITCHES)
    collecting = gc.isenabled()
    gc.disable()
    try:
        import litellm

        gc.freeze()  # or the collector walks litellm's objects again and again, and for a second at exit
    finally:
        if collecting:
            gc.enable()
    litellm.suppress_debug_info = True
    if has_socks_proxy():
        litellm.disable_aiohttp_transport = True  # only its other transport, httpx, speaks SOCKS
    if context := litellm.llms.custom_httpx.http_handler.get_ssl_configuration():  # its clients share this one
        context.load_default_certs()
    litellm.disable_token_counter = True  # it would load a tokenizer for each stream; we estimate missing counts
    for name in ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy"):
        logger = logging.getLogger(name)
        logger.handlers = [logging.NullHandler()]  # its own handler writes to stdout
        logger.propagate = False
    # It makes each call's coroutine in a thread, and drops it unstarted if the call is cancelled meanwhile.
    warnings.filterwarnings("ignore", r"coroutine '\S*(completion|response|stream)\w*' was never", RuntimeWarning)
    warnings.filterwarnings("ignore", r".* `ReadOnly` qualifier", UserWarning)  # pydantic, about litellm's Gemini types
    warnings.filterwarnings("ignore", r"Accessing the 'model_\w*fields' attribute", DeprecationWarning)
    local.register(litellm)
    return litellm


def strict_schema(schema: type[BaseModel]) -> dict[str, Any]:
    return dict(load().utils.type_to_response_format_param(schema)["json_schema"]["schema"])


async def send(request: dict[str, Any], reader: StreamReader) -> Any:
    _register_unknown(request["model"])
    loop = asyncio.get_running_loop()
    if loop not in _closers:
        _closers[loop] = _close_with_loop()
        await anext(_closers[loop])
    # Our own log of the call, since the Responses bridge drops `logger_fn`.
    streamed = "stream" in request
    about = (request["model"], request["messages"], streamed, "acompletion", datetime.now(), str(uuid4()), "")
    log = load().Logging(*about)
    arguments = _with_output_config(request) | _no_storage_options(request)
    if (provider := provider_of(request["model"])) in ("anthropic", "gemini", "vertex_ai"):
        # For their streams, litellm would share one client among all event loops, or open a new one each time.
        arguments["client"] = load().llms.custom_httpx.http_handler.get_async_httpx_client(provider)
    response = await load().acompletion(**arguments, litellm_logging_obj=log)
    body = log.model_call_details.get("original_response")
    if streamed:
        response, body = await reader.read(response, load())
    _use_final_answer(response, body)
    return response


def _with_output_config(request: dict[str, Any]) -> dict[str, Any]:
    """Moves Anthropic's schema to output_config, as litellm would send it as the deprecated output_format."""
    provider, _, name = request["model"].partition("/")
    if provider != "anthropic" or "response_format" not in request:
        return request
    given = {key: request[key] for key in ("response_format", "reasoning_effort") if key in request}
    mapped = load().get_optional_params(model=name, custom_llm_provider=provider, **given)
    if "output_format" not in mapped:
        return request
    rest = {key: value for key, value in request.items() if key != "response_format"}
    return rest | {"output_config": mapped.get("output_config", {}) | {"format": mapped["output_format"]}}


def _use_final_answer(response: Any, body: Any) -> None:
    """Takes the final answer from the raw Responses API body, as litellm keeps the first message, even commentary."""
    with suppress(ValueError, LookupError, TypeError):  # another API's body
        items = [item for item in json.loads(body)["output"] if item["type"] == "message"]
        final = [item for item in items if item.get("phase") != "commentary"]
        message = response.choices[0].message
        if refusals := [part["refusal"] for item in final for part in item["content"] if part.get("refusal")]:
            message.refusal = refusals[0]
        if (len(items) > 1 or len(final) < len(items)) and not message.tool_calls:
            parts = [part for item in final for part in item["content"]]
            message.content = "\n".join(part.get("text") or "" for part in parts)
            message.provider_specific_fields = None  # they describe the message that litellm kept


def _no_storage_options(request: dict[str, Any]) -> dict[str, Any]:
    """Tells the Responses API not to store the call. Chat APIs store nothing, and some of them reject `store`."""
    provider, _, name = request["model"].partition("/")
    deciding = {key: request.get(key) for key in ("tools", "reasoning_effort", "api_base")}
    route, _ = load().main.responses_api_bridge_check(name, provider, **deciding)
    if route.get("mode") != "responses":
        return {}
    row = row_of(request["model"])
    # With nothing stored, the next turn of a tool loop must bring the reasoning itself, not only its id.
    reasoning = {"include": ["reasoning.encrypted_content"]} if not row or row.get("supports_reasoning") else {}
    return {"extra_body": {"store": False, **reasoning, **request.get("extra_body", {})}}


@cache
def _register_unknown(model_id: str) -> None:
    """Registers a model that litellm lacks, or it would swap the schema for a tool or block the loop to ask Ollama."""
    provider = provider_of(model_id)
    if provider == "ollama_chat" or (provider in ("anthropic", "gemini") and not row_of(model_id)):
        features = ("function_calling", "tool_choice", "response_schema", "native_structured_output", "system_messages")
        row = {"litellm_provider": provider, "mode": "chat"} | {f"supports_{feature}": True for feature in features}
        load().register_model({model_id: row})


async def _close_with_loop() -> AsyncGenerator[None, None]:
    """Keep connections until the event loop shuts its generators down, so that runs on one loop share them."""
    loop = asyncio.get_running_loop()
    clients = load().in_memory_llm_clients_cache
    # litellm's own clean-up would also close the clients of loops in other threads.
    ours = clients.update_cache_key_with_event_loop("")
    try:
        yield
    finally:
        del _closers[loop]
        for key in [key for key in list(clients.cache_dict) if key.endswith(ours)]:
            await clients.cache_dict.pop(key).close()
