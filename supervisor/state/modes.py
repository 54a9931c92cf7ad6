"""The mode that the user has chosen with `guard mode`, for the hooked sessions under a folder."""

import json
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import sqlite3

_PREFIX = "mode:"


class Choice(NamedTuple):
    mode: str
    locked: bool
    at: float  # Choosing the same mode again takes a session back to it.


def choose(db: "sqlite3.Connection", folder: str, choice: Choice | None) -> None:
    if choice is None:
        db.execute("DELETE FROM meta WHERE name = ?", (_PREFIX + folder,))
    else:
        db.execute("REPLACE INTO meta VALUES (?, ?)", (_PREFIX + folder, json.dumps(choice)))


def chosen(db: "sqlite3.Connection", workspace: str) -> Choice | None:
    """The choice for the nearest folder at or above this one."""
    for name, value in db.execute(
        "SELECT name, value FROM meta WHERE name GLOB ? ORDER BY name DESC", (f"{_PREFIX}*",)
    ):
        if f"{workspace}/".startswith(name.removeprefix(_PREFIX).rstrip("/") + "/"):
            return Choice(*json.loads(value))
    return None
