"""What is said on a run's control socket: one request, and then its replies, each a line of JSON.

    {"do": "steer", "via": "guard steer", "text": "..."}    queued, and later delivered
    {"do": "stop", "via": "guard stop"}                     stopping

A reply has a `state`. Any request may be `refused`, with a `detail`.
"""

from __future__ import annotations

from guardrun.reports.endings import UsageError
from guardrun.reports.plain import printable

STEER, STOP = "steer", "stop"
QUEUED, DELIVERED, STOPPING, REFUSED = "queued", "delivered", "stopping", "refused"
LONGEST_TEXT = 4000  # Bytes. Some agents cut a hook's answer short at about 10,000.


def checked_text(text: str) -> str:
    """The text as it is sent: nothing in it is for a terminal to obey. Raises UsageError."""
    text = printable(text).strip()
    if not text:
        raise UsageError("The text is empty. Say what the agent should know.")
    if (size := len(text.encode())) > LONGEST_TEXT:
        raise UsageError(
            f"The text has {size:,} bytes, and the limit is {LONGEST_TEXT:,}. Put it in a file, and name the file."
        )
    return text
