"""Root writing into another user's repository, as in a container, must leave it writable for that user."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from guardrun.supervisor.journal.git import Git

_WRITTEN = ("objects", "refs", "logs", "lfs", "reftable")
_CLOCK_SLACK = 2  # A file's time may lag the clock.


@contextlib.contextmanager
def as_its_owner(git: Git, work_tree: Path) -> Iterator[None]:
    """What root adds to the repository meanwhile is given to its owner."""
    if os.geteuid():
        yield
        return
    common = work_tree / git.lines("rev-parse", "--git-common-dir")[0]
    owner, began = common.stat(), time.time() - _CLOCK_SLACK
    try:
        yield
    finally:
        tops = [common / name for name in _WRITTEN if owner.st_uid]
        for path in (each for top in tops for each in (top, *top.rglob("*"))):
            with contextlib.suppress(OSError):
                if (status := path.lstat()).st_uid == 0 and status.st_ctime >= began:
                    os.lchown(path, owner.st_uid, owner.st_gid)
