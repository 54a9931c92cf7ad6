"""What an agent has set going and not seen through: a subagent that died, or a wake-up that will never come."""

from __future__ import annotations

from guardrun.drivers.common.shapes import remember
from guardrun.drivers.events import Kind, SubagentFailed, SubagentStarted, ToolCall
from guardrun.supervisor.judge.judgement import Judgement


class LooseEnds:
    """A sink."""

    def __init__(self) -> None:
        self._dead: dict[str, SubagentFailed] = {}
        self._has_wake_up = False

    @property
    def dead_subagent(self) -> SubagentFailed | None:
        """One after whose death nothing was written or delegated. To look at its work is not to take it up."""
        return next(iter(self._dead.values()), None)

    def take_wake_up(self) -> bool:
        """Whether the agent has asked to be woken since the last time. The request ends with its process."""
        had, self._has_wake_up = self._has_wake_up, False
        return had

    def hear(self, judgement: Judgement) -> None:
        event, analysis = judgement.event, judgement.analysis
        match event:
            case SubagentFailed():
                remember(self._dead, event.agent, event)
            case SubagentStarted():
                self._dead.pop(event.agent, None)
            case ToolCall(defers=True):
                self._has_wake_up = True
            case ToolCall() if analysis and not event.agent and not any(each.refuses for each in judgement.decisions):
                if event.kind in (Kind.SUBAGENT, Kind.EDIT) or analysis.writes or analysis.acts:
                    self._dead.clear()
