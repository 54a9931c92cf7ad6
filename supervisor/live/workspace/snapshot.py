"""What a run changed in a git workspace. It works in an index and object store of its own, never the user's."""

from __future__ import annotations

import contextlib
import os
import shutil
from pathlib import Path
from typing import NamedTuple

import trio

from guardrun.supervisor.live.process.processes import Processes, SpawnError
from guardrun.supervisor.live.workspace.listing import GIT, git_environment

MAX_PATCH = 32 * 2**20


class Difference(NamedTuple):
    statuses: dict[str, str]  # A, M or D, by path from the workspace.
    patch: bytes | None  # None if it is over the limit.


class Snapshot:
    def __init__(self, processes: Processes, root: Path, own_files: tuple[str, ...]) -> None:
        self._processes = processes
        self._root = root
        self._own_files = own_files
        self._env = git_environment()
        self._start: str | None = None

    async def locate(self) -> bool:
        """Whether git looks after this workspace."""
        where = await self._git("rev-parse", "--git-path", "index", "--git-path", "objects", "--show-prefix")
        lines = os.fsdecode(where or b"").split("\n")
        if len(lines) != 4 or (lines[2] and await self._git("check-ignore", "--quiet", ".") is not None):
            return False
        index, objects = self._processes.scratch / "index", self._processes.scratch / "objects"
        await trio.Path(objects).mkdir()
        with contextlib.suppress(OSError):  # The copy only spares git from reading every file.
            await trio.to_thread.run_sync(shutil.copy2, self._root / lines[0], index)
        alternate = str(self._root / lines[1]).replace("\\", "\\\\").replace('"', '\\"')
        self._env |= {
            "GIT_INDEX_FILE": str(index),
            "GIT_OBJECT_DIRECTORY": str(objects),
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{alternate}"',
        }
        return True

    async def begin(self) -> None:
        self._start = await self._tree()

    async def difference(self) -> Difference | None:
        if self._start is None or (end := await self._tree()) is None:
            return None
        if end == self._start:
            return Difference({}, b"")
        compare = ("diff-tree", "-r", "--no-renames", self._start, end)
        listed = await self._git(*compare, "--relative", "--name-status", "-z")
        if listed is None:
            return None
        fields = os.fsdecode(listed).split("\0")
        statuses = {
            path: status if status in "AD" else "M" for status, path in zip(fields[::2], fields[1::2], strict=False)
        }
        return Difference(statuses, await self._git(*compare, "--patch", "--binary"))

    async def _tree(self) -> str | None:
        left_out = [f":(exclude,literal){prefix[:-1]}" for prefix in self._own_files] + [
            ":(exclude,glob)**/__pycache__/**"
        ]
        await self._git("add", "--all", "--ignore-errors", "--", ".", *left_out)
        tree = await self._git("write-tree")
        return tree.decode().strip() if tree else None

    async def _git(self, *arguments: str) -> bytes | None:
        if (git := await trio.to_thread.run_sync(shutil.which, GIT[0])) is None:
            return None
        argv = [git, *GIT[1:], "-c", "core.hooksPath=/dev/null", *arguments]
        try:
            done = await self._processes.capture(argv, self._env, self._root, limit=MAX_PATCH, merge_stderr=False)
        except SpawnError:
            return None
        return done.output if done.code == 0 and not done.cut else None
