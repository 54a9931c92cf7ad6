"""A run's entries in the state, and its budget. Only its own thread touches the database, so no run waits on it."""

from __future__ import annotations

import threading
import time
from collections import deque

from guardrun.drivers.common.shapes import Json, text
from guardrun.drivers.events import Action, BudgetSeen, Decision, Event, QuotaSeen, ToolCall
from guardrun.reports.endings import Ending, EndReason
from guardrun.reports.plain import subject
from guardrun.reports.report import MAX_LISTED, Report
from guardrun.supervisor.live.spec import RunSpec
from guardrun.supervisor.state import budget, database, usage_endpoint
from guardrun.supervisor.state.budget import Window
from guardrun.supervisor.state.sessions import SUPERVISED, SessionRows

FIRST_LOOK_SECONDS = 4.0
_SYNC_SECONDS = 2.0
_LAST_SYNC_SECONDS = 1.5


class QuotaSync:
    """If the state cannot be used, the budget still holds for what this run counts and is told."""

    def __init__(self, job: RunSpec, harness: str, report: Report) -> None:
        self.has_budget = job.counts and budget.is_configured(job.settings, harness)
        self.looked = threading.Event()
        self._job, self._harness, self._report = job, harness, report
        self._unsaved: deque[tuple[Decision, str | None]] = deque()
        self._readings: dict[int, tuple[QuotaSeen, float, int]] = {}  # By window: with its time, and the steps by then.
        self._saved_readings: dict[int, tuple[QuotaSeen, float, int]] = {}
        self._saved_calls = 0
        self._snapshot = budget.empty_windows(job.settings, harness), 0  # With the steps that it includes.
        self._last_call: ToolCall | None = None
        self._warned: list[int] = []
        self._shortage = ""
        self._problem: str | None = None
        self._ending: str | None = None
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._keep_in_step, daemon=True)
        self._thread.start()

    def hear(self, item: Event | Decision) -> None:
        match item:
            case ToolCall():
                self._last_call = item
            case QuotaSeen():
                self._readings = self._readings | {item.minutes: (item, time.time(), self._report.steps)}
            case Decision() if item.action is not Action.REFUSE and len(self._unsaved) < MAX_LISTED:
                self._unsaved.append((item, subject(self._last_call) if item.tool and self._last_call else None))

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
        seen = budget.standing(self._windows(), self._job.settings, self._warned)
        is_news, self._shortage = seen.warning or seen.shortage != self._shortage, seen.shortage
        return seen if is_news else None

    def spent(self) -> Ending | None:
        window = budget.spent(self._windows(), self._job.settings) if self.has_budget else None
        if window is None:
            return None
        accuracy = "exact" if window.is_exact(time.time()) else "estimated"
        used = f"{window.percent():.0f}% of the {window.title} request budget is used ({accuracy})"
        resets_at = window.reading.resets_at if window.reading else None
        return Ending(
            EndReason.BUDGET, f"{used}, and the rest is the reserve. See `guard budget`.", resets_at=resets_at
        )

    def _windows(self) -> list[Window]:
        (stored, included), steps, found = self._snapshot, self._report.steps, []
        for window in stored:
            reading, at, steps_then = self._readings.get(window.minutes, (None, 0.0, 0))
            current = window.plus(steps - included)
            found.append(
                current.with_reading(reading, at, steps - steps_then) if reading and at > window.read_at else current
            )
        return found

    def _keep_in_step(self) -> None:
        while self._job.counts:
            is_last = self._over.is_set()
            try:
                job = self._job
                unasked = None if is_last else usage_endpoint.refresh(job.state, job.settings, self._harness, job.env)
                self._sync()
                self._problem = f"{unasked}." if unasked else None
            except Exception as error:
                self._problem = str(error)
            self.looked.set()
            if is_last:
                return
            self._over.wait(_SYNC_SECONDS)

    def _sync(self) -> None:
        report, now, readings = self._report, time.time(), self._readings
        steps, calls, decisions = report.steps, report.tool_calls, len(self._unsaved)
        with database.writing(self._job.state) as db:
            session = SessionRows(db, SUPERVISED, self._harness, report.run_id, report.workspace, now)
            session.count(requests=steps - self._snapshot[1], calls=calls - self._saved_calls)
            for index in range(decisions):
                decision, about = self._unsaved[index]
                session.add_intervention(decision, about, delivered=decision.enforced)
            for minutes, (reading, at, steps_then) in readings.items():
                if readings[minutes] != self._saved_readings.get(minutes):
                    budget.save_reading(db, self._harness, reading, at, max(steps - steps_then, 0))
            session.set_ending(self._ending)
            if session.is_new:
                session.set_task(report.task)
                database.prune(db, self._job.state, self._job.settings.retention_days, now)
            windows = budget.windows(db, self._job.settings, self._harness, now)
        self._snapshot, self._saved_calls, self._saved_readings = (windows, steps), calls, readings
        for _ in range(decisions):
            self._unsaved.popleft()
