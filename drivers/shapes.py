"""Reading JSON whose shape nobody promised: a value of the wrong type reads as an empty one."""

from __future__ import annotations

import math
from typing import Any

Json = dict[str, Any]


def obj(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def objs(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def number(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return value if 0 <= value < 2**53 and math.isfinite(value) else None


def count(value: object) -> int:
    return int(number(value) or 0)


def prose(content: object) -> str:
    """The text of a message's content, which is a string or a list of parts."""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in objs(content) if isinstance(part.get("text"), str))
