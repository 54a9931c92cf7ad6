"""The plans and notes that an agent keeps in its own home. They are housekeeping, and no part of the task."""

import posixpath

from guardrun.drivers.registry import SPECS
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.commands import FileWrite
from guardrun.supervisor.judge.analysis.paths import Places, covers, is_within

MEMORY = tuple(glob for spec in SPECS.values() for glob in spec.memory)
HOMES = {usual: moved for spec in SPECS.values() for usual, moved in spec.homes.items()}


def is_in_memory(full: str, places: Places) -> bool:
    """Whether a real path is in one of those folders, wherever a link or a variable has moved the agent's home."""
    moved = {usual: places.resolved[usual] for usual in HOMES if usual in places.resolved}
    names = [usual + full[len(real) :] for usual, real in moved.items() if is_within(full, real)]
    return any(covers(glob, name) for name in (places.from_home(full), *names) for glob in MEMORY)


def is_note(write: FileWrite, places: Places) -> bool:
    """Whether it writes one Markdown file in such a folder, by a tool or a redirection, or makes a folder for one."""
    full = places.real(write.path)
    if write.glob or places.inside(full) is not None:
        return False
    if write.program == "mkdir":
        return is_in_memory(full, places)
    return not write.program and full.endswith(".md") and is_in_memory(posixpath.dirname(full), places)


def writes_only_notes(analysis: CallAnalysis, places: Places) -> bool:
    return bool(analysis.writes) and all(is_note(write, places) for write in analysis.writes)
