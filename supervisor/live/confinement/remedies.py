"""The narrowest flag that would allow what the confinement refused."""

from __future__ import annotations

import os
import shlex
from typing import NamedTuple

from guardrun.supervisor.judge.analysis.paths import is_within
from guardrun.supervisor.live.confinement.levels import Level
from guardrun.supervisor.live.confinement.policy import Ground, PathRule, folders_above

_CAN_BE_LIFTED = (Ground.OUTSIDE, Ground.READ_ONLY_RUN, Ground.SPLIT, Ground.CREDENTIALS, Ground.SETTINGS)


class Remedy(NamedTuple):
    flag: str | None = None
    is_risky: bool = False  # It opens credentials or the whole home, so it is not to be pasted unread.


def remedy_for(path: str, rule: PathRule, home: str, level: Level, *, is_folder: bool | None) -> Remedy:
    if rule.ground not in _CAN_BE_LIFTED:
        return Remedy()
    if rule.ground in (Ground.CREDENTIALS, Ground.SETTINGS) or ".git" in rule.path.split("/"):
        return Remedy(_flag(rule.path), is_risky=rule.ground is Ground.CREDENTIALS)
    place = _place_for(path, home, is_folder=is_folder, is_split=rule.ground is Ground.SPLIT)
    if rule.ground is Ground.SPLIT and place == rule.path:
        return Remedy()
    if is_within(home, place):
        return Remedy(_flag(place), is_risky=True) if place == home and level.can_pin else Remedy()
    return Remedy(_flag(place))


def _flag(path: str) -> str:
    return f"--writable {shlex.quote(path)}"


def _place_for(path: str, home: str, *, is_folder: bool | None, is_split: bool) -> str:
    """A file is often replaced and not rewritten, which needs its folder. But a whole home is too much to ask."""
    missing = [place for place in [path, *folders_above(path)] if not os.path.exists(place)]
    if len(missing) > 1 or (missing and is_folder):
        return missing[-1] + ("/" if os.path.splitext(missing[-1])[1] else "")
    if os.path.isdir(path):
        return path
    folder = os.path.dirname(path)
    if not is_split and not is_within(home, folder):
        return folder
    if missing:  # guard would make it a file if it has an extension, and otherwise a folder.
        return path if os.path.splitext(path)[1] or is_folder is None else folder
    return folder if path.endswith("config") else path  # Git replaces its config through a lock beside it.
