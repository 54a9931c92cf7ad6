"""Which of a checkout's files belong in guard's commit."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from guardrun.supervisor.branch.record import Part, Record
from guardrun.supervisor.journal.git import Git, GitFailed
from guardrun.supervisor.journal.scope import CACHES

_NEVER_WORK = CACHES | {"__pycache__"}


def note_prepared(record: Record) -> None:
    """What --setup and --baseline have left is not the agent's work, for as long as it stays as it is."""
    for part in record.parts:
        git = record.users_git(part)
        paths = [*_differing(git), *_untracked(git)]
        part.prepared = {path: _stamp(record.tree / part.path / path) for path in paths}


def stage(record: Record, part: Part, head: str) -> list[str]:
    """Make guard's index hold the work: `head`, and the files as they are now. Returns the clones that it left out."""
    git, folder = record.users_git(part), record.tree / part.path
    git.run("read-tree", "--reset", "--no-recurse-submodules", head)
    included = set() if part.path else set(record.included)

    def is_work(path: str) -> bool:
        return path not in included and part.prepared.get(path) != _stamp(folder / path)

    def new_work() -> list[str]:
        return [path for path in _untracked(git) if is_work(path) and _NEVER_WORK.isdisjoint(path.split("/")[:-1])]

    new = new_work()
    while started := [path for path in new if path.endswith("/") and _is_only_here(folder / path)]:
        for path in started:  # As a project generator makes one. Git would store none of its files.
            shutil.rmtree(folder / path / ".git")
        new = new_work()
    differing = {path: status for path, status in _differing(git).items() if is_work(path)}
    deleted = [path for path, status in differing.items() if status == "D"]
    present = [*(differing.keys() - deleted), *(path for path in new if not path.endswith("/"))]
    _update(git, "--force-remove", deleted)
    _update(git, "--add", [*present, *filter(is_work, _added_by_force(folder))])
    return [path.rstrip("/") for path in new if path.endswith("/")]


def has_work_of_its_own(folder: Path) -> bool:
    """Whether a repository inside the checkout holds anything that its remotes do not."""
    git = Git(folder / ".git", folder)
    try:
        return bool(
            git.run("status", "--porcelain") or git.run("rev-list", "-1", "HEAD", "--not", "--remotes", "--tags")
        )
    except GitFailed:
        return True


def _is_only_here(folder: Path) -> bool:
    if (folder / ".git").is_symlink() or not (folder / ".git").is_dir():
        return False
    return not Git(folder / ".git", folder).run("config", "--get-regexp", r"^remote\.", allowed=(0, 1))


def _differing(git: Git) -> dict[str, str]:
    git.run("update-index", "-q", "--ignore-submodules", "--refresh", allowed=(0, 1))
    fields = git.paths("diff-files", "-z", "--name-status", "--ignore-submodules=dirty")
    return dict(zip(fields[1::2], fields[::2], strict=True))


def _untracked(git: Git) -> list[str]:
    """A repository among them is named as a folder, with a slash."""
    return git.paths("ls-files", "-z", "--others", "--exclude-standard")


def _added_by_force(folder: Path) -> list[str]:
    with contextlib.suppress(GitFailed):
        paths = Git(folder / ".git", folder).paths("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
        return [path for path in paths if (folder / path).is_file()]
    return []


def _update(git: Git, action: str, paths: Iterable[str]) -> None:
    if listed := os.fsencode("".join(f"{path}\0" for path in paths)):
        git.run("update-index", action, "--replace", "-z", "--stdin", given=listed)


def _stamp(path: Path) -> list[int]:
    try:
        status = path.lstat()
    except OSError:
        return []
    return [status.st_mode, status.st_size, status.st_mtime_ns]
