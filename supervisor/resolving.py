"""Finding out where a call's paths really lead, which the judge cannot do for itself."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import islice

from guardrun.drivers.events import PathsResolved
from guardrun.reports.redaction.redactor import Redactor
from guardrun.supervisor.config.homes import config_home, state_home
from guardrun.supervisor.config.repositories import repository_root
from guardrun.supervisor.judge.access.notes import HOMES
from guardrun.supervisor.judge.access.rules.deleting import deletions
from guardrun.supervisor.judge.analysis.bash import has_wildcard
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.paths import HOME, REPOSITORY, SETTINGS, STATE, TEMPORARY, is_within
from guardrun.supervisor.judge.analysis.temporaries import IN_TEMPORARY, IN_TMPDIR

# For all of a call's globs together. A hook that runs out of time lets the call through.
_MAX_NAMES = _MAX_STEPS = 10_000
_MAX_MATCHES = 2000
_MAX_LINKS = 50


def resolved(
    analysis: CallAnalysis, folder: str, redactor: Redactor | None = None, writable: Sequence[str] = ()
) -> PathsResolved:
    """Where a call's paths lead from `folder`, which is not redacted. With a `redactor`, call and answer are."""
    # A password such as `postgres` may also be a folder's name.
    restore, redact = (redactor.restore, redactor.redact) if redactor else (str, str)
    spelled = {path: _in_environment(restore(path)) for path in (HOME, *analysis.paths_to_resolve)}
    if len(spelled) > 1:
        spelled[TEMPORARY] = os.environ.get("TMPDIR") or "/tmp"
        spelled[SETTINGS] = os.path.join(config_home(os.environ), "config.toml")
        spelled[STATE] = os.path.join(state_home(os.environ), "state.db")
        if repository := repository_root(os.path.dirname(folder)):
            spelled[REPOSITORY] = repository
    if deleted := [loss.path for loss in deletions(analysis)]:
        spelled |= {
            path: _in_environment(restore(path))
            for path in (*deleted, *(os.path.dirname(each) or "." for each in deleted))
        }
        spelled[TEMPORARY] = os.environ.get("TMPDIR") or "/tmp"
    if len(spelled) > 1:  # Not those in the workspace, where the agent could make one a link to anywhere.
        spelled |= {path: path for path in writable if path.startswith(("/", "~"))}
    if any(write.path.startswith(("/", "~")) and not is_within(write.path, folder) for write in analysis.writes):
        spelled |= {usual: _agents_home(usual, moved) for usual, moved in HOMES.items()}
    if globs := [restore(write.path) for write in analysis.writes if write.glob]:
        spelled |= {redact(path): path for path in _matches_through_links(globs, folder)}
    found = {}
    for name, path in spelled.items():
        with contextlib.suppress(ValueError, OSError):  # Nothing could be written to such a path either.
            found[name] = redact(os.path.realpath(os.path.join(folder, os.path.expanduser(path))))
    return PathsResolved(found)


def _agents_home(usual: str, moved: str) -> str:
    variable, _, rest = moved.removeprefix("$").partition("/")
    return os.path.join(os.environ[variable], rest) if os.environ.get(variable) else usual


def _in_environment(path: str) -> str:
    """With the temporary folder in place of its stand-in."""
    folder = os.environ.get("TMPDIR", "")
    return path.replace(IN_TMPDIR, folder or "/", 1).replace(IN_TEMPORARY, folder or "/tmp", 1)


def _matches_through_links(globs: Sequence[str], folder: str) -> list[str]:
    """The matches of some globs that are not where they seem."""
    root = os.path.realpath(folder)
    matches = {path: os.path.join(root, path) for path in glob_matches(globs, root)}
    return [path for path, full in matches.items() if os.path.realpath(full) != os.path.normpath(full)][:_MAX_LINKS]


def glob_matches(globs: Sequence[str], root: str) -> list[str]:
    """Those that are found with bounded work. `glob` has no bound, and links can make a small tree endless."""
    pending = [("/" if glob.startswith("/") else "", glob.split("/")) for glob in reversed(globs)]
    found: list[str] = []
    names_left = _MAX_NAMES
    for _ in range(_MAX_STEPS):
        if not pending or len(found) == _MAX_MATCHES:
            break
        path, parts = pending.pop()
        if not parts:
            if os.path.lexists(os.path.join(root, path)):
                found.append(path)
        elif has_wildcard(parts[0]):
            names = _names_in(os.path.join(root, path), names_left)
            names_left -= len(names)
            pattern, *rest = parts
            pending += [(os.path.join(path, name), rest) for name in names if _shell_matches(name, pattern)]
        else:
            pending.append((os.path.join(path, parts[0]), parts[1:]))
    return found


def _names_in(folder: str, at_most: int) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return [entry.name for entry in islice(entries, at_most)]
    except (OSError, ValueError):
        return []


def _shell_matches(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern) and (pattern.startswith(".") or not name.startswith("."))
