"""Which mode a session is in, and who may change it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from guardrun.supervisor.judge.access.modes.catalogue import EXPLORE, mode_named, unknown_mode
from guardrun.supervisor.judge.access.settings import AccessSettings

_FAILURES = 3
_EXPLORING_CALLS = 20
_MAX_DETOURS = 2  # For each prompt. With as many calls between them as in them, the mode cannot oscillate.
_CHANGES_KEPT = 4


class Switch:
    def __init__(self, policy: AccessSettings, saved: Mapping[str, Any]) -> None:
        self.mode: str = saved.get("mode", policy.mode)
        self.locked: bool = saved.get("locked", policy.lock_mode)
        self.changes: list[int] = saved.get("changes", [])  # The calls at which it last changed.
        self.failures: int = saved.get("failures", 0)  # In a row.
        self.detours: int = saved.get("detours", 0)
        self.returns_to: str = saved.get("returns_to", "")  # During a detour to `explore`.

    def dump(self) -> dict[str, Any]:
        return {
            "mode": self.mode,
            "locked": self.locked,
            "changes": self.changes,
            "failures": self.failures,
            "detours": self.detours,
            "returns_to": self.returns_to,
        }

    def objection(self, name: str, policy: AccessSettings) -> str | None:
        """Why the agent may not have this mode."""
        if self.locked and name != self.mode:
            return f"the user has fixed the mode as `{self.mode}`, and only the user can change it."
        return unknown_mode(name, policy)

    def change(self, name: str, calls: int) -> None:
        if name != self.mode:
            self.mode, self.changes = name, [*self.changes, calls][-_CHANGES_KEPT:]
        self.returns_to, self.failures = "", 0

    def after_result(self, policy: AccessSettings, calls: int, *, failed: bool) -> str | None:
        """Make any automatic change that is due, and say why."""
        self.failures = self.failures + 1 if failed else 0
        rested = not self.changes or calls - self.changes[-1] >= _EXPLORING_CALLS
        if self.returns_to and rested:
            self.change(self.returns_to, calls)
            return f"{_EXPLORING_CALLS} calls have passed."
        if self.locked or self.failures < _FAILURES or not rested or self.detours >= _MAX_DETOURS:
            return None
        if mode_named(before := self.mode, policy).read_only:
            return None
        self.change(EXPLORE, calls)
        self.returns_to, self.detours = before, self.detours + 1
        return f"Your last {_FAILURES} calls failed, so writing is paused for {_EXPLORING_CALLS} calls."
