"""The contents that a journal keeps, one file each, named by id."""

from __future__ import annotations

import contextlib
import os
import shutil
from pathlib import Path

from guardrun.reports.folders import write_atomically
from guardrun.supervisor.journal.entries import UNREAD, id_of, id_of_file, read

MB = 2**20
MAX_FILE = 32 * MB
SMALL = MB
SHOWN_OF_A_CALL = 2 * MB  # Of the files that it changed, on a page.


class Store:
    def __init__(self, folder: Path, limit: int = 0) -> None:
        self.folder = folder / "contents"
        self._limit, self._used = limit, 0
        self.set_aside = 0  # Of the limit, for the originals that the baseline holds. They always have room.

    def path(self, content: str) -> Path:
        return self.folder / content

    def has(self, content: str) -> bool:
        return self.path(content).is_file()

    def has_intact(self, content: str) -> bool:
        """Contents are written without waiting for the disk, so a power cut can leave one empty."""
        return self.has(content) and (content.startswith(UNREAD) or id_of_file(str(self.path(content))) == content)

    def size(self, content: str) -> int:
        return self.path(content).stat().st_size

    def get(self, content: str) -> bytes:
        return self.path(content).read_bytes()

    def has_room(self, size: int, *, ignored: bool) -> bool:
        """Large and ignored files get half of the limit, so that they cannot crowd out the source code."""
        if ignored and size > SMALL:  # A database or a log that grows at every call would soon fill the journal.
            return False
        share = self._limit // 2 if ignored or size > SMALL else self._limit
        return size <= MAX_FILE and self._used + size <= min(share, self._limit - self.set_aside)

    def add(self, data: bytes, *, was_held: bool = False) -> None:
        """Keep the bytes, if the limit and the disk allow it."""
        content, size = id_of(data), 0 if was_held else len(data)
        if (was_held or self._used + size <= self._limit - self.set_aside) and not self.has(content):
            with contextlib.suppress(OSError):
                write_atomically(self.path(content), data)
                self._used += size

    def take_over(self, content: str, other: Store) -> None:
        """Keep what another journal kept."""
        with contextlib.suppress(OSError):
            link_or_copy(other.path(content), self.path(content))
            self._used += self.size(content)

    def secure(self, path: str) -> str:
        """Keep a file that is about to be replaced, whatever the limit, and return its id once it is on the disk."""
        content = id_of_file(path)
        if not self.has_intact(content):
            partial = self.path(f"{content}.partial")
            with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as copy:
                if os.path.islink(path):
                    copy.write(read(path))
                else:
                    with open(path, "rb") as original:
                        shutil.copyfileobj(original, copy)
                copy.flush()
                os.fsync(copy.fileno())
            partial.replace(self.path(content))
        return content

    def alias(self, content: str, other_id: str) -> None:
        if not self.has(other_id):
            link_or_copy(self.path(content), self.path(other_id))


def link_or_copy(source: Path, target: Path) -> None:
    """Only for files that are never changed in place."""
    try:
        os.link(source, target)
    except FileExistsError:
        return
    except OSError:
        shutil.copy(source, target)
