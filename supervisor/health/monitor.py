"""A session's health. It hears what the judge found, decides nothing, and has no clock or I/O."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from guardrun.drivers import events
from guardrun.drivers.common.shapes import Json, remember
from guardrun.drivers.events import MAIN, Event, Outcome
from guardrun.supervisor.health import conduct
from guardrun.supervisor.health.answers import Answers
from guardrun.supervisor.health.constraints import Constraints
from guardrun.supervisor.health.efficiency import Efficiency
from guardrun.supervisor.health.score import Loss, scored
from guardrun.supervisor.health.weights import ERRORS
from guardrun.supervisor.health.work import Work
from guardrun.supervisor.judge.findings import Severity
from guardrun.supervisor.judge.judgement import Judgement

if TYPE_CHECKING:
    from guardrun.supervisor.config.settings import Settings

_SMOOTHING = 0.3  # How far a measure moves towards its present value at each call or answer.


class HealthScorer:
    """Nothing here raises. After a fault the health is unknown, and it does no more work."""

    def __init__(self, settings: Settings, workspace: str = "") -> None:
        self.fault: str | None = None
        self._weights = settings.health_weights
        self._read_only = False
        self._conduct = conduct.BehaviourScore()
        self._efficiency = Efficiency()
        self._answers = Answers()
        self._work = Work()
        self._smoothed: dict[str, Loss] = {}
        self._calls: dict[str, tuple[list[str], bool]] = {}  # Unanswered: what each writes, and whether it loops.
        self._digest: str | None = None
        try:
            self._constraints = Constraints(settings.protect, settings.health_required_files, workspace)
        except Exception as error:
            self._fail(error)

    def hear(self, judgement: Judgement) -> None:
        if self.fault is None:
            try:
                self._hear(judgement)
            except Exception as error:
                self._fail(error)

    def health(self, changed_files: Iterable[str] = ()) -> Json | None:
        """`changed_files` are those that the supervisor knows of, however they were changed."""
        if self.fault is None:
            try:
                self._constraints.note_changes(changed_files)
                losses = [*self._conduct.losses(), *self._smoothed.values(), *self._constraints.losses()]
                return scored(losses, self._weights, self._conduct.loop())
            except Exception as error:
                self._fail(error)
        return None

    def end(self) -> None:
        """The recording is over, whether or not it says so."""
        if self.fault is None:
            self._constraints.turn_is_over = True

    def _fail(self, error: Exception) -> None:
        self.fault = f"{type(error).__name__}: {error}"[:300]

    def _hear(self, judgement: Judgement) -> None:
        event, self._read_only = judgement.event, judgement.read_only
        self._efficiency.hear(event, judgement.now)
        if isinstance(event, events.ToolCall):
            self._on_call(event, judgement)
        elif isinstance(event, events.ToolResult):
            self._on_result(event, judgement)
        else:
            self._follow_turn(event)
            self._follow_setbacks(event)
        for finding in judgement.findings:
            self._conduct.find(finding, getattr(event, "agent", MAIN))
        for decision in judgement.decisions:
            self._conduct.decide(decision)

    def _follow_turn(self, event: Event) -> None:
        match event:
            case events.Text() if event.agent == MAIN and not event.thinking:
                self._answers.say(event.text)
            case events.StepStarted() if event.agent == MAIN:
                self._answers.finish()
                self._smooth()
            case events.WorkspaceSeen():
                if None not in (event.digest, self._digest) and event.digest != self._digest:
                    self._work.note_edit()
                self._digest = event.digest
            case events.Prompted() | events.ContextReset() | events.HandedOver():
                self._conduct.fade(conduct.FRESH_START)
                self._work.start_turn()
            case events.TurnEnded(outcome=Outcome.FINISHED) | events.Closing():
                self._constraints.turn_is_over = True
                self._answers.finish()
                self._smooth()

    def _follow_setbacks(self, event: Event) -> None:
        match event:
            case events.SubagentEnded() if event.agent != MAIN:
                self._conduct.hand_over(event.agent, MAIN)
            case events.Retry():
                self._charge_error("retry", Severity.LOW, event.detail)
            case events.TurnEnded() if event.outcome is not Outcome.FINISHED:
                self._charge_error(event.outcome.value, Severity.CRITICAL, event.detail)

    def _on_call(self, call: events.ToolCall, judgement: Judgement) -> None:
        self._constraints.turn_is_over = False
        written = judgement.analysis.written_paths[:100] if judgement.analysis and self._constraints.exist else []
        remember(self._calls, call.id, (written, any(map(conduct.is_loop, judgement.findings))))

    def _on_result(self, result: events.ToolResult, judgement: Judgement) -> None:
        written, in_loop = self._calls.pop(result.id, ([], False))
        if (attempt := judgement.settled) is None:
            return
        self._work.settle(attempt, result.agent)
        if attempt.edited:
            self._constraints.note_changes(written)
        # A call that the judge has just found to be part of a loop is no way out of it, whatever it changed.
        if attempt.progress and not in_loop:
            self._conduct.fade(conduct.CALL, result.agent)
        if judgement.stretch:
            self._conduct.wander(judgement.stretch.steers, result.agent)
        self._smooth()

    def _charge_error(self, name: str, severity: Severity, detail: str) -> None:
        self._conduct.charge(Loss(name, ERRORS, conduct.COSTS[severity], detail), MAIN)

    def _smooth(self) -> None:
        work = self._work.losses(read_only=self._read_only)
        present = {loss.name: loss for loss in (*self._efficiency.losses(), *self._answers.losses(), *work)}
        for name, loss in (self._smoothed | present).items():
            before = self._smoothed[name].points if name in self._smoothed else 0.0
            points = before + _SMOOTHING * ((loss.points if name in present else 0) - before)
            self._smoothed[name] = loss._replace(points=points)
            if name not in present and points < 0.5:
                del self._smoothed[name]
