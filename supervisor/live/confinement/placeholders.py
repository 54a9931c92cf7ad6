"""A rule needs a path that exists. These are the missing ones that a run makes, and takes away if nothing used them."""

from __future__ import annotations

import contextlib
import fcntl
import os


class Placeholders:
    def __init__(self, home: str) -> None:
        """Runs share their placeholders, so each holds a shared lock on the home for as long as it needs them."""
        self._made: dict[str, bytes | None] = {}  # None for a folder.
        self._lock: int | None = None
        with contextlib.suppress(OSError):
            self._lock = os.open(home, os.O_RDONLY)
            fcntl.flock(self._lock, fcntl.LOCK_SH)

    def make(self, path: str, content: bytes = b"") -> None:
        """A folder if the path ends with a slash, and otherwise a file. Raises OSError."""
        if os.path.exists(path.rstrip("/") or "/"):
            return
        real = os.path.realpath(path)
        self.make(os.path.join(os.path.dirname(real), ""))
        with contextlib.suppress(FileExistsError):
            if path.endswith("/"):
                os.mkdir(real)
                self._made[real] = None
            else:
                with open(real, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                    file.write(content)
                self._made[real] = content

    def remove_unused(self) -> None:
        if self._lock is None:
            return
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:  # Another run may depend on them.
            self._made.clear()
        for path, content in reversed(self._made.items()):
            with contextlib.suppress(OSError):
                _remove_if_unused(path, content)
        os.close(self._lock)


def _remove_if_unused(path: str, content: bytes | None) -> None:
    if content is None:
        os.rmdir(path)
        return
    with open(path, "rb") as file:
        if file.read(len(content) + 1) == content:
            os.unlink(path)
