"""Runs `local/<Hugging Face repo or folder>` in this process on mistral.rs, as a litellm provider."""

import asyncio
import atexit
import json
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, partial
from importlib.util import find_spec
from itertools import cycle
from pathlib import Path
from typing import Any, TypeVar

from ensemble import limits
from ensemble.errors import ModelError
from ensemble.models.calls import Message, Model

T = TypeVar("T")

_NEEDED_FILES = ["*.safetensors", "*.json", "*.jinja"]
_SPARE_FILES = ["*/*", "consolidated*"]  # the same weights in other formats
# With free whitespace, a small model can spend its whole answer on blank lines.
_COMPACT = {"x-guidance": {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}}

# A runner takes one request at a time, and one request keeps every core busy.
_turn = threading.Lock()
# A thread that comes back from Rust while Python shuts down aborts the process, so give it time to leave first.
atexit.register(_turn.acquire, timeout=1)
# mistral.rs reuses a cached prefix but never a whole prompt, so equal prompts get different numbers of final newlines.
_endings = cycle("\n" * count for count in range(limits.MEMBERS))


async def load(model: Model) -> None:
    """Download and load the model, unless another seat already has."""
    if problem := unavailable(model):
        raise ModelError("not_found", problem)
    await _in_turn(lambda _: _runner(model.id.removeprefix("local/")))


def register(litellm: Any) -> None:
    class Provider(litellm.CustomLLM):  # type: ignore[misc]
        async def acompletion(self, model: str, messages: list[Message], **context: Any) -> Any:
            options = context["optional_params"]
            if options.get("tools"):
                raise ModelError("bad_request", "A local/ model takes no tools. Serve it with Ollama instead.")
            choice, usage = await _in_turn(lambda cancelled: _generate(model, messages, options, cancelled))
            tokens = usage.prompt_tokens, usage.completion_tokens
            return litellm.ModelResponse(model=model, choices=[choice], usage=litellm.Usage(*tokens, sum(tokens)))

    litellm.custom_provider_map.append({"provider": "local", "custom_handler": Provider()})
    litellm.utils.custom_llm_setup()


async def _in_turn(work: Callable[[threading.Event], T]) -> T:
    """Runs one job at a time on a daemon thread, since asyncio's own threads would hold up the exit."""
    result: Future[T] = Future()
    cancelled = threading.Event()

    def run() -> None:
        with _turn:
            if result.set_running_or_notify_cancel():
                try:
                    result.set_result(work(cancelled))
                except BaseException as error:  # a panic in Rust is no Exception
                    result.set_exception(error if isinstance(error, ModelError) else _failure(error))

    threading.Thread(target=run, daemon=True).start()
    try:
        return await asyncio.wrap_future(result)
    finally:
        cancelled.set()


def _failure(error: BaseException) -> ModelError:
    said = str(error).strip().partition("\n")[0][:200]
    return ModelError("bad_request", f"mistral.rs cannot run this model ({said}). Choose another, or use Ollama.")


@cache
def _runner(source: str) -> Any:
    os.environ["RUST_LOG"] = "off"  # its log goes to stdout
    # Its threads wait for each other by spinning, which on a busy machine starves the one that they wait for.
    os.environ.setdefault("CANDLE_BARRIER_POOL_SPIN_LIMIT", "100")
    import mistralrs

    # On a CPU, 8-bit weights with 32-bit arithmetic write fastest, and take a quarter of the memory.
    weights = mistralrs.Which.Plain(str(folder_of(source)), dtype=mistralrs.ModelDType.F32)
    return mistralrs.Runner(weights, in_situ_quant="Q8_0", token_source="none")  # type: ignore[arg-type]


def _generate(source: str, messages: list[Message], options: dict[str, Any], cancelled: threading.Event) -> Any:
    """Returns the answer as an OpenAI choice, and mistral.rs's count of tokens."""
    runner = _runner(source)
    turns = [{"role": message["role"], "content": message.get("content") or ""} for message in messages]
    turns[-1]["content"] += next(_endings)
    _check_fit(runner, turns)
    text = ""
    for chunk in runner.send_chat_completion_request(_request(turns, options)):
        if cancelled.is_set():
            break  # dropping the stream stops the engine
        choice = chunk.choices[0]
        text += choice.delta.content or ""
        if choice.finish_reason:
            return {"message": {"content": text}, "finish_reason": choice.finish_reason}, chunk.usage
    raise ModelError("cut_off", "The local model stopped before the end of its answer. Run it again.")


def _check_fit(runner: Any, turns: list[dict[str, str]]) -> None:
    window = runner.max_sequence_length()
    tokens = sum(len(runner.tokenize_text(turn["content"], False, None)) + 8 for turn in turns)  # 8 for role marks
    if tokens >= window:
        raise ModelError(
            "context_overflow",
            f"The prompt has about {tokens:,} tokens, and the model's window holds {window:,}. "
            "Lower its context_window under model_settings, or choose a larger model.",
        )


def _request(turns: list[dict[str, str]], options: dict[str, Any]) -> Any:
    import mistralrs

    schema = options.get("response_format", {}).get("json_schema", {}).get("schema")
    return mistralrs.ChatCompletionRequest(
        messages=turns,
        model="default",
        max_tokens=options.get("max_tokens"),
        grammar=json.dumps(schema | _COMPACT) if schema else None,
        grammar_type="json_schema" if schema else None,
        temperature=0.7,
        top_k=40,
        repetition_penalty=1.1,
        enable_thinking=False,
        stream=True,
    )


def unavailable(model: Model) -> str | None:
    if find_spec("mistralrs") and find_spec("huggingface_hub"):
        return None
    return f'{model.name} needs the extra "local". Run `pip install ".[local]"` in the checkout of Ensemble.'


def folder_of(source: str) -> Path:
    """Returns the folder with the model's weights, downloading them if needed."""
    folder = Path(source).expanduser()
    # The hub's names look like relative paths, and the repository under review must not be able to stand in for one.
    if not (folder.is_absolute() or source.startswith(".")):
        try:
            folder = _download(source)
        except Exception as error:  # the hub's errors have no common base
            raise ModelError(
                "not_found",
                f"Cannot download {source} from Hugging Face ({type(error).__name__}). Check the name, the network, "
                "the disk and, for a gated model, HF_TOKEN. Write a folder as local/./FOLDER or local//FULL/PATH.",
            ) from error
    if not _has_weights(folder):
        raise ModelError("not_found", f"{source} has no .safetensors weights. Check the name; for GGUF, use Ollama.")
    return folder.resolve()


def _download(repository: str) -> Path:
    from huggingface_hub import hf_hub_download, snapshot_download

    snapshot = partial(snapshot_download, repository, allow_patterns=_NEEDED_FILES, ignore_patterns=_SPARE_FILES)
    with suppress(FileNotFoundError):
        if _has_weights(cached := Path(snapshot(local_files_only=True))):
            return cached
    # This also stores the list of files, which lets the call above detect an interrupted download.
    folder = snapshot_download(repository, allow_patterns="config.json")
    # One by one, because the exit after Ctrl-C would wait for the threads that snapshot_download uses.
    for file in snapshot(dry_run=True):
        hf_hub_download(repository, file.filename)
    return Path(folder)


def _has_weights(folder: Path) -> bool:
    return any(folder.glob("*.safetensors"))
