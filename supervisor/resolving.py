"""Finding out where a call's paths really lead, which the judge cannot do for itself."""

from __future__ import annotations

import contextlib
import os
from itertools import islice

from guardrun.drivers.events import PathsResolved
from guardrun.reports.redaction.redactor import Redactor
from guardrun.supervisor.config.homes import config_home, state_home
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.paths import HOME, SETTINGS, STATE, TEMPORARY

_MAX_MATCHES = 2000  # Of a glob, that are looked at.
_MAX_LINKS = 50


def resolved(analysis: CallAnalysis, folder: str, redactor: Redactor | None = None) -> PathsResolved:
    """Where a call's paths lead from `folder`, which is not redacted. With a `redactor`, call and answer are."""
    # A password such as `postgres` may also be a folder's name.
    restore, redact = (redactor.restore, redactor.redact) if redactor else (str, str)
    spelled = {path: restore(path) for path in (HOME, *analysis.paths_to_resolve)}
    if len(spelled) > 1:
        spelled[TEMPORARY] = os.environ.get("TMPDIR") or "/tmp"
        spelled[SETTINGS] = os.path.join(config_home(os.environ), "config.toml")
        spelled[STATE] = os.path.join(state_home(os.environ), "state.db")
    for write in analysis.writes:
        if write.glob:
            spelled |= {redact(path): path for path in _matches_through_links(restore(write.path), folder)}
    found = {}
    for name, path in spelled.items():
        with contextlib.suppress(ValueError, OSError):  # Nothing could be written to such a path either.
            found[name] = redact(os.path.realpath(os.path.join(folder, os.path.expanduser(path))))
    return PathsResolved(found)


def _matches_through_links(pattern: str, folder: str) -> list[str]:
    """The matches of a glob that are not where they seem."""
    from glob import iglob  # Few calls write to one.

    root = os.path.realpath(folder)
    try:
        matches = {path: os.path.join(root, path) for path in islice(iglob(pattern, root_dir=root), _MAX_MATCHES)}
    except ValueError:
        return []
    return [path for path, full in matches.items() if os.path.realpath(full) != os.path.normpath(full)][:_MAX_LINKS]
