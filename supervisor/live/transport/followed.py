"""The files that an agent writes as it goes, read as frames. All of this blocks, so it is called from a thread."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from guardrun.drivers.base import Follow, FollowFolder
from guardrun.drivers.common.framing import Framer
from guardrun.drivers.common.shapes import Json
from guardrun.supervisor.live.transport.protocol import Arrival


class FollowedFiles:
    def __init__(self) -> None:
        self.orders: set[Follow | FollowFolder] = set()
        self._files: dict[str, tuple[str, _FollowedFile]] = {}  # By path, with the channel.

    def start(self, order: Follow | FollowFolder) -> None:
        """What the files hold already is passed over."""
        self.orders.add(order)
        if isinstance(order, FollowFolder):
            self._discover(order, from_start=False)
        elif order.path not in self._files:
            self._files[order.path] = (order.channel, _FollowedFile(order.path))

    def new_frames(self) -> list[Arrival]:
        for order in self.orders:
            if isinstance(order, FollowFolder):
                self._discover(order, from_start=True)
        return [(channel, frame) for channel, file in self._files.values() for frame in file.new_frames()]

    def _discover(self, folder: FollowFolder, *, from_start: bool) -> None:
        with contextlib.suppress(OSError, ValueError):
            for file in Path(folder.path).glob("*.jsonl"):
                if (path := str(file)) not in self._files:
                    self._files[path] = (folder.prefix + file.stem, _FollowedFile(path, from_start=from_start))


class _FollowedFile:
    def __init__(self, path: str, *, from_start: bool = False) -> None:
        self._path = path
        self._framer = Framer()
        self._offset = os.path.getsize(path) if os.path.isfile(path) and not from_start else 0

    def new_frames(self) -> list[Json]:
        try:
            if os.path.getsize(self._path) <= self._offset:
                return []
            with open(self._path, "rb") as file:
                file.seek(self._offset)
                data = file.read(2**24)
        except (OSError, ValueError):
            return []
        self._offset += len(data)
        return self._framer.feed(data)
