"""A scripted agent that talks to a judge the way a live run does."""

from __future__ import annotations

import json
from typing import Any

from guardrun.drivers.events import MAIN, Action, Decision, Event, Kind, StepStarted, ToolCall, ToolResult
from guardrun.supervisor.judge.judge import Judge


class Session:
    """Every event also goes to a judge that is saved and reloaded each time, and the two must agree."""

    def __init__(self, **settings: Any) -> None:
        self._settings = settings
        self.judge = Judge(**settings)
        self._saved = json.dumps(self.judge.state())
        self.decisions: list[Decision] = []
        self.now: float | None = None
        self.ran = 0
        self.sinks = ()

    def send(self, event: Event) -> list[Decision]:
        self.latest = self.judge.judge(event, self.now)
        for sink in self.sinks:
            sink.hear(self.latest)
        decisions = self.latest.decisions
        reloaded = Judge(**self._settings, state=json.loads(self._saved))
        assert reloaded.judge(event, self.now).decisions == decisions
        assert self.judge.faults == reloaded.faults == []
        self._saved = json.dumps(reloaded.state())
        self.decisions += decisions
        return decisions

    def call(
        self, tool: str, kind: Kind, args: dict[str, Any], output: str = "", ok: bool | None = True, agent: str = MAIN
    ) -> Action | None:
        """Make a call, which runs unless it is refused. Once the run is stopped, nothing happens."""
        if any(each.action == Action.STOP and each.enforced for each in self.decisions):
            return Action.STOP
        call_id = f"c{self.judge.calls}"
        self.send(StepStarted(agent))
        decisions = self.send(ToolCall(call_id, tool, kind, args, agent))
        if any(each.action != Action.STEER and each.enforced for each in decisions):
            self.send(ToolResult(call_id, decisions[0].message, ok=False, agent=agent, refused=True))
        else:
            self.ran += 1
            self.send(ToolResult(call_id, output, ok, agent))
        return decisions[0].action if decisions else None

    def sh(self, command: str, output: str = "", ok: bool | None = True, agent: str = MAIN) -> Action | None:
        return self.call("Bash", Kind.SHELL, {"command": command}, output, ok, agent)

    def read(self, path: str, output: str, agent: str = MAIN, **args: Any) -> Action | None:
        return self.call("Read", Kind.READ, {"file_path": path, **args}, output, agent=agent)

    def write(self, path: str, content: str, agent: str = MAIN) -> Action | None:
        return self.call("Write", Kind.EDIT, {"file_path": path, "content": content}, "Written.", agent=agent)

    def edit(self, path: str, old: str, new: str, error: str = "") -> Action | None:
        args = {"file_path": path, "old_string": old, "new_string": new}
        return self.call("Edit", Kind.EDIT, args, error or "Updated.", ok=not error)

    def wait(self, seconds: float) -> None:
        self.now = (self.now or 0) + seconds

    @property
    def story(self) -> list[tuple[str, str, int | None]]:
        return [(each.action, each.detector, each.call_index) for each in self.decisions]

    def first(self, action: Action) -> tuple[str, int | None] | None:
        return next(((detector, index) for done, detector, index in self.story if done == action), None)


def name(number: int) -> str:
    """A word of its own for each number."""
    return "".join(chr(ord("a") + int(digit)) for digit in f"{number:04}") + "x"


def page(start: int, length: int = 40) -> str:
    return "\n".join(f"{line}\tvalue_{line} = compute({line})" for line in range(start, start + length))
