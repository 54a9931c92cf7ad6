"""Collecting what is wrong with several tasks, so that one attempt to start shows it all."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from guardrun.reports.endings import UsageError

_SHOWN = 10


class Problems:
    """A block that raises one UsageError as it ends, if anything was noted. Its notes are the further problems."""

    def __init__(self) -> None:
        self._found: dict[str, list[str]] = {}  # The places that have each problem.

    def add(self, problem: str, where: str = "") -> None:
        self._found.setdefault(problem, []).append(where)

    @contextlib.contextmanager
    def noting(self, where: str = "") -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            self.add(str(error), where)

    def __enter__(self) -> Problems:
        return self

    def __exit__(self, raised: object, *_: object) -> None:
        if raised or not self._found:
            return
        first, *others = (_line(problem, places) for problem, places in self._found.items())
        error = UsageError(first)
        for line in others[: _SHOWN - 1]:
            error.add_note(line)
        if len(self._found) > _SHOWN:
            error.add_note(f"and {len(self._found) - _SHOWN:,} more.")
        raise error


def _line(problem: str, places: list[str]) -> str:
    more = f" and {len(places) - 1:,} more" if places[1:] else ""
    return f"{places[0]}{more}: {problem}" if places[0] else problem
