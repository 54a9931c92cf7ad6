"""Guessing who made a call, for agents whose hooks do not say."""

from __future__ import annotations

import json
from zlib import crc32

from guardrun.drivers.common.shapes import Json, remember
from guardrun.drivers.events import MAIN, Event, Kind, SubagentEnded, SubagentStarted, ToolCall

_MAX_SUBAGENTS = 32


def fingerprint(call: ToolCall) -> str:
    return f"{crc32(json.dumps([call.tool, call.args], sort_keys=True).encode()):x}"


class CallAttribution:
    """Guesses which agent made a call, where hooks name none.

    Equal calls are dealt round the agents at work, so five subagents that each read one file are no loop.
    """

    def __init__(self, notes: Json) -> None:
        self.subagents: list[str] = notes.setdefault("subagents", [])
        self._dealt: dict[str, int] = notes.setdefault("dealt", {})

    def join(self, name: str) -> list[Event]:
        self.subagents.append(name)
        del self.subagents[:-_MAX_SUBAGENTS]
        return [SubagentStarted(name)]

    def leave(self, name: str) -> list[Event]:
        if name not in self.subagents:
            return []
        self.subagents.remove(name)
        if not self.subagents:
            self._dealt.clear()
        return [SubagentEnded(name)]

    def disband(self) -> list[Event]:
        return [event for name in list(self.subagents) for event in self.leave(name)]

    def attributed(self, call: ToolCall, *, main_works: bool = False) -> ToolCall:
        if not self.subagents or call.kind is Kind.SUBAGENT:
            return call
        agents, key = [*self.subagents, MAIN] if main_works else self.subagents, fingerprint(call)
        turn = self._dealt.get(key, 0)
        remember(self._dealt, key, turn + 1)
        return call._replace(agent=agents[turn % len(agents)])
