"""Dividing a batch's totals among its tasks. It does no I/O.

Runs hold the total themselves, through the ledger. Reservations decide who gets it: a task starts only if what it is
expected to need is free, so that a short total finishes some tasks and does not cut off many.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from guardrun.supervisor.live.limits.ledger import Amounts, is_used_up

_GREEDY = 3  # Times what a finished task took on average.
_WORTH_A_START = 5  # Steps. Less would finish no other task.


@dataclass
class _Account:
    caps: Amounts
    spent: Amounts = field(default_factory=dict)
    steps: Counter[str] = field(default_factory=Counter)


class Purse:
    def __init__(self, totals: Amounts) -> None:
        """Only what has a total is named, here and in a task's `caps`."""
        self.left = dict(totals)
        self._running: dict[str, _Account] = {}
        self._finished = 0
        self._spent_by_finished: Counter[str] = Counter()

    def charge(self, amounts: Mapping[str, float], task: str | None = None) -> None:
        for name in self.left:
            self.left[name] -= amounts[name]
            if task and amounts[name] and (account := self._running.get(task)):
                account.spent[name] = account.spent.get(name, 0) + amounts[name]
                account.steps[name] += 1

    def open(self, task: str, caps: Amounts) -> None:
        self._running[task] = _Account(caps)

    def close(self, task: str, in_all: Amounts) -> None:
        """`in_all` is what the run's report says, which may be more than it told the ledger."""
        charged = self._running.pop(task).spent
        self.charge({name: max(in_all[name] - charged.get(name, 0), 0) for name in self.left})

    def learn(self, finished_for: Amounts) -> None:
        self._finished += 1
        self._spent_by_finished.update(finished_for)

    def used_up(self) -> str | None:
        return next((name for name, left in self.left.items() if is_used_up(left)), None)

    def has_room_for(self, caps: Amounts) -> bool:
        """A task that would run alone gets whatever is left, since it may need less than is expected."""
        return not self._running or all(self._free(name) >= self._need(name, caps) - 1e-9 for name in self.left)

    def is_greedy_for(self, task: str, waiting: int) -> str | None:
        """The total of which this task has had far more than its share, and is now using what the others need."""
        account = self._running[task]
        is_greedy = self._is_above_average if self._finished else self._has_had_most
        uncapped = (name for name in account.spent if name not in account.caps)
        return next((name for name in uncapped if is_greedy(name, account, waiting)), None)

    def _is_above_average(self, name: str, account: _Account, waiting: int) -> bool:
        usual, free = self._need(name, {}), self._free(name)
        is_needed = waiting > 0 or free < self.left[name]
        return is_needed and 0 < _GREEDY * usual < account.spent[name] and free < usual * (waiting + 1)

    def _has_had_most(self, name: str, account: _Account, waiting: int) -> bool:
        """With no average to go by, it may spend as much as it leaves."""
        step = account.spent[name] / account.steps[name]
        return waiting > 0 and _WORTH_A_START * step <= self.left[name] <= account.spent[name]

    def _need(self, name: str, caps: Amounts) -> float:
        """What finished tasks took on average, within the task's own cap. Nothing is reserved on no knowledge."""
        usual = [self._spent_by_finished[name] / self._finished] if self._finished else []
        return min([*usual, *([caps[name]] if name in caps else [])], default=0)

    def _free(self, name: str) -> float:
        unspent = (self._need(name, each.caps) - each.spent.get(name, 0) for each in self._running.values())
        return self.left[name] - sum(max(amount, 0) for amount in unspent)
