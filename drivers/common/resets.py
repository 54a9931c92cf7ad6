"""When a spent quota returns, where an agent's error gives that only in words."""

from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta, tzinfo

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_LEAD = r"(?i)\b(?:try again|retry|resets?|regain access)"
_AFTER = rf"{_LEAD} (?:in|after) ((?:\d{{1,6}}(?:\.\d+)? ?(?:ms|[dhms])[a-z]*[, ]*(?:and )?)+)"
_ON = rf"{_LEAD} on (\d{{4}}-\d\d-\d\d) at (\d\d:\d\d) UTC"
_AT = (
    rf"{_LEAD} (?:at )?(?:(?P<month>[a-z]{{3}}) (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?:(?P<year>\d{{4}}) |at )?)?"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d))? ?(?P<half>[ap]m)(?: \((?P<zone>[\w/+-]+)\))?"
)
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}


def reset_time(message: str, now: float) -> float | None:
    """When a provider's message says that its limit resets.

    Unix time. A time of day with no zone is local, since the agent runs on this machine.
    """
    try:
        if found := re.search(_AFTER, message):
            spans = re.findall(r"([\d.]+) ?(ms|[dhms])", found[1].lower())
            return now + sum(float(amount) * _SECONDS[unit] for amount, unit in spans)
        if found := re.search(_ON, message):
            return datetime.fromisoformat(f"{found[1]} {found[2]}").replace(tzinfo=UTC).timestamp()
        found = re.search(_AT, message)
        return _next(found, now) if found else None
    except (ValueError, LookupError, OSError):  # No such date or zone.
        return None


def _next(found: re.Match[str], now: float) -> float:
    from zoneinfo import ZoneInfo  # Slow to import, and few runs end this way.

    zone: tzinfo | None = ZoneInfo(found["zone"]) if found["zone"] else None
    hour = int(found["hour"]) % 12 + (12 if found["half"].lower() == "pm" else 0)
    when = datetime.fromtimestamp(now, zone).replace(hour=hour, minute=int(found["minute"] or 0), second=0)
    when = when.replace(microsecond=0)
    if found["month"]:
        month = _MONTHS.index(found["month"].lower()) + 1
        coming_year = when.year + 1 if month < when.month else when.year
        when = when.replace(int(found["year"] or coming_year), month, int(found["day"]))
    elif when.timestamp() < now - 60:  # The seconds were left out.
        when += timedelta(days=1)
    return when.timestamp()
