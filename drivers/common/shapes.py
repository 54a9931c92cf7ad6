"""Reading JSON whose shape nobody promised: a value of the wrong type reads as an empty one."""

from __future__ import annotations

from typing import Any, TypeVar

Json = dict[str, Any]
REMEMBERED = 512
_Value = TypeVar("_Value")


def obj(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def objs(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def number(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return value if 0 <= value < 2**53 else None  # Which rules out NaN and infinity too.


def count(value: object) -> int:
    return int(number(value) or 0)


def prose(content: object) -> str:
    """The text of a message's content, which is a string or a list of parts."""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in objs(content) if isinstance(part.get("text"), str))


def seconds(timestamp: object) -> float | None:
    """Unix time, from a number or an RFC 3339 string."""
    if not isinstance(timestamp, str):
        return number(timestamp)
    from datetime import datetime  # Only recordings need it, and hooks import this module.

    try:
        return datetime.fromisoformat(timestamp).timestamp()
    except (ValueError, OverflowError, OSError):
        return None


def remember(table: dict[str, _Value], key: str, value: _Value) -> None:
    """Add to a table that forgets its oldest entry, because an agent decides how many ids there are."""
    table[key] = value
    if len(table) > REMEMBERED:
        del table[next(iter(table))]
