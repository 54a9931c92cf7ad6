"""The outcome that an agent declares in the last line of its answer."""

import re
from typing import NamedTuple

DONE, PARTIAL, BLOCKED = "done", "partial", "blocked"

_ALSO_PARTIAL = r"partially(?: done| complete)?|not done|incomplete|unfinished|failed"
_MARKUP = r"[\s*_`~#>\[\]\"']*"
# Compiled on first use: only a closing message needs it.
_STATUS = (
    rf"(?i)GUARD\\?[-_ \u2010-\u2013]STATUS{_MARKUP}[:\uff1a]{_MARKUP}"
    rf"(?P<declared>{DONE}|{BLOCKED}|{PARTIAL}|{_ALSO_PARTIAL})(?![^\W_])(?P<reason>.*)"
)
_LINE_MARKUP = r"[\W_]*"
_BEFORE_REASON = r"^[*_`~\]\"']*[\s:,.\u2013\u2014\uff1a-]*(?:[*_]+(?:\s|$))?"
_FENCE = r"\s*(?:```+|~~~+)\w*\s*"
_LONGEST_REASON = 1000
_AFTERWORD = 40  # Lines.


class Declaration(NamedTuple):
    declared: str | None = None
    reason: str = ""
    answer: str = ""  # The message without the line.


def outcome_in(message: str) -> Declaration:
    outcome = _in_last_line(message)
    if outcome.declared:
        return outcome
    # A model may add a word after the line. To miss `blocked` there would make a failed run green.
    lines = message.rstrip().split("\n")
    for place in reversed(range(max(len(lines) - _AFTERWORD, 0), len(lines))):
        is_quoted = lines[place].lstrip().startswith(">") or "\n".join(lines[:place]).count("```") % 2
        alone = _in_last_line(lines[place])
        if alone.declared and not alone.answer and not is_quoted:
            return alone._replace(answer="\n".join(lines[:place] + lines[place + 1 :]))
    return outcome


def _in_last_line(message: str) -> Declaration:
    lines = message.rstrip().split("\n")
    is_fenced = len(lines) > 1 and re.fullmatch(_FENCE, lines[-1]) is not None
    *above, last = lines[:-1] if is_fenced else lines
    found = re.search(_STATUS, last)
    if found is None:
        return Declaration(answer=message)
    before = last[: found.start()]
    if re.fullmatch(_LINE_MARKUP, before) and not before.rstrip().endswith(("}", "]")):
        before = ""
    elif not re.search(r"[.!?\u3002}\]]\s+[*_`]*$", before[-20:]):  # Inside a sentence, it is only mentioned.
        return Declaration(answer=message)
    kept = [*above, before.rstrip(" *_`")] if before else above
    if is_fenced:
        kept = kept[:-1] if kept and re.fullmatch(_FENCE, kept[-1]) else [*kept, lines[-1]]
    reason = re.sub(_BEFORE_REASON, "", found["reason"]).rstrip(" \t\r*_~")
    declared = found["declared"].lower()
    opened = last[: found.start()].rstrip(" *_")[-1:]
    reason = reason.removesuffix({"`": "`", "[": "]"}.get(opened, ""))
    answer = re.sub(r"\n\n(?:---|\*\*\*)$", "", "\n".join(kept).rstrip())
    return Declaration(declared if declared in (DONE, BLOCKED) else PARTIAL, reason[:_LONGEST_REASON], answer)
