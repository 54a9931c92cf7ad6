"""Linux's file events, as a hint of where to look.

The kernel queues an event before the call that caused it returns, so one read after a command has all that it did.
Libraries such as watchfiles deliver from a thread of their own, and cannot say when they have caught up.
"""

from __future__ import annotations

import ctypes
import os
import struct
import sys

_MODIFY, _ATTRIB, _CLOSE_WRITE, _MOVED_FROM, _MOVED_TO, _CREATE, _DELETE = 0x2, 0x4, 0x8, 0x40, 0x80, 0x100, 0x200
_OVERFLOW, _ONLY_FOLDER, _DONT_FOLLOW = 0x4000, 0x1000000, 0x2000000
_WANTED = _MODIFY | _ATTRIB | _CLOSE_WRITE | _MOVED_FROM | _MOVED_TO | _CREATE | _DELETE | _ONLY_FOLDER | _DONT_FOLLOW
_EVENT = struct.Struct("iIII")


class FileEvents:
    """Raises OSError where there are none to be had, or the user's limit on watches is reached."""

    def __init__(self, root: str) -> None:
        if sys.platform != "linux":
            raise OSError("file events need Linux")
        self._root = root
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._descriptor: int = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self._descriptor < 0:
            raise _last_error()
        self._folders: dict[int, str] = {}

    def watch(self, folder: str) -> None:
        """Watching a folder again, after it has moved, corrects its name."""
        watch = self._libc.inotify_add_watch(self._descriptor, os.fsencode(os.path.join(self._root, folder)), _WANTED)
        if watch >= 0:
            self._folders[watch] = folder
        elif not isinstance(error := _last_error(), FileNotFoundError | NotADirectoryError | PermissionError):
            raise error

    def take(self) -> set[str] | None:
        """The paths that were touched since the last time. None if there were too many to tell."""
        paths, overflowed = set(), False
        while data := self._read():
            offset = 0
            while offset < len(data):
                watch, mask, _, length = _EVENT.unpack_from(data, offset)
                offset += _EVENT.size + length
                name = os.fsdecode(data[offset - length : offset].rstrip(b"\0"))
                if mask & _OVERFLOW:
                    overflowed = True
                elif name and watch in self._folders:
                    paths.add(os.path.join(self._folders[watch], name))
        return None if overflowed else paths

    def close(self) -> None:
        os.close(self._descriptor)

    def _read(self) -> bytes:
        try:
            return os.read(self._descriptor, 2**16)
        except BlockingIOError:
            return b""


def _last_error() -> OSError:
    return OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
