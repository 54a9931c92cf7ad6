"""Finding out where a call's paths really lead, which the judge cannot do for itself."""

from __future__ import annotations

import contextlib
import os

from guardrun.drivers.events import ToolCall
from guardrun.supervisor.judge.modes.writes import paths_to_resolve
from guardrun.supervisor.judge.places import HOME, TEMPORARY


def resolved_paths(call: ToolCall, folder: str) -> dict[str, str]:
    found = {TEMPORARY: os.path.realpath(os.environ.get("TMPDIR") or "/tmp")}
    for path in (HOME, *paths_to_resolve(call)):
        with contextlib.suppress(ValueError, OSError):  # Nothing could be written to such a path either.
            found[path] = os.path.realpath(os.path.join(folder, os.path.expanduser(path)))
    return found
