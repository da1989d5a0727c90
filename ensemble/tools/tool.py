"""What a model can be given to call."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Mapping[str, Any]
    """A JSON schema."""
    run: Callable[[Mapping[str, Any]], Awaitable[str]]
    """Returns bounded text with secrets masked. Bad arguments and denials are answers too, not exceptions."""
    repeatable: bool = True
    """Running it again changes nothing and shows whether a cached answer still holds."""
    timed: bool = True
    """False where it has deadlines of its own, so that the member's clock stops while it runs."""
    written: Collection[str] = ()
    """The files that this member has written so far."""
