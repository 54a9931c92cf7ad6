"""guard's two folders, as plain strings: importing pathlib would cost a hook a twentieth of its time."""

from __future__ import annotations

import os
from collections.abc import Mapping


def config_home(env: Mapping[str, str]) -> str:
    return _folder(env, "XDG_CONFIG_HOME", ".config")


def state_home(env: Mapping[str, str]) -> str:
    return _folder(env, "XDG_STATE_HOME", ".local/state")


def _folder(env: Mapping[str, str], variable: str, under_home: str) -> str:
    if moved := os.path.expanduser(env.get("GUARD_HOME", "")):
        return moved if os.path.isabs(moved) else os.path.join(os.getcwd(), moved)
    if env.get(variable, "").startswith("/"):
        return os.path.join(env[variable], "guard")
    return os.path.join(env.get("HOME") or os.path.expanduser("~"), under_home, "guard")
