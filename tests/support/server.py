"""A loopback server that stands in for every provider, behind real litellm.

Set `server.respond` to a function of a `Request`. It runs in a thread, and returns a str, a dict (sent as JSON text),
a `ToolCall` or a list of them, a `Reply`, or a fault: all from `tests.support.replies`.
"""

import json
import select
import socket
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.replies import Fault, Reply, ToolCall, smallest
from tests.support.wires import BY_PATH_ENDING, ollama
from tests.support.wires.openai import pieces

TICK = 0.02


def provider_variables(url):
    """The variables that send each provider's calls to `url`."""
    return {
        "OPENAI_BASE_URL": f"{url}/v1",
        "OPENAI_API_KEY": "fake-openai-key",
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "fake-anthropic-key",
        "GEMINI_API_BASE": f"{url}/v1beta",
        "GEMINI_API_KEY": "fake-gemini-key",
        "OLLAMA_API_BASE": url,
        "OPENROUTER_API_BASE": f"{url}/v1",
    }


@contextmanager
def refusing_url():
    """A loopback address that refuses connections: the port is held, but nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def respond_with_least(request):
    return smallest(request.schema) if request.schema else "OK"


def as_reply(answer, request):
    if isinstance(answer, ToolCall):
        answer = [answer]
    if not isinstance(answer, Reply):
        answer = Reply(tool_calls=answer) if isinstance(answer, list) else Reply(answer)
    counted = {"input_tokens": len(request.text) // 4 + 1, "output_tokens": len(answer.text) // 4 + 1}
    return replace(answer, **{name: count for name, count in counted.items() if getattr(answer, name) is None})


def frame(wire, event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    if wire is ollama:
        return f"{json.dumps(event)}\n"
    return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"


class Server(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.respond = respond_with_least
        self.streams = True
        """If False, it sends plain JSON even when it is asked for a stream."""
        self.requests = []
        self.errors = []
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(TICK,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self.shutdown()
        self.server_close()
        # A failed assertion in `respond` must fail the test, and not pass for a provider's fault.
        if self.errors:
            raise self.errors[0]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def handle(self):
        try:
            with suppress(ConnectionError):
                super().handle()
        except BaseException as error:
            self.server.errors.append(error)

    def do_POST(self):
        size = int(self.headers.get("Content-Length", 0))
        if len(data := self.rfile.read(size)) < size:
            raise ConnectionAbortedError
        path = self.path.partition("?")[0]
        if path.endswith("/api/show"):
            return self.send(200, ollama.SHOW)
        wire = next((wire for ending, wire in BY_PATH_ENDING.items() if path.endswith(ending)), None)
        if wire is None:
            return self.send(404, {"error": {"message": f"No such path: {path}"}})
        request = wire.parse(path, json.loads(data))
        request.headers = {name.lower(): value for name, value in self.headers.items()}
        request.streamed = bool(request.body.get("stream")) or path.endswith(":streamGenerateContent")
        self.server.requests.append(request)
        answer = self.server.respond(request)
        if isinstance(answer, Fault):
            return self.fail(wire, request, answer)
        reply = as_reply(answer, request)
        self.wait(request, reply.delay)
        if request.streamed and self.server.streams:
            return self.stream(wire, request, reply)
        return self.send(200, wire.answer(request, reply))

    def stream(self, wire, request, reply):
        frames = [frame(wire, event) for event in wire.events(request, wire.answer(request, reply))]
        kind = "application/x-ndjson" if wire is ollama else "text/event-stream"
        self.begin(200, {"Content-Type": kind, "Transfer-Encoding": "chunked"})
        if reply.interruption:
            last_piece = json.dumps(pieces(reply.text or reply.thinking)[-1])
            stop = next(index for index, text in enumerate(frames) if last_piece in text)
            self.write_chunk("".join(frames[:stop]))
            if reply.interruption == "drop":
                raise ConnectionAbortedError
            if isinstance(reply.interruption, str):
                frames = [frame(wire, wire.broken())] if reply.interruption == "error" else []
            else:
                self.wait(request, reply.interruption)
                frames = frames[stop:]
        self.write_chunk("".join(frames))
        self.wfile.write(b"0\r\n\r\n")

    def write_chunk(self, text):
        if data := text.encode():
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def fail(self, wire, request, fault):
        if fault.kind == "drop":
            self.close_connection = True
        elif fault.kind == "hang":
            self.wait(request, float("inf"))
        elif fault.kind == "drip":
            self.begin(200, {"Content-Length": 10**9})
            while True:
                self.wfile.write(b" ")
                self.wait(request, 5 * TICK)
        elif fault.kind == "html":
            self.send(fault.status, "<html><body>Sign in to this network</body></html>", {"Content-Type": "text/html"})
        else:
            wording = {"quota": wire.QUOTA, "overflow": wire.OVERFLOW}
            status, message = wording.get(fault.kind, (fault.status, fault.message))
            headers = {} if fault.retry_after is None else {"Retry-After": fault.retry_after}
            self.send(status, wire.error(replace(fault, status=status, message=message)), headers)

    def wait(self, request, seconds):
        """Give up early where the client hangs up or the server stops."""
        end = time.monotonic() + seconds
        while True:
            left = max(end - time.monotonic(), 0)
            # A client that waits for its answer sends nothing, so a readable socket is a closed one.
            request.hung_up = bool(select.select([self.connection], [], [], min(left, TICK))[0])
            if request.hung_up or self.server.closing.is_set():
                raise ConnectionAbortedError
            if not left:
                return

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json"} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()

    def send(self, status, payload, headers=None):
        data = (payload if isinstance(payload, str) else json.dumps(payload)).encode()
        self.begin(status, {"Content-Length": len(data), **(headers or {})})
        self.wfile.write(data)
