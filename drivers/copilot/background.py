"""What Copilot CLI has going on in the background. It answers the prompt only when all of that has ended."""

from __future__ import annotations

import re

from guardrun.drivers.common.shapes import remember
from guardrun.drivers.events import CommandEnded, Event, Pending, ToolResult

_SHELL_ID = r"<command (?:started in background )?with shellId: ([^\s>]+)[^\n]*>\s*\Z"  # Not a detached one.


class Background:
    def __init__(self) -> None:
        self.subagents: dict[str, None] = {}
        self.commands: dict[str, str] = {}  # By its shell's id: the call that started each.

    @property
    def pending(self) -> Pending:
        return Pending(len(self.subagents), len(self.commands), busy=True)

    def note(self, result: ToolResult) -> None:
        if result.background and (found := re.search(_SHELL_ID, result.output[-1000:])):
            remember(self.commands, found[1], result.id)

    def ended(self, shell: str) -> list[Event]:
        return [CommandEnded(self.commands.pop(shell)), self.pending] if shell in self.commands else []
