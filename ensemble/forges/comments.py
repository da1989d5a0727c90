"""The text of inline comments and of the summary, each within the forge's limit."""

import re
from collections.abc import Collection, Iterator, Sequence

from ensemble.common.wording import first_few
from ensemble.forges.records import FindingRecord
from ensemble.reports import markdown, words
from ensemble.reports.text import code_block, code_span, folded, inline, language_of, plain
from ensemble.results import Finding, ReviewResult, is_kept

_NUMBER = re.compile(r"\A(?:\*\*Finding \d+\*\* · )?")
_SUGGESTION_FENCE = re.compile(r"(```|~~~)[^\S\n]*(?:suggestion[^\S\n]*)+", re.IGNORECASE)
_TITLE_CHARS, _PROSE_CHARS, _LISTED = 300, 3_000, 20


def inline_comment(finding: Finding, result: ReviewResult, limit: int, suggestion_label: str) -> str:
    """Give a label only if the comment covers exactly the lines that a suggestion replaces."""
    short = _shortened(finding)
    suggestion = code_block(finding.suggestion)
    # One click commits a suggestion, so one that had to be altered for display is shown as plain code.
    if suggestion_label and f"\n{finding.suggestion}\n" in suggestion:
        suggestion = suggestion.replace("\n", f"{suggestion_label}\n", 1)
    elif finding.suggestion:
        suggestion = code_block(finding.suggestion, language_of(finding.file))
    blocks = [
        FindingRecord.made_for(finding).marker,
        words.joined([_label(finding, words.marks(finding, result)), inline(short.title)]),
        f"This line breaks {code_span(words.place(finding))}." if finding.caused_by else "",
        markdown.detail(short),
        short.fix and f"**Fix:** {inline(short.fix)}",
        finding.suggestion and suggestion,
        markdown.bullets([markdown.also_at(short), *markdown.cautions(finding)]),
        inline(words.joined([finding.standing.capitalize(), words.credit(finding), short.reason])),
        markdown.bullets(_other_voices(finding)),
        *_proof(finding),
        f"_Not a problem? With write access, reply_ `/dismiss {finding.number} REASON`",
    ]
    return _within(blocks, limit - _PROSE_CHARS)  # room to say later why it is closed


def recorded(body: str, record: FindingRecord) -> str:
    """An inline comment with another record, and with that record's number."""
    text = _NUMBER.sub(f"{_number(record)} · ", body.partition("-->")[2].lstrip())
    return f"{record.marker}\n\n" + re.sub(r"`/dismiss \d+ REASON`\s*\Z", f"`/dismiss {record.number} REASON`\n", text)


def closed(body: str, record: FindingRecord, outcome: str) -> str:
    marker = record.model_copy(update={"closed": True}).marker
    return f"{marker}\n\n> {inline(outcome[: _PROSE_CHARS // 2])}{body.partition('-->')[2]}"


def summary(result: ReviewResult, limit: int, commented: Collection[int] = (), marker: str = "") -> str:
    """`commented` holds the numbers of the findings that have an inline comment; the others are shown in full."""
    return _within([marker, *_summary(result, commented, dismissable=bool(marker))], limit)


def _summary(result: ReviewResult, commented: Collection[int], *, dismissable: bool) -> Iterator[str]:
    problems = [problem[:_PROSE_CHARS] for problem in result.problems[:_LISTED]]
    yield markdown.alarm(result.model_copy(update={"problems": problems}))
    yield f"## Ensemble: {words.headline(result)}"
    yield words.tally(result)
    yield inline(words.plan_gap(result))
    yield from map(inline, [words.joined(words.scope(result)), words.provenance(result)])
    kept = list(filter(is_kept, result.findings))
    if lines := [_line(each, words.marks(each, result)) for each in kept if each.number in commented]:
        yield f"Commented in the diff:\n\n{markdown.bullets(lines)}"
    if result.fixed:
        yield f"{words.FIXED}:\n\n{markdown.bullets(_line(finding, []) for finding in result.fixed)}"
    for finding in (finding for finding in kept if finding.number not in commented):
        yield "\n\n".join(filter(None, markdown.finding(_shortened(finding), words.marks(finding, result))))
    for reason, files in words.skipped_groups(result.skipped).items():
        yield f"Not reviewed ({inline(reason)}): {first_few([code_span(file) for file in files], _LISTED)}"
    for title, findings in words.by_standing(result.findings).items():
        if not is_kept(findings[0]):
            lines = [_line(finding, words.marks(finding, result), finding.reason) for finding in findings]
            yield folded(title, markdown.bullets(lines))
    if result.notes:
        yield f"Notes:\n\n{markdown.bullets(map(inline, result.notes))}"
    if kept and dismissable:
        yield "_With write access, you can dismiss a finding for the next review: comment_ `/dismiss NUMBER REASON`"


def _number(finding: Finding | FindingRecord) -> str:
    return f"**Finding {finding.number}**"  # every forge would link "#2" to an issue


def _label(finding: Finding, marks: Sequence[str]) -> str:
    return words.joined([_number(finding), f"**{finding.severity}**", *map(markdown.mark, marks)])


def _line(finding: Finding, marks: Sequence[str], remark: str = "") -> str:
    where = code_span(words.place(finding)) if finding.file else ""
    texts = [inline(text[:_TITLE_CHARS]) for text in (finding.title, remark)]
    return "\n  - ".join([words.joined([_label(finding, marks), where, *texts]), *_other_voices(finding)])


def _proof(finding: Finding) -> list[str]:
    outcome, *evidence = list(markdown.proof(finding)) or [""]
    return [outcome, folded("The test and its output", "\n\n".join(evidence)) if evidence else ""]


def _other_voices(finding: Finding) -> list[str]:
    return [f"{label}: {inline(_cut(text, _PROSE_CHARS))}" for label, text in words.other_voices(finding)]


def _cut(text: str, size: int) -> str:
    # Only the checked suggestion may get the forge's button, not one that a model wrote into its prose.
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
