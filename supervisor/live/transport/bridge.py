"""The private socket on which an agent's command hooks reach the live run."""

from __future__ import annotations

import contextlib
import itertools
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import trio

from guardrun.drivers.base import TICKET
from guardrun.drivers.common.framing import MAX_LINE, encode, parse
from guardrun.drivers.common.shapes import Json

RELAY = Path(__file__).with_name("relay.py")


class HookBridge:
    def __init__(self, path: Path, deliver: Callable[[Json], None]) -> None:
        self.command = shlex.join([sys.executable, "-I", "-S", str(RELAY), str(path)])
        self._path = path
        self._deliver = deliver
        self._tickets = itertools.count(1)
        self._waiting: dict[int, trio.MemorySendChannel[bytes]] = {}

    async def serve(self, task_status: trio.TaskStatus[Any] = trio.TASK_STATUS_IGNORED) -> None:
        await trio.Path(self._path).unlink(missing_ok=True)
        with trio.socket.socket(trio.socket.AF_UNIX, trio.socket.SOCK_STREAM) as listener:
            await listener.bind(str(self._path))
            listener.listen(128)
            await trio.serve_listeners(self._relay, [trio.SocketListener(listener)], task_status=task_status)

    def answer(self, ticket: int, frame: Json | None) -> None:
        if waiting := self._waiting.pop(ticket, None):
            waiting.send_nowait((encode(frame) if frame else b"") + b"\n")

    async def _relay(self, stream: trio.SocketStream) -> None:
        with contextlib.suppress(trio.BrokenResourceError):
            payload = bytearray()
            async for chunk in stream:
                payload += chunk[: MAX_LINE + 1 - len(payload)]
            ticket = next(self._tickets)
            self._waiting[ticket], replies = trio.open_memory_channel[bytes](1)
            self._deliver({**parse(bytes(payload)), TICKET: ticket})
            await stream.send_all(await replies.receive())
