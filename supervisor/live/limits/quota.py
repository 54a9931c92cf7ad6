"""A run's entries in the state, and its budget. Only its own thread touches the database, so no run waits on it."""

from __future__ import annotations

import math
import threading
import time
from collections import deque

import trio

from guardrun.drivers.common.shapes import Json, text
from guardrun.drivers.events import Action, BudgetSeen, Decision, QuotaSeen, ToolCall
from guardrun.reports.endings import Ending, EndReason
from guardrun.reports.plain import subject
from guardrun.reports.report import MAX_LISTED
from guardrun.supervisor.judge.judgement import Judgement
from guardrun.supervisor.live.spec import RunSpec
from guardrun.supervisor.state import budget, database, usage_endpoint
from guardrun.supervisor.state.budget import Window
from guardrun.supervisor.state.sessions import SUPERVISED, SessionRows

_FIRST_LOOK_SECONDS = 4.0
_SYNC_SECONDS = 2.0
_LAST_SYNC_SECONDS = 1.5


class Quotas:
    """A listener. Each agent has a budget of its own, and only that of the current one holds."""

    def __init__(self, spec: RunSpec, harness: str, run_id: str, task: str) -> None:
        self._spec, self._run_id, self._task = spec, run_id, task
        self.current = QuotaSync(spec, harness, run_id, task)

    async def first_look(self) -> None:
        if self.current.has_budget:
            await trio.to_thread.run_sync(self.current.looked.wait, _FIRST_LOOK_SECONDS, abandon_on_cancel=True)

    async def turn_to(self, harness: str, after: Ending) -> None:
        """The last agent's requests are stored first, since the next may share its budget."""
        self.current.end({"end_reason": after.reason.value})
        await trio.to_thread.run_sync(self.current.wait, math.inf, abandon_on_cancel=True)
        self.current = QuotaSync(self._spec, harness, self._run_id, self._task)
        await self.first_look()

    def hear(self, judgement: Judgement) -> None:
        self.current.hear(judgement)

    def end(self, report: Json) -> None:
        self.current.end(report)

    def wait(self, deadline: float) -> list[str]:
        return self.current.wait(deadline)


class QuotaSync:
    """If the state cannot be used, the budget still holds for what this run counts and is told."""

    def __init__(self, spec: RunSpec, harness: str, run_id: str, task: str) -> None:
        self.has_budget = spec.counts and budget.is_configured(spec.settings, harness)
        self.looked = threading.Event()
        self._spec, self._harness, self._run_id, self._task = spec, harness, run_id, task
        self._steps = self._calls = 0
        self._unsaved: deque[tuple[Decision, str | None]] = deque()
        self._readings: dict[int, tuple[QuotaSeen, float, int]] = {}  # By window: with its time, and the steps by then.
        self._saved_readings: dict[int, tuple[QuotaSeen, float, int]] = {}
        self._saved_calls = 0
        self._snapshot = budget.empty_windows(spec.settings, harness), 0  # With the steps that it includes.
        self._warned: list[int] = []
        self._shortage = ""
        self._problem: str | None = None
        self._ending: str | None = None
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._keep_in_step, daemon=True)
        self._thread.start()

    def count_step(self) -> None:
        self._steps += 1

    def hear(self, judgement: Judgement) -> None:
        event = judgement.event
        if isinstance(event, ToolCall):
            self._calls += 1
        elif isinstance(event, QuotaSeen):
            self._readings = self._readings | {event.minutes: (event, time.time(), self._steps)}
        for decision in judgement.decisions:
            if decision.action is not Action.REFUSE and len(self._unsaved) < MAX_LISTED:
                self._unsaved.append((decision, subject(event) if isinstance(event, ToolCall) else None))

    def end(self, report: Json) -> None:
        self._ending = text(report.get("end_reason"))
        self._over.set()

    def wait(self, deadline: float) -> list[str]:
        self._thread.join(min(max(deadline - time.monotonic(), 0), _LAST_SYNC_SECONDS))
        problem = "the state is locked." if self._thread.is_alive() else self._problem
        return [f"The budget may be out of date: {problem}"] if problem and self.has_budget else []

    def news(self) -> BudgetSeen | None:
        """For the judge, if there is any."""
        if not self.has_budget:
            return None
        seen = budget.standing(self._windows(), self._spec.settings, self._warned)
        is_news, self._shortage = seen.warning or seen.shortage != self._shortage, seen.shortage
        return seen if is_news else None

    def spent(self) -> Ending | None:
        window = budget.spent(self._windows(), self._spec.settings) if self.has_budget else None
        if window is None:
            return None
        accuracy = "exact" if window.is_exact(time.time()) else "estimated"
        used = f"{window.percent():.0f}% of the {window.title} request budget is used ({accuracy})"
        resets_at = window.reading.resets_at if window.reading else None
        return Ending(
            EndReason.BUDGET, f"{used}, and the rest is the reserve. See `guard budget`.", resets_at=resets_at
        )

    def _windows(self) -> list[Window]:
        (stored, included), steps, found = self._snapshot, self._steps, []
        for window in stored:
            reading, at, steps_then = self._readings.get(window.minutes, (None, 0.0, 0))
            current = window.plus(steps - included)
            if reading and at > window.read_at:
                current = current.with_reading(reading, at, steps - steps_then)
            has_reset = current.reading and (current.reading.resets_at or math.inf) <= time.time()
            found.append(current._replace(reading=None) if has_reset else current)
        return found

    def _keep_in_step(self) -> None:
        while self._spec.counts:
            is_last = self._over.is_set()
            try:
                spec = self._spec
                unasked = (
                    None if is_last else usage_endpoint.refresh(spec.state, spec.settings, self._harness, spec.env)
                )
                self._sync()
                self._problem = f"{unasked}." if unasked else None
            except Exception as error:
                self._problem = str(error)
            self.looked.set()
            if is_last:
                return
            self._over.wait(_SYNC_SECONDS)

    def _sync(self) -> None:
        now, readings = time.time(), self._readings
        steps, calls, decisions = self._steps, self._calls, len(self._unsaved)
        with database.writing(self._spec.state) as db:
            session = SessionRows(db, SUPERVISED, self._harness, self._run_id, str(self._spec.workspace), now)
            session.count(requests=steps - self._snapshot[1], calls=calls - self._saved_calls)
            for index in range(decisions):
                decision, about = self._unsaved[index]
                session.add_intervention(decision, about, delivered=decision.enforced)
            for minutes, (reading, at, steps_then) in readings.items():
                if readings[minutes] != self._saved_readings.get(minutes):
                    budget.save_reading(db, self._harness, reading, at, max(steps - steps_then, 0))
            session.set_ending(self._ending)
            if session.is_new:
                session.set_task(self._task)
                database.prune(db, self._spec.state, self._spec.settings.retention_days, now)
            windows = budget.windows(db, self._spec.settings, self._harness, now)
        self._snapshot, self._saved_calls, self._saved_readings = (windows, steps), calls, readings
        for _ in range(decisions):
            self._unsaved.popleft()
