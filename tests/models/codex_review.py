"""A review by the real Codex against the loopback server. test_codex.py starts this in a network namespace."""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

from tests.support.panel import finding, is_merge, script
from tests.support.replies import Reply, ToolCall, status
from tests.support.runs import ENSEMBLE
from tests.support.server import Server
from tests.support.wires import responses

SET_INTERFACE_FLAGS, UP = 0x8914, 1
READ = "text(await tools.mcp__ensemble_files__read({path: 'settings.py'}))"


def tool_outputs(request):
    return [item["output"] for item in request.body["input"] if item.get("type") == "custom_tool_call_output"]


def member(request):
    if tool_outputs(request):
        return Reply({"findings": [finding()]}, input_tokens=2000, output_tokens=30)
    return Reply(tool_calls=[ToolCall("exec", READ)], input_tokens=1000, output_tokens=20)


def with_custom_calls(request, reply, plain=responses.answer):
    """Codex's own models call tools from JavaScript, which they send as a custom tool's input."""
    body = plain(request, reply)
    for item in body["output"]:
        if item["type"] == "function_call":
            item.update(type="custom_tool_call", input=item.pop("arguments"))
    return body


def main(codex, repository, behaviour):
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    with socket.socket() as control:
        fcntl.ioctl(control, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))
    responses.answer = with_custom_calls
    with Server() as server:
        script(server, member if behaviour == "answer" else status(400, "You have hit your usage limit."))
        provider = f'model_providers.test={{name="test",base_url="{server.url}/v1"}}'
        wrapper = Path(os.get_exec_path()[0]) / "codex"
        wrapper.write_text(f"#!/bin/sh\nexec '{codex}' \"$@\" -c model_provider=test -c '{provider}'\n")
        wrapper.chmod(0o755)
        review = [*ENSEMBLE, "review", "-m", "cli/codex:gpt-6.2-sol", "--format", "json"]
        done = subprocess.run(review, cwd=repository, stdout=subprocess.PIPE, timeout=200)
    asked = [request for request in server.requests if not is_merge(request)]
    seen = {"first": asked[0].body, "tool_outputs": tool_outputs(asked[-1])}
    print(json.dumps({"result": json.loads(done.stdout), **seen}))


if __name__ == "__main__":
    main(*sys.argv[1:])
