"""What `--writable` opens. guard's own files and the agents' hook settings open only to a flag that names them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from guardrun.drivers.registry import SPECS
from guardrun.supervisor.judge.analysis.paths import SETTINGS, STATE, Places, is_within

HOOK_FILES = (".guard.toml", *(path for spec in SPECS.values() for path in spec.hook_settings))
_GUARD_FOLDERS = ("~/.config/guard", "~/.local/state/guard")
_LENT_TO_THE_AGENT = r"~/\.local/state/guard/(checkouts/[^/]+/tree/|guard-run-[^/]+/tmp(/|$))"
_MACHINE_SETTINGS = tuple(path for spec in SPECS.values() for path in spec.machine_settings)


def lifts(full: str, writable: Sequence[str], places: Places) -> bool:
    """Whether the user has opened a path, which is absolute and has its links followed."""
    opened = [path for path in map(places.real, writable) if is_within(full, path)]
    if opened and (guarded := guarded_part(full, places)):
        return any(is_within(places.from_home(path), guarded) for path in opened)
    return bool(opened)


def guarded_part(full: str, places: Places) -> str:
    """The file or folder of guard's, or of an agent's hooks, that a path is or lies in. Empty if there is none."""
    named = places.from_home(full)
    machine = (*_MACHINE_SETTINGS, *(f"/private{path}" for path in _MACHINE_SETTINGS))
    holders = (path for path in machine if is_within(named, path))
    return guard_file_at(named, places) or next(holders, named if named.endswith(HOOK_FILES) else "")


def guard_file_at(named: str, places: Places) -> str:
    """The settings or state of guard's that a path is or lies in, if any. Both have the home folder as `~`."""
    if re.match(_LENT_TO_THE_AGENT, named):
        return ""
    moved = (places.from_home(places.resolved.get(name, "")) for name in (SETTINGS, STATE))
    return next((own for own in (*_GUARD_FOLDERS, *moved) if is_within(named, own)), "")
