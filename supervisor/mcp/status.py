"""How `guard mcp` learns of its session. The judge hears of a call before the server does, and leaves a note."""

from __future__ import annotations

import contextlib
import json
import os
import time
from pathlib import Path

from guardrun.drivers.common.shapes import Json, obj
from guardrun.reports.folders import make_private_folder, write_atomically
from guardrun.supervisor.judge.digests import digest

VERSION = 1
_FRESH_SECONDS = 600  # The user may take a while to allow the call.


def leave(state: Path, workspace: str, status: Json) -> None:
    with contextlib.suppress(OSError):
        make_private_folder((path := _path(state, workspace)).parent)
        write_atomically(path, json.dumps({"version": VERSION, "status": status}).encode())


def find(state: Path, folder: Path) -> Json | None:
    """The latest note for this folder or one above it."""
    notes = []
    for place in (folder, *folder.parents):
        with contextlib.suppress(OSError, ValueError):
            path = _path(state, str(place))
            if (age := time.time() - path.stat().st_mtime) < _FRESH_SECONDS:
                notes.append((age, obj(json.loads(path.read_bytes()))))
    note = min(notes, key=lambda pair: pair[0])[1] if notes else {}
    return obj(note.get("status")) if note.get("version") == VERSION else None


def folder_in(state: Path) -> Path:
    return state / "mcp"


def _path(state: Path, workspace: str) -> Path:
    return folder_in(state) / f"{digest(os.path.realpath(workspace)):x}.json"
