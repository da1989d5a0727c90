"""The cache of validated answers, so that none is paid for twice."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ensemble.members.schemas import ParsedAnswer, S
from ensemble.results import Usage
from ensemble.store.store import Store
from ensemble.tools.tool import Tool

_FORMAT = 2
"""Entries of format 1 do not tell a clean answer from a doubtful one, so none is reused."""


def cache_key(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


class Lookup(NamedTuple):
    """A tool call that the model made for an answer, and a hash of its result."""

    tool: str
    arguments: Mapping[str, Any]
    digest: str

    async def still_holds(self, tools: Sequence[Tool]) -> bool:
        tool = next((tool for tool in tools if tool.name == self.tool), None)
        return tool is not None and cache_key(await tool.run(self.arguments)) == self.digest


class Receipt(Usage):
    """The tokens, cost and time that an answer took when it was first given."""

    seconds: float = 0.0


@dataclass(frozen=True)
class Cache:
    store: Store
    scope: str = ""
    """Keeps apart the answers to one question asked in different folders."""
    fresh: bool = False
    """Answers are stored, but none is reused."""

    def holds(self, key: str) -> bool:
        """Whether an answer is sure to be reused. One with lookups is not, as their results may have changed."""
        try:
            return not self._load(key)["lookups"]
        except (ValueError, KeyError, TypeError):
            return False

    async def get(self, key: str, schema: type[S], tools: Sequence[Tool]) -> tuple[ParsedAnswer[S], Receipt] | None:
        """Returns the stored answer, if each of its lookups still gives the same result."""
        try:
            entry = self._load(key)
            lookups = [Lookup(*lookup) for lookup in entry["lookups"]]
            parsed = ParsedAnswer(schema.model_validate(entry["value"]), entry["text"], repaired=entry["repaired"])
            parsed.losses = entry.get("losses", [])
            parsed.beside = entry.get("beside", [])
            receipt = Receipt.model_validate(entry["receipt"])
        except (ValueError, KeyError, TypeError):
            return None
        for lookup in lookups:
            if not await lookup.still_holds(tools):
                return None
        return parsed, receipt

    def put(self, key: str, parsed: ParsedAnswer[S], lookups: Sequence[Lookup], receipt: Receipt) -> None:
        entry = {
            "value": parsed.value.model_dump(mode="json"),
            "text": parsed.raw or "",
            "repaired": parsed.repaired,
            "losses": parsed.losses,
            "beside": parsed.beside,
            "lookups": lookups,
            "receipt": receipt.model_dump(),
        }
        self.put_text(key, json.dumps(entry))

    def get_text(self, key: str) -> str:
        """Empty if there is no entry."""
        return "" if self.fresh else self.store.get_answer(cache_key(_FORMAT, self.scope, key)) or ""

    def put_text(self, key: str, text: str) -> None:
        self.store.put_answer(cache_key(_FORMAT, self.scope, key), text)

    def _load(self, key: str) -> Any:
        """Raises ValueError if there is no entry to read."""
        return json.loads(self.get_text(key))
