"""Paths as rules and modes compare them: whole segments, with `..` gone and the home folder as `~`."""

import posixpath
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from guardrun.supervisor.judge.analysis.bash import has_wildcard

# Resolved along with a call's paths, since the judge has no environment. The last two are guard's own files.
HOME, TEMPORARY, SETTINGS, STATE = "~", "$TMPDIR", "$SETTINGS", "$STATE"
REPOSITORY, RUN = "$REPOSITORY", "$RUN"  # The root of one that is above the workspace, and a live run's folder.
TEMPORARY_FOLDERS = ("/tmp", "/var/tmp", "/private/tmp", "/private/var/tmp", "/dev/shm")
# What a test file is, wherever guard asks.
TEST_PATHS = (
    *("**/tests", "**/test", "**/__tests__", "**/spec", "**/specs", "**/conftest.py", "**/test.*", "**/tests.*"),
    *("**/test_*.*", "**/*[._-]test.*", "**/*[._-]tests.*", "**/*[._-]spec.*", "**/*[a-z]Test.*", "**/*[a-z]Tests.*"),
)


class Places:
    def __init__(self, workspace: str, resolved: Mapping[str, str], stakes: Mapping[str, bool] | None = None) -> None:
        self.workspace = workspace  # Empty where a recording does not say.
        self.resolved = resolved
        self.stakes = stakes or {}  # Whether what the call would destroy is there, as far as that is known.

    @property
    def temporary_folders(self) -> set[str]:
        """The usual ones, and the environment's."""
        return {*TEMPORARY_FOLDERS, self.resolved.get(TEMPORARY, "/tmp")} - {"/"}

    def written(self, path: str) -> str:
        """As it is spelled: absolute, unless it starts at an unknown workspace or home."""
        if path == HOME or path.startswith("~/"):
            return posixpath.normpath(self.resolved.get(HOME, "/home/~") + path[1:])
        if path.startswith("~"):
            return posixpath.normpath(f"/home/{path[1:]}")
        return posixpath.normpath(posixpath.join(self.workspace, path)).replace("//", "/")

    def named(self, path: str) -> str:
        """As it is spelled, with any user's home folder as `~`."""
        return self.from_home(self.written(path))

    def real(self, path: str) -> str:
        return self.resolved.get(path) or self.written(path)

    def entry(self, path: str) -> str:
        """What `rm` or `ln` acts on: a link itself, and not what it points to."""
        folder, name = posixpath.split(path)
        return self.real(path) if name in ("", ".", "..", HOME) else posixpath.join(self.real(folder or "."), name)

    def inside(self, full: str) -> str | None:
        """The path from the workspace's root, or None if it is elsewhere."""
        return within_workspace(full, self.workspace)

    def from_home(self, full: str) -> str:
        """With any user's home folder as `~`."""
        if (home := self.resolved.get(HOME, "/")) != "/" and is_within(full, home):
            return HOME + full[len(home) :]
        parts = full.split("/")
        if parts[:2] == ["", "root"]:
            return "/".join([HOME, *parts[2:]])
        return "/".join([HOME, *parts[3:]]) if full.startswith(("/home/", "/Users/")) else full


def is_within(path: str, folder: str) -> bool:
    """Whether a path is that folder or lies below it. An unknown folder, which is empty, holds nothing."""
    return bool(folder) and f"{path}/".startswith(f"{folder.rstrip('/')}/")


def within_workspace(path: str, workspace: str) -> str | None:
    """The path from the workspace's root, or None if it leads elsewhere."""
    root = posixpath.normpath(workspace or "/<workspace>").rstrip("/") + "/"
    full = posixpath.normpath(posixpath.join(root, path)) + "/"
    return full[len(root) : -1] if full.startswith(root) and not path.startswith("~") else None


@lru_cache(maxsize=256)
def is_test_file(path: str) -> bool:
    return any(covers(glob, path) for glob in TEST_PATHS)


def covers(glob: str, path: str) -> bool:
    """Whether a glob names this path or a folder above it. `*` stays within a segment, and `**` is any number."""
    return _longest_literal(glob) in path and _covers(glob.rstrip("/").split("/"), path.split("/"))


@lru_cache(maxsize=256)
def _longest_literal(glob: str) -> str:
    """Text that every covered path holds. It rules out nearly all of the dozens of globs that each call meets."""
    before, _, rest = glob.partition("[")
    after = rest.rpartition("]")[2]
    return max(f"{before}*{after}".replace("?", "*").replace("/", "*").split("*"), key=len)


def _covers(glob: Sequence[str], path: Sequence[str]) -> bool:
    for at, part in enumerate(glob):
        if part == "**":
            return any(_covers(glob[at + 1 :], path[start:]) for start in range(at, len(path) + 1))
        if at >= len(path) or not (part in ("*", path[at]) or (has_wildcard(part) and fnmatchcase(path[at], part))):
            return False
    return True
