"""A run's notifications on one channel, sent from a thread of their own."""

from __future__ import annotations

import queue
import threading
import time
from collections.abc import Callable

from guardrun.drivers.common.shapes import Json
from guardrun.drivers.events import Action
from guardrun.supervisor import notify
from guardrun.supervisor.judge.judgement import Judgement
from guardrun.supervisor.live.state import RunState

MAX_BLOCKS = 10  # More would flood a channel, and trip its rate limit just before the ending.
_SECONDS_AFTER_SILENCE = 0.2


class Notifier:
    def __init__(
        self, name: str, send: Callable[[notify.Notice], str | None], state: RunState, redact: Callable[[str], str]
    ) -> None:
        self._name = name
        self._send = send
        self._state = state
        self._place = redact(str(state.spec.workspace))
        self._blocks = 0
        self._failure: str | None = None
        self._ending = False
        self._silent = False  # The last notice timed out.
        self._queue: queue.SimpleQueue[notify.Notice | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._deliver, daemon=True)
        self._thread.start()

    def hear(self, judgement: Judgement) -> None:
        for decision in judgement.decisions:
            if not decision.enforced or decision.action not in (Action.BLOCK, Action.STOP):
                continue
            if decision.action is Action.BLOCK:
                self._blocks += 1
            if decision.action is Action.STOP or self._blocks <= MAX_BLOCKS:
                self._queue.put(notify.of_decision(decision, self._state.totals.session_id, self._place))

    def end(self, report: Json) -> None:
        self._ending = True
        self._queue.put(notify.of_ending(report))
        self._queue.put(None)

    def wait(self, deadline: float) -> list[str]:
        seconds = max(deadline - time.monotonic(), 0)
        self._thread.join(min(seconds, _SECONDS_AFTER_SILENCE) if self._silent else seconds)
        failure = self._failure or ("no answer in time" if self._thread.is_alive() else None)
        return [f"The {self._name} failed: {failure}."] if failure else []

    def _deliver(self) -> None:
        while notice := self._queue.get():
            began = time.monotonic()
            failure = self._send(notice)
            seconds = time.monotonic() - began
            self._failure, self._silent = failure or self._failure, seconds >= notify.TIMEOUT_S
            # The ending matters most, and a slow channel would not reach it in time.
            while self._ending and self._queue.qsize() > 2 and seconds * self._queue.qsize() > notify.TIMEOUT_S / 2:
                self._queue.get()
