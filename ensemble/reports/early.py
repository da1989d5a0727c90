"""The rulings that are shown while a member still works."""

from ensemble.common.wording import count
from ensemble.events import Ruled
from ensemble.reports import words
from ensemble.reports.text import one_line
from ensemble.results import is_kept


def ruled_lines(event: Ruled) -> list[str]:
    """A heading, then a line for each open finding."""
    kept = [finding for finding in event.findings if is_kept(finding)]
    counts = f"{count(len(kept), 'open finding')}, {len(event.findings) - len(kept)} set aside"
    lines = [f"{f.standing}, {f.severity}: {words.joined([f.title, words.place(f)])}" for f in kept]
    return [one_line(line) for line in [f"Ruled so far, without {event.waiting_for}: {counts}", *lines]]
