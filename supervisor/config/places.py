"""Where guard keeps its configuration and its state."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

PROJECT_FILE = ".guard.toml"


def user_config(env: Mapping[str, str]) -> Path:
    return _folder(env, "XDG_CONFIG_HOME", ".config") / "config.toml"


def state_folder(env: Mapping[str, str]) -> Path:
    return _folder(env, "XDG_STATE_HOME", ".local/state")


def project_config(folder: Path) -> Path:
    """The nearest project file within the repository, or where a new one belongs."""
    folders = [folder, *folder.parents]
    root = next((candidate for candidate in folders if _is_repository(candidate)), folder)
    inside = folders[: folders.index(root) + 1]
    return next((path for path in (place / PROJECT_FILE for place in inside) if path.exists()), root / PROJECT_FILE)


def _is_repository(folder: Path) -> bool:
    """An empty `.git` is none. Codex's sandbox makes those, even in /tmp."""
    return (folder / ".git").is_file() or (folder / ".git" / "HEAD").exists()


def _folder(env: Mapping[str, str], variable: str, under_home: str) -> Path:
    if env.get("GUARD_HOME"):
        return Path(env["GUARD_HOME"]).expanduser().absolute()
    if env.get(variable, "").startswith("/"):
        return Path(env[variable]) / "guard"
    return Path(env.get("HOME") or Path.home()) / under_home / "guard"
