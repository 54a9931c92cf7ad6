"""What a confined agent needs of its repository in order to commit, and what in it must stay as it is."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import NamedTuple

from guardrun.supervisor.config.paths import repository_of
from guardrun.supervisor.journal.git import Git, GitFailed

_SETTINGS = ("hooks", "config", "config.worktree")


class GitPlaces(NamedTuple):
    git: Git | None = None
    folders: tuple[Path, ...] = ()  # For a worktree, a submodule or a subfolder they lie outside the workspace.
    hooks: Path | None = None
    settings: tuple[Path, ...] = ()
    signs_commits: bool = False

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
        config = [entry.partition("\n") for entry in git.paths("config", "--list", "-z")]
    except (GitFailed, ValueError):
        return GitPlaces()
    settings = [folder / name for folder in (own, common, *common.glob("modules/*")) for name in _SETTINGS]
    # The last is the one that guard's own git is given.
    settings += [root / os.path.expanduser(value) for key, _, value in config if key == "core.hookspath"][-2:-1]
    if own != common:  # The other checkouts are not this run's.
        others = [folder for folder in common.glob("worktrees/*") if folder != own]
        settings += [root / ".git", own / "commondir", common / "HEAD", common / "index", *others]
    signing = [value.lower() for key, _, value in config if key == "commit.gpgsign"]
    signs = bool(signing) and signing[-1] not in ("false", "no", "off", "0")
    return GitPlaces(git, (own, common), common / "hooks", tuple(settings), signs)
