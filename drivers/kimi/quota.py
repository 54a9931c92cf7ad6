"""The two shapes in which Kimi's usage endpoint answers."""

from __future__ import annotations

from guardrun.drivers.common.shapes import Json, number, obj, objs, seconds, text
from guardrun.drivers.events import FIVE_HOURS, MONTH, WEEK, QuotaSeen

_MINUTES = {"MINUTE": 1, "HOUR": 60, "DAY": 1440}
_RESET_KEYS = ("reset_time", "resetTime", "reset_at", "resetAt")


def usage_in(reply: Json) -> list[QuotaSeen]:
    ratios = obj(reply.get("usages"))
    windows = [(FIVE_HOURS, obj(ratios.get("limit_5h"))), (WEEK, obj(ratios.get("limit_7d")))]
    windows.append((WEEK, obj(reply.get("usage"))))
    for entry in objs(reply.get("limits")):
        span = obj(entry.get("window")) or entry
        unit = next((minutes for name, minutes in _MINUTES.items() if name in text(span.get("timeUnit"))), 0)
        windows.append((int((_figure(span.get("duration")) or 0) * unit), obj(entry.get("detail")) or entry))
    return [seen for minutes, window in windows if (seen := _window(minutes, window))] + _month(ratios)


def _month(ratios: Json) -> list[QuotaSeen]:
    """The membership and its coding share each have a monthly limit, and the fuller one is met first."""
    both = (_window(MONTH, obj(ratios.get(name))) for name in ("limit_month_total", "limit_month_code"))
    return sorted(filter(None, both), key=lambda seen: seen.used)[-1:]


def _window(minutes: int, window: Json) -> QuotaSeen | None:
    share, limit, used, left = (_figure(window.get(key)) for key in ("used_ratio", "limit", "used", "remaining"))
    if limit and (used is not None or left is not None):
        share = (max(limit - (left or 0), 0) if used is None else used) / limit
    resets_at = next(filter(None, (seconds(window.get(key)) for key in _RESET_KEYS)), None)
    return None if share is None else QuotaSeen(minutes, share, resets_at, int(limit or 0) or None)


def _figure(value: object) -> float | None:
    try:
        return number(float(value) if isinstance(value, str) else value)
    except ValueError:
        return None
