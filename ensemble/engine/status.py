"""Whether a run is complete, degraded or incomplete, told from its data alone."""

from ensemble.results import PlanResult, Result, ReviewResult, Skipped, TextResult


def appraise(result: Result) -> None:
    merge_problems, result.problems = result.problems, []
    _count_members(result)
    if isinstance(result, ReviewResult):
        _count_files(result)
    elif _nothing_left(result):
        result.degrade("The merge kept nothing of the answers. Merge again with another strategy.", "incomplete")
    for report in result.members:
        if report.error:
            result.degrade(f"{report.name} failed: {report.error}")
        if report.patch_problem:
            some_left = any(member.patch for member in result.members)
            result.degrade(f"{report.name}: {report.patch_problem}", "degraded" if some_left else "incomplete")
    for report in result.mergers:
        if report.error:
            result.degrade(f"{report.name} failed in the merge (--arbiter sets who merges): {report.error}")
    for problem in merge_problems:
        result.degrade(problem)
    if any(report.tiny for report in [*result.members, *result.mergers]):
        warning = "This ran on a model that is too small to trust: it shows the machinery and nothing more."
        result.degrade(warning, "incomplete" if result.kind == "review" and result.exit_code == 0 else "degraded")


def _count_members(result: Result) -> None:
    seats = len(result.members)
    fewest = min((len(part.answered) for part in result.parts), default=seats)
    if fewest == seats:
        return
    thin = sum(len(part.answered) == fewest for part in result.parts)
    where = f" {thin} of {len(result.parts)} slices" if len(result.parts) > 1 else ""
    count = f"Only {fewest} of {seats} models answered{where}" if fewest else f"No model answered{where}"
    if fewest < result.quorum:
        result.degrade(f"{count}; the quorum is {result.quorum}.", "incomplete")
    else:
        result.degrade(f"{count}.")


def _nothing_left(result: PlanResult | TextResult) -> bool:
    if isinstance(result, TextResult):
        return bool(result.claims) and not result.text
    return bool(result.steps) and all(step.standing in ("minor", "dismissed") for step in result.steps)


def _count_files(result: ReviewResult) -> None:
    named = {skipped.file for skipped in result.skipped}
    for part in result.parts:
        if len(part.answered) < result.quorum:
            reason = f"read by {len(part.answered)} of {len(result.members)} models, below the quorum"
            result.skipped += [
                Skipped(file=file, reason=reason, by_rule=False) for file in part.files if file not in named
            ]
            named.update(part.files)
    if unread := [skipped.file for skipped in result.skipped if not skipped.by_rule]:
        more = f" and {len(unread) - 5} more" if len(unread) > 5 else ""
        result.degrade(f"Not fully reviewed: {', '.join(unread[:5])}{more}.", "incomplete")
    elif result.change and not result.parts and not result.needs_no_review:
        result.degrade("Every file of the change was skipped, so nothing was reviewed.", "incomplete")
