"""A repository's hooks. `copilot -p` runs them only in a trusted folder, and `copilot --acp` in any."""

from __future__ import annotations

import glob
import os
from pathlib import PurePath

from guardrun.drivers.base import LaunchRequest
from guardrun.drivers.common.jsonc import settings_in

_OPT_IN = "GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS"  # Copilot's own way to run them without that trust.


def objection_to_hooks(task: LaunchRequest) -> str:
    """Why it must not be started here. No switch spares the user's own hooks and guard's."""
    here = PurePath(task.cwd)
    root = next((each for each in (here, *here.parents) if task.find(glob.escape(str(each / ".git")))), here)
    hooks = [path for each in (here, root) for path in task.find(f"{glob.escape(str(each))}/.github/hooks/*.json")]
    if not hooks or task.env.get(_OPT_IN) == "true" or _is_trusted(task):
        return ""
    return (
        f"Under guard, Copilot CLI would run the commands in {hooks[0]}, although you have not trusted this folder."
        f" Start `copilot` here once and trust it, or set {_OPT_IN}=true."
    )


def _is_trusted(task: LaunchRequest) -> bool:
    home = task.surroundings("copilot").folder("COPILOT_HOME", ".copilot")
    stored = (settings_in(task.read(os.path.join(home, name))) for name in ("config.json", "settings.json"))
    lists = (each.get("trustedFolders") for each in stored)
    trusted = [folder for each in lists if isinstance(each, list) for folder in each if isinstance(folder, str)]
    original = next((original for original, copy in task.copies.items() if copy == task.cwd), task.cwd)
    return any(PurePath(original).is_relative_to(folder) for folder in trusted)
