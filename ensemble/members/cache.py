"""Validated answers, kept so that none is paid for twice."""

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
    """A tool call that an answer rests on, and a hash of what it showed."""

    tool: str
    arguments: Mapping[str, Any]
    digest: str

    @staticmethod
    def of(tool: str, arguments: Mapping[str, Any], result: str) -> "Lookup":
        return Lookup(tool, arguments, cache_key(result))

    async def still_holds(self, tools: Sequence[Tool]) -> bool:
        tool = next((tool for tool in tools if tool.name == self.tool), None)
        return tool is not None and cache_key(await tool.run(self.arguments)) == self.digest


class Receipt(Usage):
    """What an answer took when it was first given."""

    seconds: float = 0.0


@dataclass(frozen=True)
class Cache:
    store: Store
    scope: str = ""
    """Keeps apart the answers to one question asked in different folders."""
    fresh: bool = False
    """Write only."""

    def holds(self, key: str) -> bool:
        """For certain. An answer that rests on lookups may be out of date, which only its tools can tell."""
        try:
            return not json.loads(self._load(key) or "")["lookups"]
        except (ValueError, KeyError, TypeError):
            return False

    async def get(self, key: str, schema: type[S], tools: Sequence[Tool]) -> tuple[ParsedAnswer[S], Receipt] | None:
        """The answer, if all that its model looked up would still look the same."""
        try:
            entry = json.loads(self._load(key) or "")
            lookups = [Lookup(*lookup) for lookup in entry["lookups"]]
            parsed = ParsedAnswer(schema.model_validate(entry["value"]), entry["text"], repaired=entry["repaired"])
            receipt = Receipt.model_validate(entry["receipt"])
        except (ValueError, KeyError, TypeError):
            return None
        for lookup in lookups:
            if not await lookup.still_holds(tools):
                return None
        return parsed, receipt

    def put(self, key: str, parsed: ParsedAnswer[S], lookups: Sequence[Lookup], receipt: Receipt) -> None:
        """Keeps only a sound answer."""
        if not parsed.sound:
            return
        entry = {
            "value": parsed.value.model_dump(mode="json"),
            "text": parsed.raw or "",
            "repaired": parsed.repaired,
            "lookups": lookups,
            "receipt": receipt.model_dump(),
        }
        self.store.put_answer(cache_key(_FORMAT, self.scope, key), json.dumps(entry))

    def _load(self, key: str) -> str | None:
        return None if self.fresh else self.store.get_answer(cache_key(_FORMAT, self.scope, key))
