"""The names of branches: which git takes, which are free, and making one up."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Sequence

from guardrun.supervisor.journal.git import HEADS, Git

AUTO = "auto"
_LONGEST = 200
# What `git check-ref-format --branch` refuses. Asking git would cost a batch a process for each task.
_INVALID = r"[\0- \x7f~^:?*\[\\]|\.\.|@\{|//|^[-/]|[/.]$|(^|/)\.|\.lock(/|$)|^(HEAD|@)$|^refs/"


class BranchNames:
    """Says which further names have room. Branches are files, so `guard` and `guard/x` rule each other out."""

    def __init__(self, branches: Sequence[str] = ()) -> None:
        self._files: dict[str, str] = {}
        self._folders: dict[str, str] = {}
        for branch in branches:
            self.add(branch)

    def add(self, branch: str) -> None:
        *folders, file = _prefixes(branch)
        self._files[file] = branch
        self._folders |= dict.fromkeys(folders, branch)

    def has(self, branch: str) -> bool:
        return self._files.get(folded(branch)) == branch

    def clashing(self, branch: str) -> str | None:
        prefixes = _prefixes(branch)
        return next(filter(None, map(self._files.get, prefixes)), self._folders.get(prefixes[-1]))


def objection(name: str) -> str | None:
    """Why this cannot be a branch's name, as a clause."""
    if len(os.fsencode(name)) > _LONGEST:
        return f"it is longer than {_LONGEST} bytes"
    if not name or re.search(_INVALID, name):
        return "git does not take it as a branch's name"
    return None


def made_up(task: str) -> str:
    words = "-".join(re.findall(r"[a-z0-9]+", task[:200].lower())[:5])[:40].strip("-")
    return f"guard/{words or 'task'}-{os.urandom(3).hex()}"


def branches_in(git: Git) -> BranchNames:
    return BranchNames(git.lines("for-each-ref", "--format=%(refname:lstrip=2)", HEADS))


def tip_of(git: Git, revision: str) -> str | None:
    return "".join(git.lines("rev-parse", "-q", "--verify", f"{revision}^{{commit}}", allowed=(0, 1))) or None


def contains(git: Git, tip: str, commit: str) -> bool:
    return commit == tip or not git.run("rev-list", "-1", commit, f"^{tip}", "--")


def checked_out_in(git: Git, name: str) -> str:
    """The working tree that is on this branch, if one is."""
    return "".join(git.lines("for-each-ref", "--format=%(worktreepath)", HEADS + name))


def folded(name: str) -> str:
    """The same for any two names that some disk takes for one."""
    return unicodedata.normalize("NFKD", name.casefold()).casefold()


def _prefixes(branch: str) -> list[str]:
    parts = folded(branch).split("/")
    return ["/".join(parts[: end + 1]) for end in range(len(parts))]
