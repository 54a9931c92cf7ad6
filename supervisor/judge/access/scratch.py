"""Scratch files: those in a temporary folder that are no part of the user's work, home or guard's state."""

import posixpath
import re
from collections.abc import Sequence

from guardrun.supervisor.judge.access.notes import is_note
from guardrun.supervisor.judge.analysis.bash import UNKNOWN_PATH
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.commands import AnalysedCommand, FileWrite
from guardrun.supervisor.judge.analysis.paths import HOME, REPOSITORY, RUN, SETTINGS, STATE, Places, is_within
from guardrun.supervisor.judge.analysis.temporaries import MADE

_GUARDS_OWN = "guard-run-"  # Each live run keeps its socket and the agent's settings in such a folder.
_MAX_COMMANDS = 100  # Each write is compared with each command.
_RECURSIVE = r"-[a-zA-Z]*[rR].*|--r.*"
_PLAIN_COPY = r"-[afinprvLR]+|--(recursive|force|archive)?"


def is_temporary(full: str, places: Places) -> bool:
    """Whether a real path lies below a temporary folder, and neither holds nor is within anything that matters."""
    roots = places.temporary_folders
    parts = full.lower().split("/")
    if full in roots or ".git" in parts or any(part.startswith(_GUARDS_OWN) for part in parts):
        return False
    overlaps = any(_within(full, folder) or _within(folder, full) for folder in _spoken_for(places))
    # What lies beside a workspace in `/tmp/job` belongs to that job, unless it has a temporary folder of its own there.
    beside = posixpath.dirname(places.workspace)
    if beside not in ("", "/") and _within(full, beside):
        roots = {root for root in roots if _within(root, beside)}
    return not overlaps and any(is_within(full, root) for root in roots)


def is_scratch(write: FileWrite, commands: Sequence[AnalysedCommand], places: Places) -> bool:
    """Whether a write, by a tool or by one of these commands, touches only scratch files that it names.

    The agent's own plans and notes count as such.
    """
    is_named = _is_named_directly(write.path, places)
    if not (is_named or write.path.startswith("~/")) or write.program == "ln" or len(commands) > _MAX_COMMANDS:
        return False
    is_own = write.path.startswith(MADE)
    if not is_own and (write.glob or any(_is_wholesale(each) for each in commands if write in each.writes)):
        return False
    if rests_on_unsure_cd(write, commands) or any(_may_be_relinked(write, each, places) for each in commands):
        return False
    if is_note(write, places):
        return True
    if not is_named:
        return False
    maker = next((each for each in commands if write in each.writes), None)
    if maker is not None and write.program == "cp":
        return _copies_to_scratch(write, maker, places)
    touched = {places.real(write.path), places.entry(write.path)}
    return all(is_temporary(full, places) for full in touched)


def rests_on_unsure_cd(write: FileWrite, commands: Sequence[AnalysedCommand]) -> bool:
    """After `cd /tmp/absent; rm a`, it is the workspace that loses a file."""
    return any(each.command.may_be_elsewhere and is_within(write.spelled, each.command.folder) for each in commands)


def writes_only_scratch(analysis: CallAnalysis, places: Places) -> bool:
    return bool(analysis.writes) and all(is_scratch(write, analysis.commands, places) for write in analysis.writes)


def _is_named_directly(path: str, places: Places) -> bool:
    """`../a`, or a link in the workspace, is a way out of the workspace, wherever it happens to end."""
    return path.startswith("/") and ".." not in path.split("/") and places.inside(path) is None


def _spoken_for(places: Places) -> list[str]:
    known = places.resolved
    guards = [posixpath.dirname(known[name]) for name in (STATE, SETTINGS) if name in known]
    folders = [places.workspace, *guards, *(known.get(name, "") for name in (HOME, REPOSITORY, RUN))]
    return [folder for folder in folders if folder not in ("", "/")]


def _within(path: str, folder: str) -> bool:
    return is_within(path.lower(), folder.lower())  # The usual file system of macOS ignores case.


def _is_wholesale(command: AnalysedCommand) -> bool:
    return command.program in ("rm", "chmod") and any(re.fullmatch(_RECURSIVE, word) for word in command.argv[1:])


def _may_be_relinked(write: FileWrite, other: AnalysedCommand, places: Places) -> bool:
    """Paths are resolved before the call runs, and a copy or a move within it may put a link on the way."""
    if other.program not in ("cp", "mv", "ln") or write in other.writes or not other.operands:
        return False
    if other.program == "cp" and not any(word.startswith("-") for word in other.argv):  # It follows links.
        return False
    path, into = places.written(write.path), places.written(other.path_of(other.operands[-1]))
    return _within(path, into) and not (path == into and write.program in ("mkdir", "rm"))


def _copies_to_scratch(write: FileWrite, command: AnalysedCommand, places: Places) -> bool:
    if not all(re.fullmatch(_PLAIN_COPY, word) for word in command.argv if word.startswith("-")):
        return False
    into = places.real(write.path)
    if is_temporary(into, places):
        return all(is_temporary(places.real(path), places) for path in command.copies if path in places.resolved)
    # `cp a /tmp` writes `/tmp/a`.
    is_folder = into in places.temporary_folders and not command.command.globs
    return is_folder and all(
        path != UNKNOWN_PATH and is_temporary(places.real(path), places) for path in command.copies
    )
