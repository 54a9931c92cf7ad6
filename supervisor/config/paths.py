"""Where guard keeps its configuration and its state."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from guardrun.supervisor.config.homes import config_home, state_home
from guardrun.supervisor.config.repositories import is_repository, repository_root

PROJECT_FILE = ".guard.toml"


def user_config(env: Mapping[str, str]) -> Path:
    return Path(config_home(env), "config.toml")


def state_folder(env: Mapping[str, str]) -> Path:
    return Path(state_home(env))


def project_root(folder: Path) -> Path:
    return Path(repository_root(str(folder)) or folder)


def repository_of(workspace: Path) -> Path | None:
    """The root of the repository that looks after this folder. One of dotfiles is not the project of a whole home."""
    root = project_root(workspace)
    if not is_repository(str(root)) or (root != workspace and Path.home().resolve().is_relative_to(root)):
        return None
    return root


def project_config(folder: Path) -> Path:
    """The nearest project file within the repository, or where a new one belongs."""
    folders = [folder, *folder.parents]
    root = project_root(folder)
    inside = folders[: folders.index(root) + 1]
    return next((path for path in (place / PROJECT_FILE for place in inside) if path.exists()), root / PROJECT_FILE)
