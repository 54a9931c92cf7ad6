"""A rule needs a path that exists. These are the missing ones that runs make, and that the last run out takes away."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import time
from pathlib import Path

from guardrun.reports.folders import make_private_folder

LIST = "placeholders.jsonl"
_VERSION = 1
_TRIES, _PAUSE = 100, 0.02  # Another run has the list to itself only while it clears up.


class Placeholders:
    """Every run that may depend on them holds a shared lock on their list. Without a list, they stay."""

    def __init__(self, state: Path) -> None:
        self._list: int | None = None
        with contextlib.suppress(OSError):
            make_private_folder(state)
            self._list = os.open(state / LIST, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
            for _ in range(_TRIES):
                with contextlib.suppress(BlockingIOError):
                    fcntl.flock(self._list, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    break
                time.sleep(_PAUSE)

    def make(self, path: str, content: bytes = b"") -> None:
        """A folder if the path ends with a slash, and otherwise a file. Raises OSError."""
        if os.path.exists(path.rstrip("/") or "/"):
            return
        real = os.path.realpath(path)
        self.make(os.path.join(os.path.dirname(real), ""))
        with contextlib.suppress(FileExistsError):
            if path.endswith("/"):
                os.mkdir(real)
            else:
                with open(real, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                    file.write(content)
                os.utime(real, (0, 0))  # Any use, even a `touch`, gives it another time.
            if self._list is not None:
                os.write(self._list, json.dumps({"version": _VERSION, "path": real}).encode() + b"\n")

    def remove_unused(self) -> None:
        if self._list is None:
            return
        with open(self._list, "rb+") as listed, contextlib.suppress(OSError):
            fcntl.flock(listed, fcntl.LOCK_EX | fcntl.LOCK_NB)
            listed.seek(0)
            for line in reversed(listed.readlines()):
                with contextlib.suppress(OSError, ValueError, KeyError):
                    _remove_if_unused(json.loads(line)["path"])
            listed.truncate(0)


def _remove_if_unused(path: str) -> None:
    if os.path.isdir(path):
        os.rmdir(path)
    elif os.lstat(path).st_mtime == 0:
        os.unlink(path)
