"""An OpenAI-compatible server on loopback, with three models of known speed."""

import json
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from benchmarks.rig.instances import instance_reply
from benchmarks.rig.messages import TOKENS, Reply, Request, Responder, count_tokens

MODELS = {"alpha": (0.4, 400), "beta": (0.6, 300), "gamma": (0.8, 200)}
"""Seconds to the first token, and tokens a second."""
ONE_SLOW = MODELS | {"gamma": (1.8, 100)}
"""The slowest member takes three times as long as the next."""
INSTANT, FAST, FRONTIER = 0, 1, 5
"""Paces: what every delay is multiplied by."""
_CHUNK_CHARS = 40
Speeds = Mapping[str, tuple[float, float]]


def delay(model: str, tokens: float, pace: float, speeds: Speeds = MODELS) -> float:
    first_token, rate = speeds[model]
    return (first_token + tokens / rate) * pace


def floor(pace: float, speeds: Speeds = MODELS) -> float:
    """The slowest member's review alone."""
    return max(delay(model, TOKENS["review"], pace, speeds) for model in speeds)


@dataclass(frozen=True)
class Call:
    request: Request
    reply: Reply
    prompt_tokens: int
    start: float
    end: float


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, responder: Responder, pace: float, warm_up_calls: int, speeds: Speeds) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.responder, self.pace, self.warm_up_calls, self.speeds = responder, pace, warm_up_calls, speeds
        self.calls: list[Call] = []


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        self._send({"object": "list", "data": [{"id": model, "object": "model"} for model in MODELS]})

    def do_POST(self) -> None:
        server, raw, start = self.server, self.rfile.read(int(self.headers["Content-Length"])), time.monotonic()
        body = json.loads(raw)
        request = Request(body["model"].rpartition("/")[2], body)
        reply = server.responder(request)
        sent = request.text + "".join(json.dumps(body[key]) for key in ("tools", "response_format") if body.get(key))
        pace = INSTANT if len(server.calls) < server.warm_up_calls else server.pace

        def wait_for(share: float) -> None:
            # Counted from the start, so that the server's own work is not added.
            due = start + delay(request.model, reply.tokens * share, pace, server.speeds)
            time.sleep(max(0.0, due - time.monotonic()))

        def record() -> Call:
            server.calls.append(call := Call(request, reply, count_tokens(sent), start, time.monotonic()))
            return call

        if not body.get("stream"):
            wait_for(1)
            self._send(_completion(record(), {"message": _message(reply, reply.text)}))
            return
        wait_for(0)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for at in range(0, len(reply.text), _CHUNK_CHARS):
            delta = _message(reply, reply.text[at : at + _CHUNK_CHARS], opens=at == 0)
            self._send_event(json.dumps(_head(request, {"delta": delta, "finish_reason": None})))
            wait_for(min(1, (at + _CHUNK_CHARS) / len(reply.text)))
        self._send_event(json.dumps(_completion(record(), {"delta": {}})))
        self._send_event("[DONE]")
        self.wfile.write(b"0\r\n\r\n")

    def _send_event(self, data: str) -> None:
        event = f"data: {data}\n\n".encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))

    def _send(self, payload: dict[str, Any]) -> None:
        data = json.dumps(payload).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


def _message(reply: Reply, text: str, *, opens: bool = True) -> dict[str, Any]:
    if not reply.tool:
        return {"role": "assistant", "content": text}
    function = {"name": reply.tool if opens else None, "arguments": text}
    tool_call = {"index": 0, "id": "call_1" if opens else None, "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [tool_call]}


def _head(request: Request, choice: dict[str, Any]) -> dict[str, Any]:
    return {
        "id": f"chatcmpl-{id(request)}",
        "object": "chat.completion.chunk" if "delta" in choice else "chat.completion",
        "created": int(time.time()),
        "model": request.body["model"],
        "choices": [{"index": 0, **choice}],
    }


def _completion(call: Call, choice: dict[str, Any]) -> dict[str, Any]:
    finish = "tool_calls" if call.reply.tool else "stop"
    usage = {"prompt_tokens": call.prompt_tokens, "completion_tokens": call.reply.tokens}
    whole = _head(call.request, choice | {"finish_reason": finish})
    return whole | {"usage": {**usage, "total_tokens": sum(usage.values())}}


@contextmanager
def simulate(
    pace: float, responder: Responder = instance_reply, warm_up_calls: int = 0, speeds: Speeds = MODELS
) -> Iterator[tuple[str, list[Call]]]:
    """Yields the base URL and the calls answered so far. The first `warm_up_calls` are answered at once."""
    with _Server(responder, pace, warm_up_calls, speeds) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", server.calls
        finally:
            server.shutdown()
