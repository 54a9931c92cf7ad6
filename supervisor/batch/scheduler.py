"""Running a batch's tasks, so many at a time, until none is left that may start."""

from __future__ import annotations

import contextlib
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from guardrun.reports import folders
from guardrun.reports.endings import EndReason
from guardrun.supervisor.batch.attempts import AGENT_IS_OUT, Attempt
from guardrun.supervisor.batch.child import Child
from guardrun.supervisor.batch.folder import BatchFolder
from guardrun.supervisor.batch.plan import Task
from guardrun.supervisor.batch.progress import Progress
from guardrun.supervisor.batch.purse import Purse
from guardrun.supervisor.batch.results import Results
from guardrun.supervisor.batch.starts import Start, going_on
from guardrun.supervisor.branch import orphans
from guardrun.supervisor.live import unstarted
from guardrun.supervisor.live.limits.ledger import COST, GIVE_WAY, TOTAL_FLAGS, amounts_in

_POLL_SECONDS = 0.05
_GRACE_SECONDS = 60  # For an interrupted run to save its work. After a kill, its helpers do that.


class Scheduler:
    def __init__(
        self,
        starts: Sequence[Start],
        jobs: int,
        folder: BatchFolder,
        purse: Purse,
        results: Results,
        progress: Progress,
        state: Path,
        env: Mapping[str, str],
    ) -> None:
        self._waiting, self._jobs = deque(starts), jobs
        self._last: deque[Start] = deque()  # Those that gave way. They go on when all others have ended.
        self._folder, self._purse, self._results, self._progress = folder, purse, results, progress
        self._state, self._env = state, env
        self._running: list[Child] = []
        self._agents_out: dict[str, str] = {}  # Why, by agent.
        self._halt: str | None = None  # Why no task may start.
        self._gave_way: set[str] = set()  # The tasks that were told to. None does so twice.
        self._kill_at: float | None = None

    def run(self, signalled: Callable[[], int | None]) -> None:
        try:
            while self._waiting or self._running or self._last:
                self._heed(signalled())
                ended = [child for child in self._running if child.has_ended]
                for task, usage in self._folder.spending():  # After that look, so that all of theirs is in.
                    self._purse.charge(amounts_in(usage), task)
                for child in ended:
                    self._settle(child)
                self._hold_back_the_greedy()
                self._start_what_may()
                self._results.keep_current()
                self._progress.show(self._running, len(self._waiting) + len(self._last), self._purse.left)
                time.sleep(_POLL_SECONDS)
        finally:
            for child in self._running:
                child.close()

    def _heed(self, signal: int | None) -> None:
        if signal and self._kill_at is None:
            self._halt, self._kill_at = "the batch was interrupted", time.monotonic() + _GRACE_SECONDS
            self._progress.note("Interrupted. Each run is saving its work.")
            for child in self._running:
                child.interrupt(signal)
        elif self._kill_at and time.monotonic() > self._kill_at:
            for child in self._running:
                child.kill()

    def _start_what_may(self) -> None:
        if not self._waiting and not self._running:
            self._waiting, self._last = self._last, self._waiting
        while self._waiting and len(self._running) < self._jobs:
            start = self._waiting[0]
            if obstacle := self._obstacle_to(start.task):
                self._results.skipped(self._waiting.popleft().task, obstacle)
            elif self._purse.has_room_for(start.task.caps):
                self._start(start)
            else:
                return

    def _obstacle_to(self, task: Task) -> str | None:
        if self._halt:
            return self._halt
        if name := self._purse.used_up():
            return f"the batch's total is spent ({TOTAL_FLAGS[name]})"
        return self._agents_out[task.agents[0]] if self._agents_out.keys() >= set(task.agents) else None

    def _start(self, start: Start) -> None:
        try:
            self._running.append(Child(start, self._folder, self._purse.left, self._env))
        except OSError as error:
            self._halt = f"a run could not be started ({error.strerror})"
            return
        self._waiting.popleft()
        self._purse.open(start.task.id, start.task.caps)
        self._results.started(start.task)
        self._progress.started(start)

    def _hold_back_the_greedy(self) -> None:
        for child in self._running:
            task = child.task.id
            if task not in self._gave_way and (name := self._purse.is_greedy_for(task, len(self._waiting))):
                self._gave_way.add(task)
                child.gives_way = True
                with contextlib.suppress(OSError):  # The total holds without this.
                    self._folder.ledger.append(GIVE_WAY, run=child.run, of=name)

    def _settle(self, child: Child) -> None:
        self._running.remove(child)
        child.close()
        task, attempt = child.task, self._attempt_by(child)
        self._purse.close(task.id, amounts_in(attempt.usage))
        if attempt.has_finished and attempt.usage:
            self._purse.learn(amounts_in(attempt.usage))
        if attempt.has_unknown_cost and COST in self._purse.left:
            self._halt = self._halt or f"the cost of {task.id} is unknown, so {TOTAL_FLAGS[COST]} cannot be held"
        if attempt.end_reason in AGENT_IS_OUT:
            self._note_agents_out(task, attempt)
        self._results.ended(task)
        goes_on = child.gives_way and attempt.was_cut_off(task.caps)
        self._progress.ended(task, attempt, goes_on=goes_on)
        if goes_on:
            self._last.append(going_on(task, [attempt]))

    def _attempt_by(self, child: Child) -> Attempt:
        status = folders.read_report(child.folder).get("status")
        if status != "ended":
            orphans.recover(self._state)
        if status is None:
            unstarted.store(unstarted.report_of(child.ending_without_report()), child.folder)
        return self._folder.settle(child.task.id, child.run, child.task.digest, child.caps)

    def _note_agents_out(self, task: Task, attempt: Attempt) -> None:
        """Tasks that have another agent to work with still start."""
        cause = (
            "login failed" if attempt.end_reason == EndReason.AUTH_FAILED else "quota is spent or its service is down"
        )
        for agent in attempt.agents_out if attempt.launches > 1 else task.agents[:1]:
            self._agents_out[agent] = f"its agent's {cause}, as {task.id} found"
