"""The web-fetch tool."""

import asyncio

from pydantic import Field

from ensemble.common.files import decode
from ensemble.repo.secrets.mask import mask
from ensemble.tools.context import PAGE_CHARS, RefusalError, ToolArguments, ToolContext

# Markup for these would only hide a secret from masking, or waste room.
_PLAIN_TAGS = ["b", "strong", "i", "em", "code", "img"]


class WebFetch(ToolArguments):
    url: str = Field(max_length=2_000)
    offset: int = Field(0, ge=0)

    async def run(self, context: ToolContext) -> str:
        from ensemble.tools.download import download  # httpx is slow to import

        if mask(self.url) != self.url:
            raise RefusalError("secret_in_url")
        page = await download(self.url, context.grant)
        text = await asyncio.to_thread(_readable, page.body, page.content_type)
        end = self.offset + PAGE_CHARS
        return context.say("page", text=text[self.offset : end], offset=end if end < len(text) else 0, cut=page.cut)


def _readable(body: bytes, content_type: str) -> str:
    text = decode(body)
    if "\0" in text:
        raise RefusalError("not_text", path=content_type)
    return mask(_as_markdown(text) if "html" in content_type else text)


def _as_markdown(html: str) -> str:
    from bs4 import BeautifulSoup  # both are slow to import
    from markdownify import MarkdownConverter

    page = BeautifulSoup(html, "html.parser")
    for tag in page("svg"):
        tag.extract()
    for tag in page("ol"):
        tag.name = "ul"  # numbering a long list takes quadratic time
    converter = MarkdownConverter(
        strip=_PLAIN_TAGS, heading_style="atx", escape_asterisks=False, escape_underscores=False
    )
    try:
        return converter.convert_soup(page)
    except RecursionError:  # hundreds of tags that are never closed
        return page.get_text("\n")
