"""The text of inline comments and of the summary, each within the forge's limit."""

import base64
import re
from collections.abc import Collection, Iterator, Sequence

from ensemble.forges.forge import Comment
from ensemble.reports import markdown, words
from ensemble.reports.remembered import Remembered
from ensemble.reports.text import code_block, code_span, folded, inline, plain
from ensemble.results import Finding, ReviewResult, is_kept

# A marker counts only at the very start of a comment, where no model's text can stand.
SUMMARY_MARKER = "<!-- ensemble:summary -->"
_FINDING_MARKER = "<!-- ensemble:finding "
_SUGGESTION_FENCE = re.compile(r"(```|~~~)[^\S\n]*(?:suggestion[^\S\n]*)+", re.IGNORECASE)
_TITLE_CHARS, _PROSE_CHARS, _LISTED = 300, 3_000, 20


def remembered_in(comments: Sequence[Comment]) -> list[Remembered]:
    found = []
    for comment in comments:
        if comment.body.startswith(_FINDING_MARKER):
            encoded = comment.body.removeprefix(_FINDING_MARKER).partition(" ")[0]
            try:
                found.append(Remembered.model_validate_json(base64.b64decode(encoded)))
            except ValueError:
                continue  # edited by hand
    return found


def inline_comment(finding: Finding, limit: int, *, applicable: bool) -> str:
    """`applicable` says that the comment covers exactly the lines that a suggestion replaces."""
    record = base64.b64encode(Remembered.of(finding).model_dump_json(exclude_defaults=True).encode()).decode()
    short = _shortened(finding)
    suggestion = code_block(finding.suggestion, "suggestion")
    # One click commits a suggestion, so one that had to be altered for display is shown as plain code.
    if not applicable or f"\n{finding.suggestion}\n" not in suggestion:
        suggestion = code_block(finding.suggestion)
    blocks = [
        f"{_FINDING_MARKER}{record} -->",
        f"**{finding.severity}** · {inline(short.title)}",
        markdown.detail(short),
        short.fix and f"**Fix:** {inline(short.fix)}",
        finding.suggestion and suggestion,
        markdown.bullets([markdown.also_at(short), *markdown.cautions(finding)]),
        inline(words.joined([finding.standing.capitalize(), words.credit(finding), short.reason])),
        markdown.bullets(_other_voices(finding)),
    ]
    return _within(blocks, limit)


def summary(result: ReviewResult, limit: int, commented: Collection[int] = ()) -> str:
    """`commented` holds the indexes of the findings that have an inline comment; the others are shown in full."""
    return _within([SUMMARY_MARKER, *_summary(result, commented)], limit)


def _summary(result: ReviewResult, commented: Collection[int]) -> Iterator[str]:
    problems = [problem[:_PROSE_CHARS] for problem in result.problems[:_LISTED]]
    yield markdown.alarm(result.model_copy(update={"problems": problems}))
    yield f"## Ensemble: {words.headline(result)}"
    yield words.tally(result)
    yield inline(words.plan_gap(result))
    yield inline(words.joined([*words.scope(result), words.provenance(result)]))
    kept = [(index, finding) for index, finding in enumerate(result.findings) if is_kept(finding)]
    if lines := [_line(finding, "disputed" if finding.dispute else "") for i, finding in kept if i in commented]:
        yield f"Commented in the diff:\n\n{markdown.bullets(lines)}"
    for finding in (finding for index, finding in kept if index not in commented):
        yield "\n\n".join(filter(None, markdown.finding(_shortened(finding))))
    for reason, files in words.skipped_groups(result.skipped).items():
        more = f" and {len(files) - _LISTED:,} more" if len(files) > _LISTED else ""
        yield f"Not reviewed ({inline(reason)}): {', '.join(map(code_span, files[:_LISTED]))}{more}"
    for title, findings in words.by_standing(result.findings).items():
        if not is_kept(findings[0]):
            lines = [_line(finding, finding.reason) for finding in findings]
            yield folded(title, markdown.bullets(lines))
    yield markdown.bullets(map(inline, result.notes))


def _line(finding: Finding, remark: str) -> str:
    where = code_span(words.place(finding)) if finding.file else ""
    texts = [inline(text[:_TITLE_CHARS]) for text in (finding.title, remark)]
    return "\n  - ".join([words.joined([f"**{finding.severity}**", where, *texts]), *_other_voices(finding)])


def _other_voices(finding: Finding) -> list[str]:
    return [f"{label}: {inline(_cut(text, _PROSE_CHARS))}" for label, text in words.other_voices(finding)]


def _cut(text: str, size: int) -> str:
    # Only the checked suggestion may get GitHub's button, not one that a model wrote into its prose.
    text = _SUGGESTION_FENCE.sub(r"\1 ", plain(text))
    return f"{text[:size]}…" if len(text) > size else text


def _shortened(finding: Finding) -> Finding:
    sizes = {"title": _TITLE_CHARS, "reason": _TITLE_CHARS} | dict.fromkeys(("detail", "fix", "quote"), _PROSE_CHARS)
    cut: dict[str, object] = {name: _cut(getattr(finding, name), size) for name, size in sizes.items()}
    cut["also_said"] = [
        said.model_copy(update={name: _cut(getattr(said, name), sizes[name]) for name in ("title", "detail", "fix")})
        for said in finding.also_said
    ]
    suggestion = finding.suggestion if len(finding.suggestion) <= _PROSE_CHARS else ""
    return finding.model_copy(update={**cut, "suggestion": suggestion, "also_at": finding.also_at[:_LISTED]})


def _within(blocks: Sequence[str], limit: int) -> str:
    """Join the blocks that fit in `limit` bytes. None is cut, since an unclosed code fence would break escaping."""
    notice = "**Some parts did not fit here.** The report that the review printed has them all."
    kept, room = [], limit - len(notice) - 10
    for text in filter(None, blocks):
        size = len(markdown.document([text]).encode()) + 1
        if size <= room:
            kept.append(text)
            room -= size
    return markdown.document([*kept, notice if len(kept) < sum(map(bool, blocks)) else ""])
