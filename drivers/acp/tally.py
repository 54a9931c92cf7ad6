"""Counting tokens of which an agent gives two accounts, when either can be late or leave something out."""

from __future__ import annotations

from guardrun.drivers.common.shapes import count
from guardrun.drivers.events import Event, Usage

_NOTHING = (0, 0, 0, 0)


def usage_of(whole_input: object, output: object, read: object, written: object = 0) -> Usage:
    """From counts in which the input includes the cache."""
    fresh = max(count(whole_input) - count(read) - count(written), 0)
    return Usage(fresh, count(output), count(read), count(written))


class UsageTally:
    """Reports whatever the fuller account has gained."""

    def __init__(self) -> None:
        self._accounts: dict[str, tuple[int, ...]] = {}
        self._reported: tuple[int, ...] = _NOTHING

    def add(self, account: str, usage: Usage, model: str | None) -> list[Event]:
        before = self._accounts.get(account, _NOTHING)
        self._accounts[account] = tuple(sum(pair) for pair in zip(before, usage[:4], strict=True))
        return self._reach(self._accounts[account], model)

    def total(self, usage: Usage, model: str | None) -> list[Event]:
        """Take in an account that states only its sum so far."""
        return self._reach(usage[:4], model)

    def _reach(self, total: tuple[int, ...], model: str | None) -> list[Event]:
        gained = [max(now - known, 0) for now, known in zip(total, self._reported, strict=True)]
        self._reported = tuple(map(max, total, self._reported))
        fresh, output, read, written = gained
        return [Usage(fresh, output, read, written, model)] if any(gained) else []
