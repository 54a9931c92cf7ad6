"""Starting and ending a run's processes, all of them through its keeper."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import psutil
import trio
from trio.lowlevel import FdStream

from guardrun.drivers.common.shapes import Json, objs
from guardrun.supervisor.live import keeper

_LONGEST_SCRATCH = 70  # A unix socket's whole path may be about 100 bytes.
_AGENTS_PART = "agent"
_EXIT_SECONDS = 2
_DRAIN_SECONDS = 0.3  # For what a process wrote before it exited. A survivor may hold the pipe open for ever.


class SpawnError(Exception):
    def __init__(self, program: str, reason: str) -> None:
        super().__init__(f"{program} cannot be started: {reason}.")
        self.reason = reason


class KeeperLost(Exception):
    pass


@dataclass
class KeptChild:
    pid: int
    stdin: FdStream
    stdout: FdStream
    stderr: FdStream
    exited: trio.Event = field(default_factory=trio.Event)
    code: int | None = None

    def close(self) -> None:
        for stream in (self.stdin, self.stdout, self.stderr):
            stream.close()

    async def drained(self, *readers_done: trio.Event) -> None:
        await self.exited.wait()
        with trio.move_on_after(_DRAIN_SECONDS):
            for done in readers_done:
                await done.wait()


class Captured(NamedTuple):
    code: int | None
    output: bytes  # Its end, if `cut`.
    cut: bool


class Enclosed(NamedTuple):
    """How to start a command confined."""

    argv: Sequence[str]
    walls: Json | None = None  # The arguments of `confinement.linux.enter`.


Enclosure = Callable[[Sequence[str], Sequence[str]], Enclosed]
"""From a command, and the files of its own that it should not be able to change."""


class Processes:
    def __init__(self, link: socket.socket, keeper_process: subprocess.Popen[bytes], scratch: Path) -> None:
        self.keeper_pid = keeper_process.pid
        self.scratch = scratch  # Owner-only, and deleted by the keeper however the run ends.
        self.agent_scratch = scratch / _AGENTS_PART  # The part of it that a confined agent can write.
        self._enclosure: Enclosure | None = None
        self._link = link
        self._keeper = keeper_process
        self._tickets = itertools.count(1)
        self._replies: dict[int, Json] = {}
        self._changed = trio.Event()
        self._exits: dict[int, int] = {}  # Of children whose `spawn` has not returned yet.
        self._children: dict[int, KeptChild] = {}

    def enclose(self, enclosure: Enclosure) -> None:
        """Confine whatever is started from now on."""
        self._enclosure = enclosure

    async def spawn(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: Path,
        *,
        litter: Sequence[str] = (),
        pinned: Sequence[str] = (),
        merge_stderr: bool = False,
    ) -> KeptChild:
        command = Enclosed(argv)
        if self._enclosure:
            command = await trio.to_thread.run_sync(self._enclosure, argv, pinned, abandon_on_cancel=True)
        (child_in, stdin), (stdout, child_out), (stderr, child_err) = os.pipe(), os.pipe(), os.pipe()
        child = KeptChild(0, FdStream(stdin), FdStream(stdout), FdStream(stderr))
        request = {
            "argv": list(command.argv),
            "walls": command.walls,
            "env": dict(env),
            "cwd": str(cwd),
            "litter": [str(cwd / name) for name in litter],
        }
        try:
            reply = await self._ask("spawn", [child_in, child_out, child_out if merge_stderr else child_err], **request)
        finally:
            for file in (child_in, child_out, child_err):
                os.close(file)
        if "error" in reply:
            child.close()
            raise SpawnError(argv[0], reply["error"])
        child.pid = reply["pid"]
        self._children[child.pid] = child
        self._deliver_exits()
        return child

    async def capture(
        self, argv: Sequence[str], env: Mapping[str, str], cwd: Path, *, limit: int, merge_stderr: bool = True
    ) -> Captured:
        """Run a command with no input until it exits. If this is cancelled, the next sweep ends the command."""
        child = await self.spawn(argv, env, cwd, merge_stderr=merge_stderr)
        child.stdin.close()
        output, size, done = bytearray(), 0, trio.Event()

        async def collect() -> None:
            nonlocal size
            async for chunk in child.stdout:
                output.extend(chunk)
                del output[:-limit]
                size += len(chunk)
            done.set()

        async def discard() -> None:
            async for _ in child.stderr:
                pass

        with contextlib.closing(child):
            async with trio.open_nursery() as nursery:
                nursery.start_soon(collect)
                nursery.start_soon(discard)
                await child.drained(done)
                nursery.cancel_scope.cancel()
        return Captured(child.code, bytes(output), size > limit)

    def signal(self, child: KeptChild, number: int) -> None:
        self._send("signal", pid=child.pid, number=number)

    def expire_after(self, seconds: float) -> None:
        self._send("expire", seconds=seconds)

    def keep_touching(self, path: Path) -> None:
        self._send("keep_touching", path=str(path))

    async def sweep(self) -> list[Json]:
        """End every process of the run, and list those that were still running."""
        with trio.fail_after(keeper.TERM_GRACE + keeper.KILL_LIMIT + 10):
            return objs((await self._ask("sweep")).get("reaped"))

    async def listen(self) -> None:
        buffer = b""
        while True:
            await trio.lowlevel.wait_readable(self._link)
            try:
                data = self._link.recv(2**20)
            except OSError:
                data = b""
            if not data:
                raise KeeperLost(f"the process that keeps the agent's process tree {self._keeper_fate()}")
            *lines, buffer = (buffer + data).split(b"\n")
            for message in map(json.loads, lines):
                if "exited" in message:
                    self._exits[message["exited"]] = message["code"]
                else:
                    self._replies[message["ticket"]] = message
            self._deliver_exits()
            self._changed.set()
            self._changed = trio.Event()

    def _keeper_fate(self) -> str:
        """Why the link closed. Only the keeper's exit closes it, so the wait is short."""
        try:
            _, stderr = self._keeper.communicate(timeout=_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            return "stopped answering"
        code = self._keeper.returncode
        if code < 0:
            return f"was killed by signal {-code}"
        last_line = stderr.decode(errors="replace").strip().rpartition("\n")[2]
        return f"crashed: {last_line}" if last_line else f"exited with status {code}"

    def _deliver_exits(self) -> None:
        for pid in self._exits.keys() & self._children.keys():
            child = self._children.pop(pid)
            child.code = self._exits.pop(pid)
            child.exited.set()

    async def _ask(self, action: str, files: Sequence[int] = (), **fields: object) -> Json:
        ticket = next(self._tickets)
        self._send(action, files, ticket=ticket, **fields)
        while ticket not in self._replies:
            await self._changed.wait()
        return self._replies.pop(ticket)

    def _send(self, action: str, files: Sequence[int] = (), **fields: object) -> None:
        line = json.dumps({"do": action, **fields}).encode() + b"\n"
        with contextlib.suppress(OSError):  # `listen` reports a lost keeper.
            sent = socket.send_fds(self._link, [line], files) if files else 0
            self._link.sendall(line[sent:])


@contextlib.asynccontextmanager
async def kept(preferred: Path | None = None, held_open: Sequence[int] = ()) -> AsyncIterator[Processes]:
    """A keeper for the length of the block. Afterwards none of its processes or scratch files is left."""
    places = [*([str(preferred)] if preferred and os.access(preferred, os.W_OK) else []), tempfile.gettempdir()]
    base = next((place for place in places if len(os.fsencode(place)) < _LONGEST_SCRATCH), "/tmp")
    scratch = Path(tempfile.mkdtemp(prefix="guard-run-", dir=base))
    (scratch / _AGENTS_PART).mkdir(0o700)
    adopts = keeper.adopt_orphans()  # Should the keeper itself be killed, its processes come to guard.
    # A shell that `exec`s guard leaves it that shell's children, which are not the run's.
    inherited = frozenset(child.pid for child in psutil.Process().children()) if _has_children() else frozenset[int]()
    ours, theirs = socket.socketpair()
    packages = Path(psutil.__file__).parents[1]  # Even without -S, -I would hide a `pip install --user`.
    with theirs:
        process = subprocess.Popen(
            [
                sys.executable,
                "-I",
                "-S",
                keeper.__file__,
                str(theirs.fileno()),
                scratch,
                packages,
                *map(str, held_open),
            ],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            cwd="/",
            pass_fds=[theirs.fileno(), *held_open],
            start_new_session=True,
        )
    ours.settimeout(10)
    try:
        async with trio.open_nursery() as nursery:
            processes = Processes(ours, process, scratch)
            nursery.start_soon(processes.listen)
            yield processes
            nursery.cancel_scope.cancel()
    finally:
        ours.close()
        if process.returncode is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=keeper.TERM_GRACE + keeper.KILL_LIMIT + 1)
        if process.returncode != 0:
            if adopts:
                keeper.sweep(keeper.AdoptingTree(inherited), lambda pid, code: None)
            shutil.rmtree(scratch, ignore_errors=True)


def _has_children() -> bool:
    return keeper.reap(lambda pid, code: None)
