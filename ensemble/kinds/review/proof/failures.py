"""Tells a test that failed by its own check from one that never got that far. In doubt, it never got that far."""

import re
from pathlib import PurePosixPath

from ensemble.common.processes import Finished

_COULD_NOT_START = (126, 127)
_KILLED = (-9, 137)
_NOT_BUILT = (
    # Python, pytest and unittest
    r"\b(Import|ModuleNotFound|Syntax|Indentation|Tab)Error: \S|: No module named |can't open file",
    r"in <module>\n\s+(import|from \S+ import) |in import_module$|ERROR (collecting|at setup)|^ERROR: setUp",
    # JavaScript and TypeScript
    r"Cannot find (module|package)|ERR_(MODULE_NOT_FOUND|REQUIRE_ESM)|\b(Module\.)?require \(node:internal",
    r"Test suite failed to run|Failed Suites|Transform failed|Exception during run",
    # compilers and linkers
    r"^\S+:\d+(:\d+)?: (fatal )?error\b|\berror (TS|CS|FS)\d+|^error\[E\d+\]|could not compile|undefined reference to",
    r"\[(build|setup) failed\]|^\S+\.go:\d+:\d+: |^e: \S+\.kts?\b|(?i:compil\w+ (failed|error)|CompileError)",
    # other interpreters and loaders
    r"\bLoadError\b|in [`'](Kernel#)?require(_relative)?'|Parse error: |Can't locate \S+ in @INC|: syntax error",
    r"ClassNotFoundException|NoClassDefFoundError|error while loading shared libraries|: command not found$",
)
_OUT_OF_ROOM = r"\bMemoryError\b|(?i:out of memory|cannot allocate memory)|memory allocation of \d+|std::bad_alloc"
_TIMED_OUT = r"TimeoutExpired|Failed: Timeout|(?i:test timed out|exceeded timeout of|timeout of \d+ms exceeded)"
_WRONG_CALL = "(AttributeError|NameError|TypeError|ReferenceError|NoMethodError|FileNotFoundError)"
_RAISED_BY_THE_TEST = (
    r'File "[^"\n]*{test}", line .*\n(    .*\n)*{error}',  # Python
    r"{test}:\d+: ({error}$|in .*\n(    .*\n)*E +{error})",  # pytest
    r"{error}.*\n(\s+stack: .*\n)?[# ]+.*{test}:\d",  # Node and its test runners
    r"^\S*{test}:\d+:in .*\({error}\)",  # Ruby
)
_THROWN_ON_LOADING = r"at (?!.*{test}:)file:\S+\n[# ]+at ModuleJob\.run"


def why_no_failure(done: Finished, output: str, test_file: str) -> str | None:
    """Why this run does not count as the test's own failure, or None if it does."""
    test = re.escape(PurePosixPath(test_file).name) if test_file else r"(<string>|<stdin>|\[eval\])"
    text = "\n".join(line[:300] for line in output.split("\n"))  # keeps the search quick

    def shows(*patterns: str) -> bool:
        filled = (pattern.replace("{test}", test).replace("{error}", _WRONG_CALL) for pattern in patterns)
        return any(re.search(pattern, text, re.MULTILINE) for pattern in filled)

    if done.code == 0 and not done.timed_out:
        return "The test passes on the change."
    if done.timed_out or done.code in (124, *_KILLED) or shows(_OUT_OF_ROOM, _TIMED_OUT):
        return "The test ran out of time or memory, which proves nothing."
    if done.code in _COULD_NOT_START or shows(*_NOT_BUILT, _THROWN_ON_LOADING):
        return "The test failed to start, build or import, which proves nothing."
    if shows(*_RAISED_BY_THE_TEST):
        return "The test broke in its own code, and did not fail by a check."
    return None if output else "The test failed without saying why."
