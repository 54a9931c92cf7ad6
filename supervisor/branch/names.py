"""The names of branches: which git takes, which are free, and making one up."""

from __future__ import annotations

import os
import re

from guardrun.supervisor.journal.git import Git

AUTO = "auto"
HEADS = "refs/heads/"
_LONGEST = 200
# What `git check-ref-format --branch` refuses. Asking git would cost a batch a process for each task.
_INVALID = r"[\0- \x7f~^:?*\[\\]|\.\.|@\{|//|^[-/]|[/.]$|(^|/)\.|\.lock(/|$)|^(HEAD|@)$|^refs/"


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


def clashing(git: Git, name: str) -> str | None:
    """The branch that leaves no room for this one. Branches are files, so `guard` rules out `guard/x`."""
    wanted = f"{name.lower()}/"  # Some disks ignore case.
    existing = git.lines("for-each-ref", "--format=%(refname:lstrip=2)", HEADS)
    found = (each for each in existing if wanted.startswith(f"{each.lower()}/") or each.lower().startswith(wanted))
    return next(found, None)


def tip_of(git: Git, revision: str) -> str | None:
    return "".join(git.lines("rev-parse", "-q", "--verify", f"{revision}^{{commit}}", allowed=(0, 1))) or None


def contains(git: Git, tip: str, commit: str) -> bool:
    return commit == tip or not git.run("rev-list", "-1", commit, f"^{tip}", "--")


def checked_out_in(git: Git, name: str) -> str:
    """The working tree that is on this branch, if one is."""
    return "".join(git.lines("for-each-ref", "--format=%(worktreepath)", HEADS + name))
