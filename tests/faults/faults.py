"""Every way in which a provider or a model fails, and the words by which a report must name it."""

from tests.support import replies
from tests.support.replies import ToolCall, rate_limit, status

INVENTED = {"ids": ["Z9"], "sources": ["Z9"], "ruling": "dismissed", "reason": "No.", "severity": "low"}

FAULTS = {
    "400": (status(400), "rejected the request"),
    "401": (status(401), "refused the key"),
    "402": (status(402), "credit is spent"),
    "403": (status(403), "refused the key"),
    "404": (status(404), "was not found"),
    "429": (rate_limit(0), "Rate limited"),
    "429 for an hour": (rate_limit(3600), "Rate limited"),
    "quota": (replies.QUOTA, "credit is spent"),
    "500": (status(500), "server failed"),
    "503": (status(503), "overloaded"),
    "dropped": (replies.DROP, "connection"),
    "html": (replies.HTML, "web page"),
    "empty": (replies.EMPTY, "empty|no answer"),
    "refusal": (replies.REFUSAL, "refused"),
    "cut off": (replies.cut_off(), "cut off"),
    "tool loop": (ToolCall("list"), "turn limit|malformed|empty"),
    "overflow": (replies.OVERFLOW, "context window"),
    "prose": ("It looks fine to me.", "malformed twice|not clearly clean"),
    "wrapped error": ({"findings": [], "groups": [], "error": "Too long to read"}, "Too long to read"),
    "wrong ids": (
        {"groups": [INVENTED], "ranking": ["Z"], "answer": "So.", "sources": ["Z9"]},
        "malformed twice|not clearly clean",
    ),
    "hang": (replies.HANG, "Timed out"),
    "drip": (replies.DRIP, "Timed out"),
}
SLOW = ("hang", "drip")
FINE_AS_TEXT = ("prose", "wrapped error", "wrong ids")
"""Where a member is asked for plain text, these are answers."""
