"""Choosing among stored runs by what their reports say."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from guardrun.drivers.common.shapes import Json, obj, objs, seconds, text
from guardrun.reports.endings import EndReason

FAILED = "failed"
STATUSES = ("running", "ended", "died", FAILED, *(reason.value for reason in EndReason))


class RunFilter(NamedTuple):
    """A run must pass every part that is given."""

    label: str | None = None
    branch: str | None = None
    workspace: str | None = None  # Absolute, with links followed.
    harness: str | None = None
    statuses: Sequence[str] = ()  # Any of them will do.
    since: float | None = None

    def passes(self, report: Json) -> bool:
        return (
            _matches(report.get("label"), self.label)
            and _matches(obj(report.get("git")).get("branch"), self.branch)
            and any(_matches(name, self.harness) for name in _harnesses_of(report))
            and (not self.workspace or f"{report.get('workspace')}/".startswith(f"{self.workspace.rstrip('/')}/"))
            and (not self.statuses or any(status in self.statuses for status in _statuses_of(report)))
            and (self.since is None or (seconds(report.get("started_at")) or 0) >= self.since)
        )


def _matches(value: object, wanted: str | None) -> bool:
    """The very text, or else a glob."""
    return wanted is None or text(value) == wanted or (bool(value) and fnmatchcase(text(value), wanted))


def _harnesses_of(report: Json) -> list[object]:
    """A run with a fallback may have had several, and one of an earlier release lists no launches."""
    return [obj(report.get("harness")).get("name"), *(each.get("harness") for each in objs(report.get("launches")))]


def _statuses_of(report: Json) -> list[str]:
    has_failed = report.get("status") == "died" or bool(report.get("exit_code"))
    return [text(report.get("status")), text(report.get("end_reason")), *([FAILED] if has_failed else [])]
