"""The wording of a finding's proof, for every format."""

from pathlib import PurePosixPath
from typing import NamedTuple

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
    shown = [
        Exhibit("Command", proof.command, "sh"),
        Exhibit("Failing output", proof.output),
        Exhibit(f"Test, {proof.test_file}", proof.test, _language(proof.test_file)),
        Exhibit("It passes with", proof.patch, "diff"),
    ]
    return [each for each in shown if each.text and proof.reproduced]


def as_text(proof: Proof) -> str:
    return "\n\n".join([outcome(proof), *(f"{each.label}:\n{each.text.rstrip()}" for each in exhibits(proof))])


def _language(path: str) -> str:
    extension = PurePosixPath(path).suffix[1:]
    return extension if extension.isalnum() else ""
