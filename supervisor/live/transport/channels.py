"""The pipes, hook socket, followed files and server of one agent process: frames come out, and commands go in."""

from __future__ import annotations

import contextlib
import os
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, assert_never

import trio

from guardrun.drivers.base import (
    EXIT,
    HOOK,
    HTTP,
    SOCKET,
    STDERR,
    STDOUT,
    Answer,
    CloseInput,
    Command,
    Disconnect,
    Follow,
    FollowFolder,
    HttpRequest,
    Launch,
    Publish,
    Send,
    SendText,
    Signal,
)
from guardrun.drivers.common.framing import Framer, Lines, encode
from guardrun.drivers.common.shapes import Json
from guardrun.supervisor.live.process import overlay
from guardrun.supervisor.live.process.processes import Child, Processes
from guardrun.supervisor.live.transport.bridge import HookBridge

if TYPE_CHECKING:
    from guardrun.supervisor.live.transport.loopback import Loopback

_POLL_SECONDS = 0.25
_LONGEST_STDERR_LINE = 2**16
_UNWRITTEN = 10_000  # Frames queued for an agent that has stopped reading. A deadline will end it.


class FollowedFile:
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


class Channels:
    _child: Child

    def __init__(
        self,
        processes: Processes,
        deliver: Callable[[str, Json], None],
        sent: Callable[[str, Json], None],
        keep_secret: Callable[[str], None],
    ) -> None:
        self.hooks = HookBridge(processes.scratch / "hooks", self._hooked)
        self.stderr_tail: deque[str] = deque(maxlen=20)
        self.gone = trio.Event()  # The agent has exited, and all that it wrote is delivered.
        self._processes = processes
        self._deliver = deliver
        self._sent = sent
        self._keep_secret = keep_secret
        self._server: Loopback | None = None
        self._folders: set[FollowFolder] = set()
        self._followed: dict[str, tuple[str, FollowedFile]] = {}
        self._outbox, self._unwritten = trio.open_memory_channel[bytes](_UNWRITTEN)

    async def open(self, launch: Launch, cwd: Path, nursery: trio.Nursery) -> Child:
        await nursery.start(self.hooks.serve)
        if launch.overlay:
            overlay.build(launch.overlay)
        self._child = await self._processes.spawn(launch.argv, launch.env, cwd, litter=launch.litter)
        if launch.server:
            from guardrun.supervisor.live.transport.loopback import Loopback  # Slow to import, and few agents need it.

            self._server = Loopback(launch.server, self._deliver, self._keep_secret)
            nursery.start_soon(self._server.run)
        for task in (self._read_until_exit, self._write, self._poll):
            nursery.start_soon(task)
        self.perform(launch.opening)
        return self._child

    def perform(self, commands: Iterable[Command]) -> None:
        for command in commands:
            match command:
                case Send():
                    self._queue(encode(command.frame) + b"\n")
                    self._sent("stdin", command.frame)
                case SendText():
                    self._queue(command.text.encode(errors="replace"))
                    self._sent("stdin", {"text": command.text})
                case CloseInput():
                    self._outbox.close()
                case Answer():
                    self.hooks.answer(command.ticket, command.frame)
                    self._sent(HOOK, command._asdict())
                case Follow():
                    if command.path not in self._followed:
                        self._followed[command.path] = (command.channel, FollowedFile(command.path))
                case FollowFolder():
                    if command not in self._folders:
                        self._folders.add(command)
                        self._discover(command, from_start=False)
                case HttpRequest() | Publish() | Disconnect():
                    assert self._server, "only a launch with a server can talk to one"
                    self._server.perform(command)
                    self._sent(HTTP if isinstance(command, HttpRequest) else SOCKET, command._asdict())
                case Signal():
                    self._processes.signal(self._child, command.number)
                    self._sent("signal", command._asdict())
                case _:
                    assert_never(command)

    def _queue(self, data: bytes) -> None:
        with contextlib.suppress(trio.WouldBlock, trio.ClosedResourceError):
            self._outbox.send_nowait(data)

    async def _write(self) -> None:
        with contextlib.suppress(trio.BrokenResourceError), contextlib.closing(self._child.stdin):
            async for data in self._unwritten:
                await self._child.stdin.send_all(data)

    async def _read_until_exit(self) -> None:
        done = (trio.Event(), trio.Event())
        async with trio.open_nursery() as readers:
            readers.start_soon(self._read_text if self._server else self._read_frames, self._child.stdout, done[0])
            readers.start_soon(self._read_text, self._child.stderr, done[1])
            await self._child.drained(*done)
            readers.cancel_scope.cancel()
        self._catch_up()
        self._deliver(EXIT, {"code": self._child.code})
        self.gone.set()

    async def _read_frames(self, stream: trio.abc.ReceiveStream, done: trio.Event) -> None:
        framer = Framer()
        try:
            async for chunk in stream:
                self._catch_up()
                for frame in framer.feed(bytes(chunk)):
                    self._deliver(STDOUT, frame)
        finally:
            for frame in framer.finish():
                self._deliver(STDOUT, frame)
            done.set()

    async def _read_text(self, stream: trio.abc.ReceiveStream, done: trio.Event) -> None:
        lines = Lines(_LONGEST_STDERR_LINE)
        try:
            async for chunk in stream:
                self._printed(lines.feed(bytes(chunk)), stream)
        finally:
            self._printed(lines.finish(), stream)
            done.set()

    def _printed(self, lines: list[bytes], stream: trio.abc.ReceiveStream) -> None:
        for line in lines:
            if said := line.decode(errors="replace").rstrip():
                if self._server:
                    self._server.overhear(said)
                if stream is self._child.stderr:
                    self.stderr_tail.append(said)
                self._deliver(STDERR, {"text": said})

    def _hooked(self, frame: Json) -> None:
        self._catch_up()
        if self._server:
            self._server.deliver_in_turn(HOOK, frame)
        else:
            self._deliver(HOOK, frame)

    async def _poll(self) -> None:
        while True:
            await trio.sleep(_POLL_SECONDS)
            self._catch_up()

    def _catch_up(self) -> None:
        """What the agent wrote to a file before it spoke on another channel is delivered first."""
        for folder in self._folders:
            self._discover(folder, from_start=True)
        for channel, file in list(self._followed.values()):
            for frame in file.new_frames():
                self._deliver(channel, frame)

    def _discover(self, folder: FollowFolder, *, from_start: bool) -> None:
        with contextlib.suppress(OSError, ValueError):
            for file in Path(folder.path).glob("*.jsonl"):
                if (path := str(file)) not in self._followed:
                    self._followed[path] = (folder.prefix + file.stem, FollowedFile(path, from_start=from_start))
