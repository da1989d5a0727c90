"""Ensemble beside ai-jury, star-chamber and the-llm-council, on simulated models. Exits with 1 on a missed target."""

import sys
from collections.abc import Callable
from functools import cache, partial

from benchmarks import product, trials
from benchmarks.product import ENSEMBLE
from benchmarks.rig.peers import COUNCIL, JURY, PEERS, STAR, Peer
from benchmarks.rig.sandbox import Sandbox
from benchmarks.rig.simulator import FAST, FRONTIER, INSTANT, ONE_SLOW, floor
from benchmarks.table import MISSED, Row, chosen_names, print_table
from benchmarks.trials import Figures

_MOST_RUNS = 5
_ENOUGH_SECONDS = 30
_LARGE = 100
Cells = tuple[str, str, str, str]


def _medians(*contenders: Callable[[], Figures]) -> list[Figures]:
    """They take turns, so that a busy moment of the machine falls on all alike. A long run is not repeated."""
    runs: list[list[Figures]] = [[] for _ in contenders]
    for _ in range(_MOST_RUNS):
        for own, contender in zip(runs, contenders, strict=True):
            if sum(run.seconds for run in own) < _ENOUGH_SECONDS:
                own.append(contender())
    return [sorted(own, key=lambda run: run.seconds)[len(own) // 2] for own in runs]


def _median(contender: Callable[[], Figures]) -> Figures:
    return _medians(contender)[0]


@cache
def _review_by(peer: Peer) -> Figures:
    return _median(lambda: trials.by_peer(peer, FRONTIER))


def _verdict(met: bool) -> str:
    return "met" if met else MISSED


def _near_floor(ours: Figures, target: float, *peers: Peer) -> Cells:
    def ratio(run: Figures) -> float:
        return run.seconds / floor(FRONTIER)

    theirs = ", ".join(f"{peer.name} {ratio(_review_by(peer)):.2f}×" for peer in peers)
    return f"≤ {target}× floor", f"{ratio(ours):.3f}× ({ours.seconds:.2f} s)", theirs, _verdict(ratio(ours) <= target)


def _warm(through: Callable[[Sandbox], tuple[float, str]]) -> Cells:
    ours = _median(lambda: trials.warm(through))
    target, measured, theirs, verdict = _near_floor(ours, 1.28, JURY)
    speed = _review_by(JURY).seconds / ours.seconds
    met = verdict != MISSED and speed >= 2
    return f"{target}, twice ai-jury's speed", f"{measured}; {speed:.2f}× the speed", theirs, _verdict(met)


def _cold() -> Cells:
    return _near_floor(_median(lambda: trials.cold(product.review, FRONTIER)), 1.36, *PEERS)


def _first_ruling() -> Cells:
    seconds = _median(trials.first_ruling).seconds
    ratio = seconds / floor(FRONTIER, ONE_SLOW)
    return "≤ 0.6× floor", f"{ratio:.3f}× ({seconds:.2f} s)", "", _verdict(ratio <= 0.6)


def _plan() -> Cells:
    target, ours, theirs, verdict = _near_floor(_median(lambda: trials.cold(product.plan, FRONTIER)), 1.62, COUNCIL)
    return target, ours, f"{theirs} on a review", verdict


def _vote() -> Cells:
    ours, star = _medians(
        lambda: trials.cold(partial(product.review, strategy="vote"), FAST),
        lambda: trials.by_peer(STAR, FAST, "--no-synthesis"),
    )
    theirs = f"star-chamber `--no-synthesis` {star.seconds:.2f} s"
    return "ahead of star-chamber", f"{ours.seconds:.2f} s", theirs, _verdict(ours.seconds < star.seconds)


def _tokens() -> Cells:
    ours = trials.cold(product.review, FAST).tokens  # at this pace the slowest member is placed in a call of its own
    theirs = {peer: trials.by_peer(peer, INSTANT).tokens for peer in PEERS}
    listed = ", ".join(f"{peer.name} {tokens:,}" for peer, tokens in theirs.items())
    return "≤ half of ai-jury's", f"{ours:,}", listed, _verdict(2 * ours <= theirs[JURY])


def _large() -> Cells:
    def describe(run: Figures) -> str:
        return f"{run.seconds:.1f} s, {run.least_read:.0%} read by each member, {run.megabytes:.0f} MB"

    ours, jury = _medians(
        lambda: trials.cold(product.review, FAST, _LARGE), lambda: trials.by_peer(JURY, FAST, "--chunk", scale=_LARGE)
    )
    speed = jury.seconds / ours.seconds
    return (
        "all read by every member, ≥ 3× ai-jury's speed, under 500 MB",
        f"{describe(ours)}; {speed:.1f}× the speed",
        f"ai-jury `--chunk` {describe(jury)}",
        _verdict(ours.least_read == 1 and speed >= 3 and ours.megabytes < 500),
    )


def _within(seconds: float, ours: Callable[[], Figures], theirs: str = "") -> Cells:
    taken = _median(ours).seconds
    return f"≤ {seconds} s", f"{taken:.2f} s", theirs, _verdict(taken <= seconds)


def _help() -> Cells:
    runs = _medians(*(partial(trials.quick, peer.installed(), "--help", shows="sage") for peer in PEERS))
    theirs = ", ".join(f"{peer.name} {run.seconds:.2f} s" for peer, run in zip(PEERS, runs, strict=True))
    return _within(0.3, lambda: trials.quick(ENSEMBLE, "--help", shows="review"), theirs)


def _listing(what: str) -> Cells:
    return _within(0.3, lambda: trials.quick(ENSEMBLE, what, "list", shows="Reviewer", after_a_run=what == "runs"))


ROWS: dict[str, Row] = {
    "api": ("Judged review, frontier pace, warm API", partial(_warm, trials.through_api)),
    "mcp": ("The same, warm MCP server", partial(_warm, trials.through_mcp)),
    "cold": ("The same, cold command", _cold),
    "first": ("First ruled finding, cold, slowest member three times slower than the next", _first_ruling),
    "vote": ("`vote`, cold, fast pace", _vote),
    "plan": ("Plan by `synthesis`, cold, frontier pace", _plan),
    "tokens": ("Tokens of a judged review", _tokens),
    "large": ("20,000-line change, cold, fast pace", _large),
    "help": ("`--help`", _help),
    "agents": ("`agents list`", partial(_listing, "agents")),
    "runs": ("`runs list`", partial(_listing, "runs")),
    "cached": ("A review wholly from the cache", partial(_within, 1, trials.cached)),
}


def main() -> None:
    names = chosen_names(__doc__, ROWS)
    product.compile_byte_code()
    trials.cold(product.review, INSTANT)  # fills the file cache
    sys.exit(not print_table(["Case", "Target", "Ensemble", "Peers", "Result"], ROWS, names))


if __name__ == "__main__":
    main()
