"""What an agent has set going and not seen through: a subagent, a wake-up, a stash, its edits or a struggle."""

from __future__ import annotations

from guardrun.drivers.common.shapes import remember
from guardrun.drivers.events import HandedOver, Kind, SubagentFailed, SubagentStarted, ToolCall, ToolResult
from guardrun.reports.endings import EndReason
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.judgement import Judgement


class LooseEnds:
    """A sink."""

    def __init__(self) -> None:
        self._dead: dict[str, SubagentFailed] = {}
        self._wake_up: str | None = None  # The call that asked for one.
        self._wake_up_failed = False
        self.has_stashed_for_a_moment = False  # One call both stashed and meant to pop.
        self.has_struggled = False  # guard stopped a loop, or steered it for wandering.
        self._edits: dict[str, None] = {}
        self._edit_has_failed = self._edit_may_have_landed = False

    @property
    def has_every_edit_failed(self) -> bool:
        return self._edit_has_failed and not self._edit_may_have_landed

    @property
    def dead_subagent(self) -> SubagentFailed | None:
        """One after whose death nothing was written or delegated. To look at its work is not to take it up."""
        return next(iter(self._dead.values()), None)

    def take_wake_up(self) -> bool:
        """Whether the agent has asked to be woken since the last time. The request ends with its process."""
        had, self._wake_up = self._wake_up is not None, None
        return had

    def hear(self, judgement: Judgement) -> None:
        event, analysis = judgement.event, judgement.analysis
        has_looped = any(each.enforced and each.end_reason == EndReason.LOOP for each in judgement.decisions)
        self.has_struggled = self.has_struggled or has_looped or judgement.stretch is not None
        match event:
            case HandedOver():  # A stash is still there. The rest went with the last agent.
                self._dead, self._edits, self._wake_up = {}, {}, None
                self._edit_has_failed = self._edit_may_have_landed = False
            case SubagentFailed():
                remember(self._dead, event.agent, event)
            case SubagentStarted():
                self._dead.pop(event.agent, None)
            case ToolCall(defers=True):
                self._wake_up, self._wake_up_failed = event.id, False
            case ToolResult() if event.id == self._wake_up:
                self._wake_up_failed = event.ok is False
            case ToolCall() if analysis and not any(each.refuses for each in judgement.decisions):
                self._note_call(analysis)
            case ToolResult() if event.id in self._edits:
                del self._edits[event.id]
                self._edit_has_failed = self._edit_has_failed or event.ok is False
                self._edit_may_have_landed = self._edit_may_have_landed or event.ok is not False

    def _note_call(self, analysis: CallAnalysis) -> None:
        call = analysis.call
        if self._wake_up_failed:  # It was told that it cannot be woken, and went on with the work.
            self._wake_up = None
        if call.kind is Kind.EDIT:
            remember(self._edits, call.id, None)
        if not call.agent and (call.kind in (Kind.SUBAGENT, Kind.EDIT) or analysis.writes or analysis.acts):
            self._dead.clear()
        stashing = [command.argv for command in analysis.running(("git",)) if "stash" in command.argv]
        if len(stashing) > 1 and "pop" in stashing[-1]:
            self.has_stashed_for_a_moment = True
