"""What a model can be given to call."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

StopCheck = Callable[[str, bool], Awaitable[str]]
"""Gets a model's answer, and whether it was sent back before. Returns why it must go on, or "" if it may stop."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Mapping[str, Any]
    """A JSON schema."""
    run: Callable[[Mapping[str, Any]], Awaitable[str]]
    """Returns bounded text with secrets masked. Bad arguments and denials are answers too, not exceptions."""
    repeatable: bool = True
    """Whether it is safe to run again, which is how a cached answer is checked."""
    timed: bool = True
    """Whether its time counts against the member's timeout. A tool with its own deadline sets False."""
    written: Collection[str] = ()
    """The files that this member has written so far."""
