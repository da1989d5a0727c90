"""Bedrock's ConverseStream, whose requests are held to botocore's description of the service."""

import json
import struct
import zlib

import pytest
from botocore.session import get_session
from botocore.validate import validate_parameters

from tests.models.asking import READ, Answer, Asker, model
from tests.models.test_faults import failure
from tests.support.server import Handler

EVENTS = [
    ("messageStart", {"role": "assistant"}),
    ("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": '{"items": '}}),
    ("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": "[]}"}}),
    ("contentBlockStop", {"contentBlockIndex": 0}),
    ("messageStop", {"stopReason": "end_turn"}),
    ("metadata", {"usage": {"inputTokens": 70, "outputTokens": 5, "totalTokens": 75}, "metrics": {"latencyMs": 1}}),
]


def encoded(kind, fields):
    """One message of AWS's binary event stream."""
    named = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in named.items()
    )
    payload = json.dumps(fields).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))


@pytest.fixture
def bedrock(server, monkeypatch):
    def serve(name, events):
        def post(handler):
            server.requests.append(json.loads(handler.rfile.read(int(handler.headers["Content-Length"]))))
            data = b"".join(encoded(*event) for event in events)
            handler.begin(200, {"Content-Type": "application/vnd.amazon.eventstream", "Content-Length": len(data)})
            handler.wfile.write(data)

        monkeypatch.setattr(Handler, "do_POST", post)
        return model(f"bedrock/{name}", api_base=server.url, api_key_env="BEDROCK_KEY")

    for name, value in {
        "BEDROCK_KEY": "fake",
        "AWS_REGION_NAME": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }.items():
        monkeypatch.setenv(name, value)
    return serve


@pytest.mark.parametrize(
    "name", ["us.anthropic.claude-opus-5-5", "us.anthropic.claude-opus-4-6-v1", "us.amazon.nova-pro-v1:0"]
)
async def test_a_model_gets_its_tools_and_no_forced_one(server, bedrock, name):
    ask = Asker()
    reply = await ask(bedrock(name, EVENTS), schema=Answer, tools=[READ])
    assert (reply.text, ask.usage.input_tokens) == ('{"items": []}', 70)
    [body] = server.requests
    shape = get_session().get_service_model("bedrock-runtime").operation_model("ConverseStream").input_shape
    validate_parameters(body | {"modelId": name}, shape)
    assert [tool["toolSpec"]["name"] for tool in body["toolConfig"]["tools"]] == ["read"]
    assert "toolChoice" not in body["toolConfig"]
    assert ("cachePoint" in json.dumps(body["messages"])) == ("claude" in name)


async def test_a_cut_stream_is_no_answer(bedrock):
    assert (await failure(bedrock("us.anthropic.claude-opus-5-5", EVENTS[:3]))).cause == "connection"
