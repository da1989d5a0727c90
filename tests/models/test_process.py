"""What litellm does to a process unasked, seen from a fresh one."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

from tests.models.asking import Asker
from tests.support.replies import Reply, status
from tests.support.server import Handler


def python(code, folder):
    path = {"PYTHONPATH": str(Path(__file__).parents[2])}
    command = [sys.executable, "-W", "error::ResourceWarning", "-c", code]
    return subprocess.run(command, cwd=folder, env=os.environ | path, capture_output=True, text=True, timeout=120)


def test_choosing_models_and_an_unused_gateway_do_not_import_litellm(server, tmp_path):
    code = """
import sys
from ensemble.config import Settings
from ensemble.models import catalogue, gateway, panels
from ensemble.common.templates import Prompts

gateway.Gateway(Prompts(), None)
panels.choose_panel(Settings()), catalogue.find_model("opus4.7", Settings())
print([name for name in ("litellm", "openai", "httpx") if name in sys.modules])
"""
    assert python(code, tmp_path).stdout == "[]\n"


def test_successive_loops_work_in_silence_and_load_no_env_file(server, tmp_path):
    (tmp_path / ".env").write_text("FROM_THE_PROJECT=1\n")
    server.respond = lambda request: status(401) if request.model == "beta" else "Fine."
    code = """
import asyncio, gc, logging, os
from tests.models.asking import WIRES, Asker

async def main():
    ask = Asker()
    *answers, error = await asyncio.gather(*map(ask, [*WIRES.values(), "openai/beta"]), return_exceptions=True)
    assert [answer.text for answer in answers] == ["Fine."] * 5 and error.cause == "auth"

logging.basicConfig(level=logging.INFO, filename="log")
for _ in range(3):
    asyncio.run(main())
    gc.collect()
assert "FROM_THE_PROJECT" not in os.environ
"""
    done = python(code, tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert "Unclosed" not in (tmp_path / "log").read_text()


async def test_runs_on_one_loop_share_a_connection(server, monkeypatch):
    connections = []
    setup = Handler.setup
    monkeypatch.setattr(Handler, "setup", lambda handler: connections.append(setup(handler)))
    for _ in range(3):
        await Asker()("openai/alpha")
    assert (len(server.requests), len(connections)) == (3, 1)


async def test_a_run_that_ends_in_another_thread_does_not_break_this_one(server):
    server.respond = lambda request: Reply("Fine.", delay=0.5 if request.model == "slow" else 0)
    ask = Asker()
    slow = asyncio.create_task(ask("openai/slow"))
    await asyncio.to_thread(asyncio.run, Asker()("openai/alpha"))
    assert ((await slow).text, ask.notes) == ("Fine.", [])
