"""What is at a path, and how that changed. Paths are relative to the journal's root."""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

Stamp = tuple[int, int, int, int, int]
"""Mode, size, modification time, inode and change time. A plain tuple, since a scan makes one for every file."""

UNREAD = "unread-"  # Begins the content id of a file that was too large to read, or came after the limit.
OVERWRITTEN = f"{UNREAD}overwritten"  # What a killed call wrote, if someone wrote over it before the last look.
_FOLLOWED, _UNFOLLOWED = "folder", "unfollowed"
_UNFOLLOWED_SIZE = -1


class FileEntry(NamedTuple):
    mode: int  # The type and permissions, as in `st_mode`.
    content: str  # Equal for equal content: git's id of the bytes, where they were read.

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_unfollowed(self) -> bool:
        """Whether this is a folder whose content the journal knows nothing of."""
        return self.content == _UNFOLLOWED

    @property
    def git_mode(self) -> str:
        if stat.S_ISLNK(self.mode):
            return "120000"
        return "100755" if self.mode & stat.S_IXUSR else "100644"


class Change(NamedTuple):
    before: FileEntry | None  # None if nothing was there.
    after: FileEntry | None
    ignored: bool = False  # By git.
    edited: bool = False  # An edit tool named it, so it is work even if git ignores it.
    foreign: bool = False  # Someone other than this run made it.

    @property
    def is_work(self) -> bool:
        """Whether it counts among the changed files."""
        return self.alters_a_file and (self.edited or not self.ignored)

    @property
    def alters_a_file(self) -> bool:
        """Whether git would see a difference. It knows no folders, and of permissions only one bit."""
        return as_git_sees(self.before) != as_git_sees(self.after)

    @property
    def files(self) -> list[FileEntry]:
        """The sides that have content."""
        return [entry for entry in (self.before, self.after) if entry and not entry.is_folder]

    @property
    def status(self) -> str:
        if as_git_sees(self.before) is None:
            return "A"
        return "D" if as_git_sees(self.after) is None else "M"


def as_git_sees(entry: FileEntry | None) -> tuple[str, str] | None:
    return None if entry is None or entry.is_folder else (entry.git_mode, entry.content)


def digest_of(entries: Mapping[str, FileEntry | None]) -> str:
    """Equal where git would see the same at each of these paths."""
    state = sorted((path, as_git_sees(entry)) for path, entry in entries.items())
    return hashlib.sha256(ascii(state).encode()).hexdigest()[:16]


def file_stamp(status: os.stat_result) -> Stamp:
    return status.st_mode, status.st_size, status.st_mtime_ns, status.st_ino, status.st_ctime_ns


def folder_stamp(mode: int, *, followed: bool) -> Stamp:
    return mode, 0 if followed else _UNFOLLOWED_SIZE, 0, 0, 0


def is_followed_folder(stamp: Stamp | None) -> bool:
    return stamp is not None and stat.S_ISDIR(stamp[0]) and stamp[1] != _UNFOLLOWED_SIZE


def folder_entry(stamp: Stamp) -> FileEntry:
    return FileEntry(stamp[0], _FOLLOWED if is_followed_folder(stamp) else _UNFOLLOWED)


def plain_folder(mode: int) -> FileEntry:
    return FileEntry(mode, _FOLLOWED)


def unread_entry(stamp: Stamp, *, with_change_time: bool = False) -> FileEntry:
    """A file known by its stamp alone. Without the change time, it is still the same file after a move."""
    mode, size, modified, inode, changed = stamp
    return FileEntry(mode, f"{UNREAD}{inode}-{size}-{modified}" + (f"-{changed}" if with_change_time else ""))


def fits(stamp: Stamp, entry: FileEntry | None) -> bool:
    """Whether the entry is that of an unread file with this stamp."""
    return entry in (unread_entry(stamp), unread_entry(stamp, with_change_time=True))


def inside(root: Path, paths: Iterable[str]) -> list[str]:
    """Those of these absolute paths that lie below the root, relative to it."""
    prefix = os.path.join(root, "")
    return [path.removeprefix(prefix) for path in paths if path.startswith(prefix)]


def is_beyond_a_link(path: str) -> bool:
    """Whether a folder above this absolute path is a link, so that the path names some other file."""
    folder = os.path.dirname(path)
    return os.path.realpath(folder) != folder


def read(path: str) -> bytes:
    """A file's bytes, or where a link points."""
    if os.path.islink(path):
        return os.readlink(os.fsencode(path))
    # It may have become a pipe since it was seen, and opening that would wait for ever.
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        return file.read() or b""


def id_of(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()


def id_of_file(path: str) -> str:
    """The same id as `id_of` gives, for a file of any size."""
    if os.path.islink(path):
        return id_of(read(path))
    with open(path, "rb") as file:
        header = b"blob %d\0" % os.fstat(file.fileno()).st_size
        return hashlib.file_digest(file, lambda: hashlib.sha1(header, usedforsecurity=False)).hexdigest()
