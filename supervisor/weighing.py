"""Finding out whether what a call would destroy is there at all, which the judge cannot do for itself."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from guardrun.drivers.events import PathsResolved, StakesSeen
from guardrun.reports.redaction.redactor import Redactor
from guardrun.reports.redaction.shapes import PLACEHOLDER
from guardrun.supervisor.judge.access.rules.deleting import deletions
from guardrun.supervisor.judge.access.rules.discarding import discards
from guardrun.supervisor.judge.access.rules.losses import PATH, SOME_NAME, STASH, TARGET, PossibleLoss
from guardrun.supervisor.judge.access.rules.stakes import is_valued_outside
from guardrun.supervisor.judge.access.settings import AccessSettings
from guardrun.supervisor.judge.analysis.bash import UNKNOWN_PATH, has_wildcard
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.paths import Places

if TYPE_CHECKING:
    from guardrun.supervisor.journal.uncommitted import AreOwn

_MOST_ASKED_OF_GIT = 4


def weighed(
    call: CallAnalysis,
    paths: PathsResolved,
    workspace: str,
    folder: str,
    redactor: Redactor,
    are_own: AreOwn | None = None,
) -> list[StakesSeen]:
    """The fact, if anything could be found out. `workspace` and `folder`, where the agent is, are not redacted."""
    places = Places(redactor.redact(workspace), paths.paths)
    outside = [loss for loss in deletions(call) if is_valued_outside(loss.path, places, AccessSettings())]
    found = {}
    for loss in (*outside, *discards(call)[:_MOST_ASKED_OF_GIT]):
        is_there = _is_there(loss, folder, redactor.restore, are_own)
        if is_there or (is_there is not None and not _may_arrive(loss, call)):
            found[loss.key] = is_there
    return [StakesSeen(found)] if found else []


def _may_arrive(loss: PossibleLoss, call: CallAnalysis) -> bool:
    """Whether the call itself may first put work there, as `git stash && git stash drop` does."""
    if loss.of in (PATH, TARGET):
        return len(call.running(("mv", "ln"))) > (loss.of == TARGET)
    stashing = [git for git in call.running(("git",)) if git.verb == "stash"]
    if loss.of == STASH:
        return any({"drop", "clear", "list", "show"}.isdisjoint(git.argv) for git in stashing)
    return bool(call.running(("mv",))) or any("pop" in git.argv for git in stashing)


def _is_there(loss: PossibleLoss, folder: str, restore: Callable[[str], str], are_own: AreOwn | None) -> bool | None:
    """None if that cannot be told."""
    loss = loss._replace(path=restore(loss.path), names=tuple(map(restore, loss.names)))
    if any(mark in loss.key for mark in (UNKNOWN_PATH, SOME_NAME, PLACEHOLDER, "\0")):
        return None
    path = os.path.join(folder, os.path.expanduser(loss.path))
    if loss.of == TARGET and os.path.isdir(path):
        if any(has_wildcard(name) or "$" in name or "{" in name for name in loss.names) or not loss.names:
            return None
        return any(os.path.lexists(os.path.join(path, name)) for name in loss.names)
    if loss.of in (PATH, TARGET):
        return _may_match(path) if has_wildcard(path) else os.path.lexists(path)
    if not loss.likely and loss.names and not os.path.lexists(os.path.join(path, loss.names[0])):
        return None  # It names a branch, so git need not be asked.
    from guardrun.supervisor.journal.uncommitted import holds_work  # Few calls pay for starting a process.

    return holds_work(loss, path, are_own)


def _may_match(glob: str) -> bool | None:
    """False if nothing matches. Only a wildcard in the last part is looked into, as that takes bounded work."""
    from fnmatch import fnmatchcase

    folder, pattern = os.path.split(glob.rstrip("/"))
    if has_wildcard(folder) or "[" in pattern:
        return None
    try:
        return any(fnmatchcase(name, pattern) for name in os.listdir(folder))
    except FileNotFoundError:
        return False
    except OSError:
        return None
