"""Reading what has been added to a file of JSON lines, without ever waiting for more."""

from __future__ import annotations

import os
from pathlib import Path

from guardrun.drivers.base import UNREADABLE
from guardrun.drivers.common.framing import Framer
from guardrun.drivers.common.shapes import Json

_CHUNK = 2**17


class Tail:
    def __init__(self, path: Path, *, last: int | None = None) -> None:
        """With `last`, start that many bytes from the end."""
        self.path = path
        self.generation = 0  # Rises when the file is replaced or cut, and reading starts again.
        self._last = last
        self._framer = Framer()
        self._inode: int | None = None
        self._offset = self._size = 0

    @property
    def share_read(self) -> float:
        return self._offset / self._size if self._offset < self._size else 1.0

    def read(self) -> list[Json]:
        """The whole lines in the next chunk."""
        try:
            status = os.stat(self.path)
            if self._inode is None and self._last:
                self._offset = max(status.st_size - self._last, 0)
            elif self._inode not in (None, status.st_ino) or status.st_size < self._offset:
                self._framer, self._offset, self.generation = Framer(), 0, self.generation + 1
            self._inode, self._size = status.st_ino, status.st_size
            if self._offset == self._size:
                return []
            with open(self.path, "rb") as file:
                file.seek(self._offset)
                chunk = file.read(_CHUNK)
        except OSError:
            self._size = self._offset
            return []
        self._offset += len(chunk)
        return [record for record in self._framer.feed(chunk) if UNREADABLE not in record]
