"""The record of what rules and modes found, in runs, hooked sessions and panes. What goes in is redacted already."""

from __future__ import annotations

from collections.abc import Iterable
from os import PathLike

from guardrun.drivers.common.shapes import Json
from guardrun.supervisor.state import logs


def record(state: PathLike[str] | str, source: str, session: str, workspace: str, entries: Iterable[Json]) -> None:
    """Add entries to the audit log. Best effort: a record that cannot be written changes no decision."""
    for entry in entries:
        logs.append(state, logs.AUDIT, {"source": source, "session": session, "workspace": workspace, **entry})
