"""Gives each seat something of its own to go deepest on, since seats with one prompt mostly find the same bugs."""

from ensemble.common.templates import Prompts

_EMPHASES = ("lost", "program", "inputs")


def emphases(prompts: Prompts, seats: int) -> list[str]:
    """The words for each seat. A small panel shares out all the emphases, and a large one starts over."""
    shares = (_EMPHASES[position % len(_EMPHASES) :: seats] for position in range(seats))
    return [prompts.render("review/emphasis", emphases=share) for share in shares]
