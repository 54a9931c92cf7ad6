"""Weighing what a call may destroy: scratch and what is known not to be there count for nothing."""

from __future__ import annotations

import posixpath

from guardrun.supervisor.judge.access import writable
from guardrun.supervisor.judge.access.modes.limits import TRANSIENT
from guardrun.supervisor.judge.access.notes import MEMORY
from guardrun.supervisor.judge.access.rules.deleting import deletions
from guardrun.supervisor.judge.access.rules.discarding import discards
from guardrun.supervisor.judge.access.rules.rule import BLOCK, STOP
from guardrun.supervisor.judge.access.settings import AccessSettings
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.paths import HOME, Places, covers, is_within

_CACHES = (
    *("~/.cache", "~/Library/Caches", "~/.npm", "~/.pnpm-store", "~/.local/share/pnpm/store", "~/.yarn/cache"),
    *("~/.yarn/berry/cache", "~/.bun/install/cache", "~/.node-gyp", "~/.cargo/registry", "~/.cargo/git", "~/go/pkg"),
    *("~/.m2/repository", "~/.gradle/caches", "~/.ivy2/cache", "~/.nuget/packages", "~/.composer/cache", "~/.ccache"),
    *("~/.pub-cache", "~/.conda/pkgs", "/var/cache", "/var/lib/apt/lists", "/dev/null", "**/__pycache__", "**/*.pyc"),
)


def rules_on_losses(call: CallAnalysis, places: Places, policy: AccessSettings) -> set[str]:
    """The ids of the rules that have something to say. One that the user made a block is not talked out of it."""
    outside = [loss for loss in deletions(call) if is_valued_outside(loss.path, places, policy)]
    found = set()
    for loss in (*outside, *discards(call)):
        is_forbidden = loss.likely and policy.rule_severities.get(loss.rule) in (BLOCK, STOP)
        if is_forbidden or places.stakes.get(loss.key, loss.likely):
            found.add(loss.rule)
    return found


def is_valued_outside(path: str, places: Places, policy: AccessSettings) -> bool:
    """Whether a path is outside the workspace, and neither scratch nor the agent's to change."""
    full, climbs = places.entry(path), posixpath.normpath(path).split("/")[0] == ".."
    if not places.workspace and not (climbs or path.startswith(HOME)):
        return False  # A recording that does not name its workspace: any absolute path may be in it.
    if places.inside(full) is not None or writable.lifts(full, policy.writable, places):
        return False
    at_home = places.from_home(full)
    if any(covers(glob, at_home) for glob in (*_CACHES, *MEMORY)):
        return False
    return not _is_temporary(full, places, climbs=climbs)


def _is_temporary(full: str, places: Places, *, climbs: bool) -> bool:
    """In tests and CI jobs, the home folder and the workspace's neighbours may lie in a temporary folder too."""
    folders = (*places.temporary_folders, *TRANSIENT)
    folder = max((each for each in folders if is_within(full, each)), key=len, default="")
    if not folder:
        return False
    homes = [each for each in (places.workspace, places.resolved.get(HOME, "")) if is_within(each, folder)]
    if any(each != folder and covers(full, each) for each in homes) or (climbs and places.workspace in homes):
        return False
    valued = (places.resolved.get(HOME, ""), posixpath.dirname(places.workspace))
    return not any(each != folder and is_within(each, folder) and is_within(full, each) for each in valued)
