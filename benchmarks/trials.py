"""Single timed runs against the simulator, ours and the peers'. Each checks its result."""

import asyncio
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from mcp import Client, StdioServerParameters, stdio_client

from benchmarks import product
from benchmarks.product import ENSEMBLE
from benchmarks.rig import fixture
from benchmarks.rig.instances import instance_reply
from benchmarks.rig.messages import Responder
from benchmarks.rig.peers import Peer
from benchmarks.rig.sandbox import Sandbox, Timing, require, sandbox
from benchmarks.rig.simulator import FRONTIER, INSTANT, MODELS, ONE_SLOW, Call, Speeds, simulate

_JUDGED_CALLS = len(MODELS) + 1
"""Where all members answer at once. A slower member adds one."""


@dataclass(frozen=True)
class Figures:
    seconds: float
    megabytes: float = 0
    tokens: int = 0
    least_read: float = 0

    @staticmethod
    def of(timing: Timing, box: Sandbox, calls: list[Call]) -> "Figures":
        tokens = sum(call.prompt_tokens + call.reply.tokens for call in calls)
        return Figures(timing.seconds, timing.megabytes, tokens, product.least_read(box.change, calls))


def cold(job: Callable[[Sandbox], Timing], pace: float, scale: int = 1) -> Figures:
    with _stage(pace, scale) as (box, calls):
        return Figures.of(job(box), box, calls)


def warm(second_review: Callable[[Sandbox], tuple[float, str]]) -> Figures:
    with _stage(FRONTIER, warm_up_calls=_JUDGED_CALLS) as (box, calls):
        seconds, report = second_review(box)
        product.check_review(report)
        require(len(calls) - 2 * _JUDGED_CALLS in (0, 1), f"two judged reviews made {len(calls)} calls")
        return Figures(seconds)


def first_ruling() -> Figures:
    """From the start of a new process to the first finding that is shown as ruled."""
    with _stage(FRONTIER, speeds=ONE_SLOW) as (box, _):
        start = time.monotonic()
        printed = box.run(sys.executable, "-P", Path(__file__).with_name("first_ruling.py"), *product.MEMBERS).stdout
        shown_at, report = printed.split(" ", 1)
        product.check_review(report)
        return Figures(float(shown_at) - start)


def through_api(box: Sandbox) -> tuple[float, str]:
    printed = box.run(sys.executable, "-P", Path(__file__).with_name("warm_api.py"), *product.MEMBERS).stdout
    seconds, report = printed.split(" ", 1)
    return float(seconds), report


def through_mcp(box: Sandbox) -> tuple[float, str]:
    """Timed at the client. The tool answers in Markdown, so the JSON comes from the store."""
    arguments = ["mcp", *product.SEATS, "--fresh"]
    server = StdioServerParameters(command=str(ENSEMBLE), args=arguments, env=box.env, cwd=box.change.repo)

    async def review_twice() -> tuple[float, str]:
        async with Client(stdio_client(server, sys.stderr)) as client:
            await client.call_tool("review", {"base": "main"})
            start = time.monotonic()
            answer = await client.call_tool("review", {"base": "main"})
            return time.monotonic() - start, answer.model_dump_json()

    seconds, answer = asyncio.run(review_twice())
    product.check_issues(answer)
    return seconds, box.run(ENSEMBLE, "runs", "show", "--format", "json").stdout


def cached() -> Figures:
    with _stage(INSTANT) as (box, calls):
        product.review(box)
        calls.clear()
        seconds = product.review(box).seconds
        require(not calls, f"the same review made {len(calls)} calls again")
        return Figures(seconds)


def quick(*command: str | Path, shows: str, after_a_run: bool = False) -> Figures:
    with _stage(INSTANT) as (box, _):
        if after_a_run:
            product.review(box)
        timing = box.run(*command)
        require(shows in timing.stdout, f"its output lacks '{shows}'")
        return Figures(timing.seconds)


def by_peer(peer: Peer, pace: float, *flags: str, scale: int = 1) -> Figures:
    with _stage(pace, scale, peer.reply) as (box, calls):
        timing = box.run(peer.installed(), *peer.set_up(box), *flags)
        product.check_issues(peer.merged(timing.stdout))
        return Figures.of(timing, box, calls)


@contextmanager
def _stage(
    pace: float, scale: int = 1, responder: Responder = instance_reply, warm_up_calls: int = 0, speeds: Speeds = MODELS
) -> Iterator[tuple[Sandbox, list[Call]]]:
    with (
        TemporaryDirectory() as folder,
        simulate(pace, responder, warm_up_calls, speeds) as (url, calls),
        sandbox(url, fixture.build(Path(folder), scale)) as box,
    ):
        yield box, calls
