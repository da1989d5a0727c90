"""Whether a run is complete, degraded or incomplete, told from its data alone."""

from collections.abc import Iterator, Sequence
from typing import Any

from ensemble.merging.kind import Kind
from ensemble.results import Problem, Result

_TOO_SMALL = "This ran on a model that is too small to trust: it shows the machinery and nothing more."


def with_status(result: Result, kind: Kind[Any], known: Sequence[Problem] = ()) -> Result:
    """The result with its problems: those that its data show, and the `known` ones."""
    result = result.with_problems([*_missing_answers(result), *kind.problems(result), *_failures(result), *known])
    if any(report.tiny for report in [*result.members, *result.mergers]):
        return result.with_problems([Problem(_TOO_SMALL, fatal=kind.is_gate and result.exit_code == 0)])
    return result


def _missing_answers(result: Result) -> Iterator[Problem]:
    seats = len(result.members)
    fewest = min((len(each.answered) for each in result.parts), default=seats)
    if fewest < seats:
        thin = sum(len(each.answered) == fewest for each in result.parts)
        where = f" {thin} of {len(result.parts)} slices" if len(result.parts) > 1 else ""
        count = f"Only {fewest} of {seats} models answered{where}" if fewest else f"No model answered{where}"
        fatal = fewest < result.quorum
        yield Problem(f"{count}; the quorum is {result.quorum}." if fatal else f"{count}.", fatal)


def _failures(result: Result) -> Iterator[Problem]:
    no_patch_left = not any(member.patch for member in result.members)
    for report in result.members:
        if report.error:
            yield Problem(f"{report.name} failed: {report.error}")
        if report.patch_problem:
            yield Problem(f"{report.name}: {report.patch_problem}", no_patch_left)
    for report in result.mergers:
        if report.error:
            yield Problem(f"{report.name} failed in the merge (--arbiter sets who merges): {report.error}")
