"""The limits on a whole change."""

from ensemble import limits
from ensemble.errors import UsageError

_NARROW = "Pass paths to review it in parts, or list data files under review.ignore."


def refuse_past_limits(size: int, lines: int) -> None:
    if size > limits.DIFF_BYTES:
        raise UsageError(f"The change is larger than the limit of {limits.DIFF_BYTES // limits.MB} MB. {_NARROW}")
    if lines > limits.CHANGED_LINES:
        raise UsageError(f"The change has more than the limit of {limits.CHANGED_LINES:,} changed lines. {_NARROW}")
