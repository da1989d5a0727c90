"""Renders templates that may be hostile.

Jinja2's sandbox limits what a template can reach, but not its time or memory: one expression can fill all of it. So
an override runs in a process of its own, which is watched and can be killed. This module is also that process.
"""

import faulthandler
import hashlib
import inspect
import pickle
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, MappingView
from contextlib import suppress
from functools import partial
from subprocess import DEVNULL, PIPE
from typing import IO, Any

import psutil
from jinja2 import FunctionLoader, StrictUndefined
from jinja2.runtime import Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment

from ensemble import limits

Load = Callable[[str], str | None]
"""A template's text by its name."""
_WATCH_SECONDS = 0.005
_ORPHAN_SECONDS = 120


def fenced(text: str, label: str) -> str:
    """Wrap untrusted text in tags that it cannot close: they carry a hash of the text itself."""
    tag = f"{label}-{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:8]}"
    return f"<{tag}>\n{text.rstrip()}\n</{tag}>"


def one_line(text: str) -> str:
    """Put text on one line, so that it cannot pose as further items of a list."""
    return " ".join(text.split())


class Sandbox(ImmutableSandboxedEnvironment):
    def __init__(self, load: Load) -> None:
        super().__init__(loader=FunctionLoader(load), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
        self.filters.update(fenced=fenced, one_line=one_line)

    def is_safe_callable(self, obj: object) -> bool:
        """Allow only macros and methods of plain data. Jinja2 would also allow those of a path, which read files."""
        if isinstance(obj, Macro) or any(obj is own for own in self.globals.values()):
            return True
        return callable(obj) and type(getattr(inspect.unwrap(obj), "__self__", None)) in (str, list, tuple, dict)


class Worker:
    """A `Sandbox` in another process, started at the first render and kept for the next."""

    def __init__(self, load: Load) -> None:
        self._load, self._lock = load, threading.Lock()
        self._process: psutil.Popen | None = None

    def render(self, name: str, values: Mapping[str, object]) -> str:
        """Render a template. Raises RuntimeError if it fails or exceeds a limit."""
        with self._lock:
            process = self._process = self._process or self._start()
            done, passed = threading.Event(), list[str]()
            threading.Thread(target=_watch, args=(process, done, passed), daemon=True).start()
            try:
                _send(process.stdin, (name, values))
                while (reply := pickle.load(process.stdout))[0] == "load":
                    _send(process.stdin, self._load(reply[1]))
            except BaseException as error:
                self._process = None
                _stop(process)
                if passed:
                    raise RuntimeError(passed[0]) from error
                raise
            finally:
                done.set()
        if reply[0] == "error":
            raise RuntimeError(reply[1])
        return str(reply[1])

    def _start(self) -> psutil.Popen:
        # -P, or the repository under review could supply the modules.
        process = psutil.Popen([sys.executable, "-P", "-m", __name__], stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
        weakref.finalize(self, _stop, process)
        return process


def _watch(process: psutil.Popen, done: threading.Event, passed: list[str]) -> None:
    """Kill the process if it exceeds the memory or CPU time limit. On Windows the interpreter is its child."""

    def used() -> tuple[float, int]:
        family = [process, *(process.children() if psutil.WINDOWS else [])]
        return sum(sum(each.cpu_times()[:2]) for each in family), sum(each.memory_info().rss for each in family)

    with suppress(psutil.Error):
        before, _ = used()
        while not (passed or done.wait(_WATCH_SECONDS)):
            seconds, memory = used()
            if seconds - before > limits.PROMPT_SECONDS:
                passed.append(f"it takes longer than the limit of {limits.PROMPT_SECONDS} s")
            if memory > limits.PROMPT_MEMORY_BYTES:
                passed.append(f"it takes more memory than the limit of {limits.PROMPT_MEMORY_BYTES // limits.MB} MB")
        if passed:
            process.kill()


def _stop(process: psutil.Popen) -> None:
    with suppress(psutil.Error, OSError), process:
        process.kill()


class _DataPickler(pickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        """Make values picklable: iterators become lists, and functions, which templates may not call, are dropped."""
        if isinstance(obj, MappingView | Iterator):
            return list, (list(obj),)  # type: ignore[arg-type]
        local = inspect.isfunction(obj) and "<" in obj.__qualname__
        return (str, ()) if local or inspect.ismethod(obj) or isinstance(obj, partial) else NotImplemented


def _send(stream: IO[bytes], message: object) -> None:
    _DataPickler(stream).dump(message)
    stream.flush()


def _serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    def load(name: str) -> Any:
        _send(replies, ("load", str(name)))
        return pickle.load(requests)

    sandbox = Sandbox(load)
    while True:  # until the pipe closes
        name, values = pickle.load(requests)
        faulthandler.dump_traceback_later(_ORPHAN_SECONDS, exit=True)  # if the watcher is killed meanwhile
        try:
            text = str(sandbox.get_template(name).render(values))
            if len(text) > limits.PROMPT_CHARS:
                raise ValueError(f"it is longer than the limit of {limits.PROMPT_CHARS:,} characters")
            _send(replies, ("text", text))
        except Exception as error:  # a template is a program, and may raise anything
            _send(replies, ("error", str(error)[:500] or type(error).__name__))
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    _serve(sys.stdin.buffer, sys.stdout.buffer)
