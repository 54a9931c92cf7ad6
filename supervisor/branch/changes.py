"""Which of a checkout's files belong in guard's commit, and what else in it is worth keeping."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path, PurePath

from guardrun.supervisor.branch.index import index_entries
from guardrun.supervisor.branch.record import Part, Record
from guardrun.supervisor.journal.generated import is_generated
from guardrun.supervisor.journal.git import GITLINK, Git, GitFailed

_CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox"}


def note_prepared(record: Record) -> None:
    """What --setup and --baseline have left is not the agent's work, for as long as it stays as it is."""
    for part in record.parts:
        git = record.users_git(part)
        paths = [*_differing(git), *_untracked(git), *_ignored(git)]
        part.prepared = {path: _stamp(record.tree / part.path / path) for path in paths}


class Staging:
    """Makes guard's index hold the work in one part: a commit, with the files as they are now."""

    def __init__(self, record: Record, part: Part) -> None:
        self._record, self._part = record, part
        self._git, self._folder = record.users_git(part), record.tree / part.path
        self._included = set() if part.path else set(record.included)
        self._by_the_check = {str(record.tree / path) for path in record.made_by_the_check}
        self.clones: list[str] = []  # Repositories that it left out.

    def stage(self, head: str, *, trusts_agents_index: bool) -> None:
        self._git.run("read-tree", "--reset", "--no-recurse-submodules", head)
        if trusts_agents_index:
            self._follow_agents_index()
        new = self._new_work()
        self.clones = [path.rstrip("/") for path in new if path.endswith("/")]
        differing = {path: status for path, status in _differing(self._git).items() if self._is_work(path)}
        deleted = {path for path, status in differing.items() if status == "D"}
        self._update("--force-remove", deleted)
        self._update("--add", [*(differing.keys() - deleted), *(path for path in new if not path.endswith("/"))])

    def set_ignored_aside(self) -> None:
        """What the agent put where git does not look may be all that it was asked for, such as a data set."""
        for path in _ignored(self._git):
            if self._has_changed(path) and not is_generated(path) and not is_litter(self._folder, path):
                self._record.set_aside(Path(self._part.path, path))

    def _follow_agents_index(self) -> None:
        """What the agent staged, it meant: an ignored file, a submodule, or that a file be tracked no more."""
        try:
            agents = index_entries(Git(self._folder / ".git", self._folder))
        except GitFailed:
            return
        own = index_entries(self._git)
        self._update("--force-remove", own.keys() - agents.keys())
        added = agents.keys() - own.keys()
        self._update("--add", (path for path in added if (self._folder / path).is_file() and self._is_work(path)))
        for path in added:
            if agents[path].mode == GITLINK:
                self._git.run("update-index", "--add", "--replace", "--cacheinfo", GITLINK, agents[path].id, path)

    def _new_work(self) -> list[str]:
        """Git stores no file of a nested repository, so one that was begun here, as generators do, is taken apart."""
        while True:
            untracked = (path for path in _untracked(self._git) if str(self._folder / path) not in self._by_the_check)
            new = [path for path in untracked if self._is_work(path) and not is_litter(self._folder, path)]
            begun_here = [path for path in new if path.endswith("/") and _has_no_remote(self._folder / path)]
            if not begun_here:
                return new
            for path in begun_here:
                self._record.set_aside(Path(self._part.path, path, ".git"))

    def _is_work(self, path: str) -> bool:
        return path not in self._included and self._has_changed(path)

    def _has_changed(self, path: str) -> bool:
        return self._part.prepared.get(path) != _stamp(self._folder / path)

    def _update(self, action: str, paths: Iterable[str]) -> None:
        if listed := os.fsencode("".join(f"{path}\0" for path in paths)):
            self._git.run("update-index", action, "--replace", "-z", "--stdin", given=listed)


def is_litter(top: Path, path: str) -> bool:
    """Whether it lies in a tool's cache or among installed packages, which a repository may have failed to ignore."""
    for folder in PurePath(f"{path}_").parents[:-1]:
        if folder.name in _CACHES or (top / folder / "pyvenv.cfg").exists():
            return True
        if folder.name == "node_modules" and (top / folder.with_name("package.json")).exists():
            return True
    return False


def has_work_of_its_own(folder: Path) -> bool:
    """Whether a nested repository, or an empty place for one, holds anything that its remotes do not."""
    if not (folder / ".git").exists():
        return folder.is_dir() and any(folder.iterdir())
    git = Git(folder / ".git", folder)
    try:
        unpushed = git.run("rev-list", "-1", "HEAD", "--not", "--remotes", "--tags")
        return bool(unpushed or git.run("status", "--porcelain"))
    except GitFailed:
        return True


def _has_no_remote(folder: Path) -> bool:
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


def _ignored(git: Git) -> list[str]:
    return git.paths("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")


def _stamp(path: Path) -> list[int]:
    try:
        status = path.lstat()
    except OSError:
        return []
    is_repository = os.path.lexists(path / ".git")  # Mere use changes its folder.
    return [status.st_mode] if is_repository else [status.st_mode, status.st_size, status.st_mtime_ns]
