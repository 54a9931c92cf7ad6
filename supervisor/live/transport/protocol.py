"""What a launch needs from the connection to its agent."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import trio

from guardrun.drivers.base import Command, Launch
from guardrun.drivers.common.shapes import Json

Arrival = tuple[str, Json]  # A frame, after the channel that it came on.


class Transport(Protocol):
    @property
    def has_exited(self) -> bool: ...

    @property
    def stderr_tail(self) -> Sequence[str]: ...

    async def open(self, launch: Launch, nursery: trio.Nursery) -> None:
        """Start the agent."""

    async def receive(self) -> list[Arrival]:
        """What has come since the last time, oldest first. It waits for something, but may still find nothing."""

    async def perform(self, command: Command) -> None: ...

    async def sweep(self) -> list[Json]:
        """End every process of the agent's, and list those that were still running."""

    def close(self) -> None: ...
