"""The plan's windows, as Codex reports them after each request."""

from __future__ import annotations

from guardrun.drivers.common.shapes import Json, count, number, obj
from guardrun.drivers.events import Event, QuotaSeen


def rate_limits(token_count: Json) -> list[Event]:
    limits = obj(token_count.get("rate_limits"))
    if limits.get("limit_id") not in (None, "codex"):  # One model's own allowance.
        return []
    return [
        QuotaSeen(count(window.get("window_minutes")), percent / 100, number(window.get("resets_at")))
        for window in (obj(limits.get("primary")), obj(limits.get("secondary")))
        if (percent := number(window.get("used_percent"))) is not None
    ]
