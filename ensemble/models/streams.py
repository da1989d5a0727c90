"""Reads a streamed reply into one response, and notices when the stream stalls."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ensemble.errors import ModelError

STALL_SECONDS = 60.0
"""The longest pause in the middle of an answer. Twice that is allowed in the middle of a thought."""
SILENCE_SECONDS = 300.0
"""The longest wait for any byte. Some models send nothing while they think."""
_SHORTEST_STALL = 10.0


class NotStreamed(ModelError):
    """The server took a request for a stream and sent something else."""

    def __init__(self) -> None:
        super().__init__("malformed", "The server sent no stream.")


def stall_seconds(deadline: float) -> float:
    """The pause that counts as a stall, short enough to leave time for another attempt."""
    return min(STALL_SECONDS, max(_SHORTEST_STALL, deadline / 3))


@dataclass
class StreamReader:
    """Reads one attempt's stream. `show` is told "thinking" or "writing" whenever that changes."""

    stall_seconds: float
    show: Callable[[str], None]
    began: bool = False
    """The model sent something, so the attempt is billed even if it fails."""
    _shown: str = ""
    _refusal: str = ""
    _details: list[dict[str, Any]] = field(default_factory=list)

    async def read(self, stream: Any, litellm: Any) -> tuple[Any, Any]:
        """Returns litellm's response, and the raw JSON if it came from the Responses API."""
        source = stream.completion_stream
        inner = getattr(source, "streaming_response", None)  # on the Responses API, one reader wraps another
        try:
            if plain := _unstreamed_response(source) or _unstreamed_response(inner):
                return _read_plain(await plain.aread(), litellm), None
            self._show("thinking")
            chunks = await self._chunks(stream)
        finally:
            await stream.aclose()
        if not self.began:
            raise NotStreamed
        if not (stream.received_finish_reason or stream.intermittent_finish_reason):  # litellm would make up "stop"
            raise ConnectionError("The stream ended before the answer did")
        response = litellm.stream_chunk_builder(chunks)
        if self._refusal:
            response.choices[0].message.refusal = self._refusal
        if self._details:
            response.choices[0].message.reasoning_details = self._details
        ending = getattr(inner, "completed_response", None)
        return response, ending and ending.response.model_dump_json(warnings=False)

    async def _chunks(self, stream: Any) -> list[Any]:
        convert, now, timer = stream.chunk_creator, asyncio.get_running_loop().time, asyncio.timeout(None)

        # litellm's loop yields no pings or ends of blocks, and drops refusals and reasoning_details. This sees them.
        def watching(chunk: Any) -> Any:
            blank_line = isinstance(chunk, dict) and not any(chunk.values())
            if not (blank_line or timer.expired()):
                pause = self._watch(chunk)
                timer.reschedule(pause and now() + pause)
            return convert(chunk=chunk)

        stream.chunk_creator = watching
        try:
            async with timer:
                return [chunk async for chunk in stream]
        except TimeoutError:
            raise ModelError("stalled", "The answer stopped arriving halfway. Run it again later.") from None

    def _watch(self, chunk: Any) -> float | None:
        """Returns how long the next chunk may take. Between two blocks there is no limit, as the model may think."""
        self.began = True
        delta = getattr(next(iter(getattr(chunk, "choices", None) or ()), None), "delta", None)
        said = dict(delta or {})
        self._refusal += said.get("refusal") or ""
        for detail in said.get("reasoning_details") or ():
            _add_detail(self._details, detail)
        if said.get("content") or said.get("tool_calls"):
            self._show("writing")
            return self.stall_seconds
        if said.get("reasoning_content") or said.get("reasoning"):
            self._show("thinking")
            return 2 * self.stall_seconds
        return None

    def _show(self, activity: str) -> None:
        if activity != self._shown:
            self._shown = activity
            self.show(activity)


def _add_detail(details: list[dict[str, Any]], piece: dict[str, Any]) -> None:
    """Joins the pieces of OpenRouter's reasoning_details, since a signature holds only for its whole text."""
    text = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(piece.get("type", ""))
    last = details[-1] if details else {}
    if text and all(last.get(key) == piece.get(key) for key in ("type", "index")) and not last.get("signature"):
        whole = (last.get(text) or "") + (piece.get(text) or "")
        last |= {key: value for key, value in piece.items() if value} | {text: whole}
    else:
        details.append(dict(piece))


def _unstreamed_response(source: Any) -> Any:
    """Returns the HTTP response if it holds plain JSON or a web page. Each of litellm's readers has its own name."""
    for name in ("response", "http_response", "_response"):
        headers = getattr(getattr(source, name, None), "headers", {})
        if headers.get("content-type", "").startswith(("application/json", "text/html")):
            return getattr(source, name)
    return None


def _read_plain(body: bytes, litellm: Any) -> Any:
    """Reads a whole chat completion, so that it is not paid for twice. Other formats must be asked for again."""
    fields = {} if body.lstrip().startswith((b"data:", b"event:")) else json.loads(body)
    if not ("choices" in fields or fields.get("error")):
        raise NotStreamed
    return litellm.utils.convert_to_model_response_object(fields, litellm.ModelResponse())
