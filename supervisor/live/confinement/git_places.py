"""What a confined agent needs of its repository in order to commit, and what in it must stay as it is."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from guardrun.supervisor.config.paths import repository_of
from guardrun.supervisor.journal.git import Git, GitFailed

SIGNING = ("commit.gpgsign", "tag.gpgsign")
_SETTINGS = ("hooks", "config", "config.worktree")


class GitPlaces(NamedTuple):
    git: Git | None = None
    root: Path | None = None
    folders: tuple[Path, ...] = ()  # For a worktree, a submodule or a subfolder they lie outside the workspace.
    hooks: Path | None = None
    settings: tuple[Path, ...] = ()
    signs: bool = False
    excludes_file: str = ""  # The user's own, if they have named one.
    fault: str = ""  # Why none of this is known of a repository.

    def tracks(self, path: str) -> bool:
        with contextlib.suppress(GitFailed):
            return self.git is not None and bool(self.git.paths("ls-files", "-z", "--", f":(literal){path}"))
        return False


def git_places(workspace: Path) -> GitPlaces:
    if (root := repository_of(workspace)) is None:
        return GitPlaces()
    git = Git(root / ".git", root)
    try:
        own, common = ((root / line).resolve() for line in git.lines("rev-parse", "--git-dir", "--git-common-dir"))
        config = {entry.key: entry.value for entry in git.config()}
    except (GitFailed, ValueError) as error:
        return GitPlaces(fault=str(error))
    settings = [folder / name for folder in (own, common, *_submodules_in(common)) for name in _SETTINGS]
    if hooks := config.get("core.hookspath"):
        settings.append(root / os.path.expanduser(hooks))
    if own != common:  # The other checkouts are not this run's.
        others = [folder for folder in common.glob("worktrees/*") if folder != own]
        settings += [root / ".git", own / "commondir", common / "HEAD", common / "index", *others]
    signs = any(config.get(key, "").lower() not in ("", "false", "no", "off", "0") for key in SIGNING)
    excludes_file = config.get("core.excludesfile", "")
    return GitPlaces(git, root, (own, common), common / "hooks", tuple(settings), signs, excludes_file)


def _submodules_in(git_folder: Path) -> Iterator[Path]:
    """Their git folders, at any depth."""
    for place, folders, files in os.walk(git_folder / "modules"):
        if "HEAD" in files:
            yield Path(place)
            folders[:] = [name for name in folders if name == "modules"]
