"""The pipes, hook socket, followed files and server of one agent process: frames come out, and commands go in."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Callable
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
from guardrun.supervisor.live.process.processes import KeptChild, Processes
from guardrun.supervisor.live.transport.bridge import HookBridge
from guardrun.supervisor.live.transport.followed import FollowedFiles
from guardrun.supervisor.live.transport.protocol import Arrival

if TYPE_CHECKING:
    from guardrun.supervisor.live.transport.loopback import Loopback

_POLL_SECONDS = 0.25
_LONGEST_STDERR_LINE = 2**16
_UNWRITTEN = 10_000  # Frames queued for an agent that has stopped reading. A deadline will end it.
_UNTAKEN_BYTES = 2**22  # Read ahead while a call is held. It is far more than a pipe keeps of an agent that has exited.


class Channels:
    _child: KeptChild

    def __init__(
        self, processes: Processes, cwd: Path, sent: Callable[[str, Json], None], keep_secret: Callable[[str], None]
    ) -> None:
        self._processes, self._cwd, self._sent, self._keep_secret = processes, cwd, sent, keep_secret
        self._hooks = HookBridge(processes.scratch / "hooks", self._hooked)
        self.hook_command = self._hooks.command
        self.stderr_tail: deque[str] = deque(maxlen=20)
        self._server: Loopback | None = None
        self._followed = FollowedFiles()
        self._outbox, self._unwritten = trio.open_memory_channel[bytes](_UNWRITTEN)
        self._arrivals: list[Arrival] = []
        self._untaken_bytes = 0
        self._arrived, self._taken = trio.Event(), trio.Event()

    @property
    def has_exited(self) -> bool:
        return self._child.exited.is_set()

    async def open(self, launch: Launch, nursery: trio.Nursery) -> None:
        for secret in launch.secrets:
            self._keep_secret(secret)
        await nursery.start(self._hooks.serve)
        if launch.overlay:
            await trio.to_thread.run_sync(overlay.build, launch.overlay)
        for path, content in launch.files.items():
            await trio.Path(path).parent.mkdir(mode=0o700, exist_ok=True)
            await trio.Path(path).write_text(content, encoding="utf-8")
        own = [f"{launch.overlay.path}/{name}" for name in launch.overlay.files] if launch.overlay else []
        own += launch.files
        self._child = await self._processes.spawn(launch.argv, launch.env, self._cwd, litter=launch.litter, pinned=own)
        if launch.server:
            from guardrun.supervisor.live.transport.loopback import Loopback  # Slow to import, and few agents need it.

            self._server = Loopback(launch.server, self._deliver, self._keep_secret)
            nursery.start_soon(self._server.run)
        nursery.start_soon(self._read_until_exit)
        nursery.start_soon(self._write)
        for command in launch.opening:
            await self.perform(command)

    async def receive(self) -> list[Arrival]:
        with trio.move_on_after(_POLL_SECONDS):
            await self._arrived.wait()
        arrivals, self._arrivals, self._untaken_bytes = self._arrivals, [], 0
        self._taken.set()
        self._arrived, self._taken = trio.Event(), trio.Event()
        if not self._followed.orders:
            return arrivals
        # What the agent wrote to a file before it spoke on another channel comes first.
        return await trio.to_thread.run_sync(self._followed.new_frames, abandon_on_cancel=True) + arrivals

    async def perform(self, command: Command) -> None:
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
                self._hooks.answer(command.ticket, command.frame)
                self._sent(HOOK, command._asdict())
            case Follow() | FollowFolder():
                await self._follow(command)
            case HttpRequest() | Publish() | Disconnect():
                assert self._server, "only a launch with a server can talk to one"
                self._server.perform(command)
                self._sent(HTTP if isinstance(command, HttpRequest) else SOCKET, command._asdict())
            case Signal():
                self._processes.signal(self._child, command.number)
                self._sent("signal", command._asdict())
            case _:
                assert_never(command)

    async def sweep(self) -> list[Json]:
        return await self._processes.sweep()

    def close(self) -> None:
        self._child.close()

    async def _follow(self, order: Follow | FollowFolder) -> None:
        if order not in self._followed.orders:
            await trio.to_thread.run_sync(self._followed.start, order, abandon_on_cancel=True)

    def _deliver(self, channel: str, frame: Json) -> None:
        self._arrivals.append((channel, frame))
        self._arrived.set()

    async def _keep_pace(self, chunk: bytes | bytearray) -> None:
        """An agent that floods its pipes is made to wait, and does not fill guard's memory."""
        self._untaken_bytes += len(chunk)
        if self._untaken_bytes > _UNTAKEN_BYTES:
            self._arrived.set()
            await self._taken.wait()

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
        self._deliver(EXIT, {"code": self._child.code})

    async def _read_frames(self, stream: trio.abc.ReceiveStream, done: trio.Event) -> None:
        framer = Framer()
        try:
            async for chunk in stream:
                for frame in framer.feed(bytes(chunk)):
                    self._deliver(STDOUT, frame)
                await self._keep_pace(chunk)
        finally:
            for frame in framer.finish():
                self._deliver(STDOUT, frame)
            done.set()

    async def _read_text(self, stream: trio.abc.ReceiveStream, done: trio.Event) -> None:
        lines = Lines(_LONGEST_STDERR_LINE)
        try:
            async for chunk in stream:
                if self._server:
                    await self._server.learn_token()
                self._printed(lines.feed(bytes(chunk)), stream)
                await self._keep_pace(chunk)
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
        if self._server:
            self._server.deliver_in_turn(HOOK, frame)
        else:
            self._deliver(HOOK, frame)
