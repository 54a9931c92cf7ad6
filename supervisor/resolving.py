"""Finding out where a call's paths really lead, which the judge cannot do for itself."""

from __future__ import annotations

import contextlib
import os

from guardrun.drivers.events import PathsResolved, ToolCall
from guardrun.reports.redaction.redactor import Redactor
from guardrun.supervisor.config.homes import config_home, state_home
from guardrun.supervisor.judge.analysis.paths import HOME, SETTINGS, STATE, TEMPORARY
from guardrun.supervisor.judge.analysis.writes import paths_to_resolve


def resolved(call: ToolCall, folder: str, redactor: Redactor | None = None) -> PathsResolved:
    """Where a call's paths lead from `folder`, which is not redacted. With a `redactor`, call and answer are."""
    if redactor is None:
        return PathsResolved(_real_paths(call, folder))
    paths = _real_paths(unredacted(call, redactor), folder)
    return PathsResolved({redactor.redact(path): redactor.redact(real) for path, real in paths.items()})


def unredacted(call: ToolCall, redactor: Redactor) -> ToolCall:
    """For the file system alone: a password such as `postgres` may also be a folder's name."""
    args = {name: redactor.restore(value) if isinstance(value, str) else value for name, value in call.args.items()}
    return call._replace(args=args)


def _real_paths(call: ToolCall, folder: str) -> dict[str, str]:
    spelled = {path: path for path in (HOME, *paths_to_resolve(call))}
    if len(spelled) > 1:
        spelled[TEMPORARY] = os.environ.get("TMPDIR") or "/tmp"
        spelled[SETTINGS] = os.path.join(config_home(os.environ), "config.toml")
        spelled[STATE] = os.path.join(state_home(os.environ), "state.db")
    found = {}
    for name, path in spelled.items():
        with contextlib.suppress(ValueError, OSError):  # Nothing could be written to such a path either.
            found[name] = os.path.realpath(os.path.join(folder, os.path.expanduser(path)))
    return found
