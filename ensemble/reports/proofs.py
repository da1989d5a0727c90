"""The wording of a finding's proof, for every format."""

from typing import NamedTuple

from ensemble.reports.text import language_of
from ensemble.results import Proof


class Exhibit(NamedTuple):
    """Text that is shown as it is."""

    label: str
    text: str
    language: str = ""


def outcome(proof: Proof) -> str:
    return f"Reproduced. {proof.reason}" if proof.reproduced else f"Not reproduced. {proof.reason}"


def exhibits(proof: Proof) -> list[Exhibit]:
    """The evidence. An attempt that proved nothing has none, and only JSON shows it."""
    if not proof.reproduced:
        return []
    shown = [
        Exhibit("Command", proof.command, "sh"),
        Exhibit("Failing output", proof.output),
        Exhibit(f"Test, {proof.test_file}", proof.test, language_of(proof.test_file)),
        Exhibit("It passes with", proof.patch, "diff"),
    ]
    return [each for each in shown if each.text]


def as_text(proof: Proof) -> str:
    return "\n\n".join([outcome(proof), *(f"{each.label}:\n{each.text.rstrip()}" for each in exhibits(proof))])
