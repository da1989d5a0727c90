"""A scripted panel that also writes tests, and a mark for tests that need the sandbox."""

import shutil

import pytest

from tests.support.panel import SEATS, confirm_by_title, finding, run_json, script

needs_sandbox = pytest.mark.skipif(
    not (shutil.which("bwrap") or shutil.which("sandbox-exec")), reason="bubblewrap is not installed"
)
TEST = "from cart import total\n\nassert total([1, 2]) == 3, f'the total is {total([1, 2])}'\n"


def reproduction(content=TEST, path="check.py", **fields):
    return {"path": path, "content": content, "command": f"python3 {path}", **fields}


def is_proof(request):
    return "command" in (request.schema or {}).get("properties", {})


def script_proofs(server, answer, findings=None, arbiter=confirm_by_title):
    def member(request):
        if not is_proof(request):
            return {"findings": findings or [finding()]}
        return answer(request) if callable(answer) else answer

    script(server, member, arbiter)


def prove(*options):
    return run_json("review", "--prove", *SEATS, *options)
