"""What a dry run gives back."""

from ensemble.results.common import KindName, Record, Usage
from ensemble.results.review import Skipped


class PreviewSlice(Record):
    files: list[str]
    tokens: int
    prompt: str


class Preview(Record):
    """What a run would send and cost."""

    agent: str
    kind: KindName
    strategy: str
    models: list[str]
    notes: list[str] = []
    skipped: list[Skipped] = []
    estimate: Usage
    system: str = ""
    slices: list[PreviewSlice] = []
    emphases: list[str] = []
    """For each model, the words that end its prompts."""
    runs: list["Preview"] = []
    """Each agent's own, for a group or chain."""
