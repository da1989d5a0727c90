"""An agent file that a model drafts from a sentence."""

import re

from ensemble.agents.frontmatter import Frontmatter, read_frontmatter
from ensemble.common.templates import Prompts
from ensemble.errors import UsageError
from ensemble.tools.grants import ACTING, READ_ONLY

# A model's words are untrusted: it may not add hooks or choose models.
_DRAFTED = ("name", "description", "tools", "output")


def draft_request(wish: str, prompts: Prompts) -> str:
    return prompts.render("draft-agent", wish=wish, tools=(*READ_ONLY, *ACTING))


def read_draft(answer: str) -> Frontmatter:
    """The file in a model's answer, without any words or code fence around it."""
    start = re.search(r"^---[ \t]*\n(?=\w+:)", answer, re.MULTILINE)
    before, text = (answer[: start.start()], answer[start.start() :]) if start else ("", "")
    if fence := re.search(r"^(`{3,})\w*\s*\Z", before, re.MULTILINE):
        text = text.rpartition(f"\n{fence[1]}")[0] or text
    front = read_frontmatter(text, "The draft")
    if not front or not front.body:
        raise UsageError("The model did not answer with an agent file. Try a stronger one with -m, or use --prompt.")
    return Frontmatter({key: front.fields[key] for key in _DRAFTED if key in front.fields}, front.body)
