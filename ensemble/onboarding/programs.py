"""Offers the coding agents that are installed as a panel."""

from ensemble.models.programs import installed

_GEMINI = "cli/gemini"


def offer(seated: list[str]) -> str | None:
    """Names the programs on PATH that have no seat yet, and how to seat them. None of them is run."""
    found = installed()
    if set(found) <= {name.partition(":")[0] for name in seated}:
        return None
    said = f"Found on PATH: {', '.join(name.removeprefix('cli/') for name in found)}."
    if panel := [name for name in found if name != _GEMINI]:
        said += f" To make your subscriptions the panel: `ensemble init --force -m {' -m '.join(panel)}`."
    if _GEMINI in found:
        said += f" -m {_GEMINI} needs a company's licence, as Gemini CLI no longer serves personal accounts."
    return said
