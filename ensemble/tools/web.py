"""The web-fetch tool."""

import asyncio
import html
import re
from typing import ClassVar

from pydantic import Field

from ensemble.common.files import decode
from ensemble.repo.secrets.mask import mask
from ensemble.tools.call import PAGE_CHARS, Call
from ensemble.tools.context import RefusalError, ToolContext

_UNSEEN = re.compile(r"<!--.*?(?:-->|\Z)|<(script|style|svg)\b.*?(?:</\1\s*>|\Z)", re.DOTALL | re.IGNORECASE)
_BLOCK = re.compile(r"</?(?:p|div|br|li|tr|h\d|pre|title|dt|dd)\b[^<>]*+>", re.IGNORECASE)
_CELL = re.compile(r"</t[dh]>", re.IGNORECASE)
_TAG = re.compile(r"<[A-Za-z/!][^<>]*+>")


class WebFetch(Call):
    name: ClassVar[str] = "web-fetch"
    hook_name: ClassVar[str] = "WebFetch"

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
    if "html" in content_type:
        text = html.unescape(_TAG.sub("", _CELL.sub("\t", _BLOCK.sub("\n", _UNSEEN.sub("", text)))))
        text = "\n".join(line.rstrip() for line in text.split("\n") if line.strip())
    return mask(text)
