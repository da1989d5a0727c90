"""The answers that arbiters give, as far as they are the same for every kind."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field, create_model

from ensemble.config import Lower
from ensemble.members.schemas import Schema
from ensemble.merging.outcome import Group, Merged


def _listed(ids: object) -> object:
    return [each.strip() for each in str(ids).split(",") if each.strip()] if isinstance(ids, str | int) else ids


Ids = Annotated[list[str], BeforeValidator(_listed)]
Ruled = Annotated[Literal["confirmed", "minor", "dismissed"], Lower]


class Ruling(Schema):
    needs_ids: ClassVar[bool] = True
    """Whether it is worth nothing unless it rules on a claim."""

    @abstractmethod
    def merged(self) -> Merged: ...


class Judged(Schema):
    ids: Ids
    reason: str = ""  # before the ruling, so that the ruling follows from it
    ruling: Ruled

    def group(self) -> Group:
        return Group(self.ids, self.ruling, self.reason)


class Dropped(Schema):
    ids: Ids
    reason: str = ""

    def group(self) -> Group:
        return Group(self.ids, "dismissed", self.reason)


class Ranking(Schema):
    reason: str = ""
    ranking: Ids

    @staticmethod
    def among(letters: Iterable[str]) -> type["Ranking"]:
        choices = Field(json_schema_extra={"items": {"type": "string", "enum": [*letters]}})
        return create_model("Ranking", __base__=Ranking, ranking=(Ids, choices))
