"""The HTML report: one file that loads nothing."""

import base64
import hashlib
import re
from functools import cache, partial
from textwrap import dedent

from jinja2 import BaseLoader, ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from ensemble.common.wording import count, duration, money
from ensemble.reports import diffs, graph, proofs, spending, text, words
from ensemble.results import SEVERITIES, STANDINGS, Claim, Finding, Result, ReviewResult, Source, TextResult

# Alignment would come out as style attributes, which the page's policy refuses.
_ALIGNMENT = re.compile(r' style="text-align:\w+"')
# Text from users and models has its quotes escaped, so only our own attributes match.
_ANCHOR = re.compile(r' (?:id="|href="#|aria-labelledby="|marker-end="url\(#)')


def report(result: Result, frame: str = "page.html") -> str:
    claims = [claim for answer in result.answers for claim in answer.claims]
    own_words = {source: claim for claim in claims for source in claim.sources}
    helpers = {
        "annotate": diffs.annotate,
        "folds": diffs.folds,
        "fold_label": diffs.fold_label,
        "layout": graph.layout,
        "marks_in": _marks_in,
        "search_text": partial(_search_text, own_words=own_words),
        "SEVERITIES": SEVERITIES,
        "STANDINGS": STANDINGS,
    }
    page = environment().get_template("text.html" if isinstance(result, TextResult) else f"{result.kind}.html")
    return page.render(helpers, result=result, own_words=own_words, frame=frame, section=_section)


def _marks_in(result: ReviewResult) -> list[str]:
    return sorted({mark for finding in result.findings for mark in words.marks(finding, result)})


def _search_text(finding: Finding, own_words: dict[Source, Claim]) -> str:
    """What the search box looks in, besides the badges. Labels and "high confidence" would match every finding."""
    said = [finding, *(own_words[source] for source in finding.sources if source in own_words)]
    pieces = [words.numbered(finding), words.place(finding), finding.quote, finding.fix, finding.reason]
    pieces += [*finding.members, *finding.flags]
    pieces += [*map(words.place, finding.also_at), *(f"{each.title} {each.detail}" for each in said)]
    return text.one_line(" ".join(dict.fromkeys(pieces))).lower()


def _section(run: Result, number: int) -> Markup:
    """One agent's report as a section of its group's page, with a prefix that keeps its anchors unique."""
    return Markup(_ANCHOR.sub(rf"\g<0>run{number}-", report(run, "section.html")))


def environment(*loaders: BaseLoader) -> Environment:
    """The Jinja environment of all our pages. `loaders` add templates that extend "page.html"."""
    jinja = Environment(
        loader=ChoiceLoader([*loaders, PackageLoader("ensemble.reports")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda value: text.plain(value) if type(value) is str else value,
    )
    jinja.globals.update(words=words, proofs=proofs, spending=spending, count=count, duration=duration, money=money)
    jinja.filters.update(prose=_prose, inline=_inline, digest=_digest, dedent=dedent)
    return jinja


@cache
def _markdown() -> MarkdownIt:
    return MarkdownIt("commonmark", {"html": False}).enable("table").disable(["link", "image", "autolink", "reference"])


def _prose(markdown: str, headings: bool = False) -> Markup:
    return Markup(text.defused(_ALIGNMENT.sub("", _markdown().render(text.block(markdown, headings=headings)))))


def _inline(markdown: str) -> Markup:
    return Markup(text.defused(_markdown().renderInline(text.inline(markdown))))


def _digest(source: str) -> Markup:
    """The hash by which the content security policy allows an inline style sheet or script."""
    return Markup(f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'")
