"""Listing the files of a workspace that count: what git does not ignore, or without git, all but caches."""

from __future__ import annotations

import atexit
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import NamedTuple

MAX_FILES = 200_000
CACHES = frozenset(
    [
        ".git",
        "node_modules",
        "__pycache__",
        ".venv",
        "venv",
        ".tox",
        ".nox",
        ".pytest_cache",
        ".mypy_cache",
        ".ruff_cache",
        ".hypothesis",
        ".cache",
        ".gradle",
    ]
)
# A file-system monitor would be a daemon that outlives the run.
GIT = ("git", "-c", "core.fsmonitor=false", "-c", "core.splitIndex=false", "-c", "core.quotePath=false")


class TooLarge(Exception):
    """The workspace cannot be listed at a sensible cost."""


class Listing(NamedTuple):
    files: set[str]
    folders: set[str]  # Every folder in which a new file could count.
    nested: set[str]  # The files that belong to a submodule or another repository inside this one.


def git_environment() -> dict[str, str]:
    """Without the variables that aim git elsewhere, as when guard is started by a git hook."""
    aimed = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_OBJECT_DIRECTORY")
    return {name: value for name, value in os.environ.items() if name not in aimed} | {"GIT_OPTIONAL_LOCKS": "0"}


def list_files(root: Path, *, use_git: bool, seconds: float) -> Listing:
    """`seconds` is for each run of git."""
    listed = _git_lists(root, seconds, "--cached", "--others") if use_git else None
    if listed is None:
        walked = list(walk(root, ""))
        return Listing({path for _, files in walked for path in files}, {folder for folder, _ in walked}, set())
    listing = Listing(set(), {""}, set())
    for path in listed:
        if os.path.lexists(f"{root}/{path}/.git") and not os.path.islink(root / path):
            inner, prefix = list_files(root / path, use_git=True, seconds=seconds), path.rstrip("/") + "/"
            listing.nested.update(prefix + file for file in inner.files)
            listing.folders.update(prefix + folder for folder in inner.folders)
        elif "__pycache__/" not in path:
            listing.files.add(path)
            while (path := path.rpartition("/")[0]) not in listing.folders:
                listing.folders.add(path)
    listing.files.update(listing.nested)
    for path in (
        _git_lists(root, seconds, "--others", "--directory") or []
    ):  # This alone shows folders that are still empty.
        if path.endswith("/"):
            listing.folders.update(folder for folder, _ in walk(root, path[:-1]))
    if len(listing.files) > MAX_FILES:
        raise TooLarge
    return listing


def walk(root: Path, start: str) -> Iterator[tuple[str, list[str]]]:
    """Each folder and its files, as paths from the root. Caches are passed over, and links are not followed."""
    folders, seen = [start], 0
    while folders:
        folder, files = folders.pop(), []
        try:
            entries = list(os.scandir(root / folder))
        except OSError:
            continue
        for entry in entries:
            path = f"{folder}/{entry.name}" if folder else entry.name
            if not entry.is_dir(follow_symlinks=False):
                files.append(path)
            elif entry.name not in CACHES:
                folders.append(path)
        seen += len(entries)
        if seen > MAX_FILES:
            raise TooLarge
        yield folder, files


def _git_lists(root: Path, seconds: float, *what: str) -> list[str] | None:
    command = [*GIT, "ls-files", "-z", "--exclude-standard", *what]
    try:
        git = subprocess.Popen(command, cwd=root, env=git_environment(), stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL)
    except OSError:
        return None
    atexit.register(git.kill)  # A signal makes the run abandon the thread that waits here.
    with git:
        try:
            listed = git.communicate(timeout=seconds)[0]
        except subprocess.TimeoutExpired:
            raise TooLarge from None
        finally:
            git.kill()
            atexit.unregister(git.kill)
    return None if git.returncode else os.fsdecode(listed).split("\0")[:-1]
