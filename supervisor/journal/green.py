"""Which of a run's states `--to green` means."""

from __future__ import annotations


class GreenStates:
    """States are known by their digests. One on which `--verify` failed is not green, whatever else passed on it."""

    def __init__(self) -> None:
        self._calls: dict[str, int] = {}  # The last call that passed a check on each state.
        self._failed: set[str] = set()

    @property
    def last_call(self) -> int | None:
        return max((call for state, call in self._calls.items() if state not in self._failed), default=None)

    def check_passed(self, state: str, call: int) -> None:
        self._calls[state] = call

    def verify_passed(self, state: str, call: int) -> None:
        self._failed.discard(state)
        self._calls[state] = call

    def verify_failed(self, state: str) -> None:
        self._failed.add(state)
