"""Asking git whether a repository holds the uncommitted work that a command would discard."""

from __future__ import annotations

import os
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from guardrun.supervisor.config.repositories import is_repository
from guardrun.supervisor.journal.git import Git, GitFailed
from guardrun.supervisor.judge.access.rules.losses import STASH, UNIGNORED, UNTRACKED, WORKTREE, PossibleLoss

_SECONDS = 1.0  # A call waits for the answer.


AreOwn = Callable[[Path, Sequence[str]], bool]
"""Whether all that is uncommitted in these files, of the repository with this root, is the agent's own work."""


def holds_work(loss: PossibleLoss, folder: str, are_own: AreOwn | None = None) -> bool | None:
    """Whether work would be lost that is not known to be the agent's. None if git cannot say, or not in time."""
    here = Path(os.path.realpath(folder))
    roots = [here] if loss.of == WORKTREE else [here, *here.parents]
    root = next((each for each in roots if is_repository(str(each))), None)
    if root is None:
        return None
    try:
        repository = _Repository(root, here)
        if loss.of == STASH:
            return repository.has_stash()
        files = repository.files_lost_by(loss)
        return bool(files) and not (are_own and are_own(root, files))
    except (GitFailed, OSError, ValueError, subprocess.TimeoutExpired):
        return None


class _Repository:
    def __init__(self, root: Path, folder: Path) -> None:
        self._folder, self._deadline = folder, time.monotonic() + _SECONDS
        self._git = Git(root / ".git", root)
        # A filter is a program that the agent may have configured, and guard runs outside the agent's confinement.
        filters = [name for name in self._ask("config", "-z", "--list", "--name-only") if name.startswith("filter.")]
        env = {"GIT_CONFIG_COUNT": str(len(filters))}
        for at, name in enumerate(filters):
            env |= {f"GIT_CONFIG_KEY_{at}": name, f"GIT_CONFIG_VALUE_{at}": ""}
        self._git = Git(root / ".git", root, env)

    def has_stash(self) -> bool:
        return bool(self._ask("for-each-ref", "refs/stash"))

    def files_lost_by(self, loss: PossibleLoss) -> list[str]:
        """From the repository's root."""
        if loss.of in (UNTRACKED, UNIGNORED):
            skipped = ["--exclude-standard"] if loss.of == UNIGNORED else []
            return self._ask("ls-files", "-zo", "--full-name", *skipped, "--", *loss.names)
        untracked = "-uall" if loss.revision or loss.of == WORKTREE else "-uno"
        listed = self._ask(
            "status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=dirty", untracked, "--", *loss.names
        )
        changed = [entry[3:] for entry in listed if not entry.startswith("??")]
        new = {entry[3:] for entry in listed if entry.startswith("??")}
        if new and loss.of != WORKTREE:
            new.intersection_update(self._ask("ls-tree", "-rz", "--name-only", "--full-tree", loss.revision))
        return [*changed, *new]

    def _ask(self, *arguments: str) -> list[str]:
        with self._git.started("-C", str(self._folder), *arguments) as process:
            output, _ = process.communicate(timeout=max(self._deadline - time.monotonic(), 0))
        if process.returncode:
            raise GitFailed(arguments[0])
        return [entry for entry in os.fsdecode(output).split("\0") if entry]
