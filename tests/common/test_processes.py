import asyncio
import os
import sys
import time

import psutil
import pytest

from ensemble.common.processes import run_process

SPAWN = """
import pathlib, subprocess, sys, time
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"], {options})
print("started", flush=True)
pathlib.Path("draft").write_text(str(child.pid))
pathlib.Path("draft").rename("pid")
time.sleep({seconds})
"""


def python(code, cwd, stdin=b"", timeout=30, max_output=1000):
    argv = [sys.executable, "-c", code]
    return run_process(argv, cwd=cwd, env=os.environ, stdin=stdin, timeout=timeout, max_output=max_output)


def grandchild_is_gone(folder):
    for _ in range(500):  # a killed process takes a moment to end
        try:
            if psutil.Process(int((folder / "pid").read_text())).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.01)
    return False


async def test_input_output_and_exit_code(tmp_path):
    code = "import sys; print(len(sys.stdin.read()), end=''); sys.stderr.write('oh'); sys.exit(3)"
    done = await python(code, tmp_path, stdin=b"x" * 3_000_000)
    assert (done.code, done.stdout, done.stderr, done.timed_out, done.cut) == (3, b"3000000", b"oh", False, False)


async def test_a_child_may_ignore_its_input(tmp_path):
    assert (await python("pass", tmp_path, stdin=b"x" * 3_000_000)).code == 0


async def test_long_output_keeps_both_ends(tmp_path):
    done = await python("print('first' + 'x' * 5_000_000 + 'last', end='')", tmp_path)
    assert done.cut and len(done.stdout) == 1000
    assert done.stdout.startswith(b"first") and done.stdout.endswith(b"last")


async def test_the_cut_splits_no_character(tmp_path):
    done = await python("import sys; sys.stdout.buffer.write(b'\\xe4\\xb8\\x96\\n' * 999)", tmp_path, max_output=21)
    assert set(done.stdout.decode()) == {"世", "\n"}


async def test_a_timeout_ends_descendants_and_keeps_the_output(tmp_path):
    done = await python(SPAWN.format(options="start_new_session=True, env={}", seconds=60), tmp_path, timeout=2)
    assert done.timed_out and done.code != 0 and b"started" in done.stdout
    assert grandchild_is_gone(tmp_path)


@pytest.mark.parametrize("options", ["start_new_session=True", "env={}"])
async def test_an_orphan_that_holds_the_pipes_is_ended(tmp_path, options):
    done = await python(SPAWN.format(options=options, seconds=0), tmp_path)
    assert (done.code, done.timed_out) == (0, False)
    assert grandchild_is_gone(tmp_path)


async def test_cancellation_ends_descendants(tmp_path):
    task = asyncio.create_task(python(SPAWN.format(options="", seconds=60), tmp_path))
    while not (tmp_path / "pid").exists():
        await asyncio.sleep(0.02)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert grandchild_is_gone(tmp_path)


async def test_a_missing_program_raises(tmp_path):
    with pytest.raises(FileNotFoundError):
        await run_process(["no-such-program"], cwd=tmp_path, env={}, stdin=b"", timeout=1, max_output=1)
