"""What a person sees of a batch as it goes, on stderr: a line for each start and end, and on a terminal a board."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Mapping, Sequence

import typer

from guardrun.drivers.common.shapes import count, number, obj
from guardrun.reports import folders
from guardrun.reports.plain import clock, counted, dollars, one_line, short_count
from guardrun.reports.render import summary, workflow
from guardrun.reports.render.batch import amount
from guardrun.supervisor.batch.attempts import Attempt
from guardrun.supervisor.batch.child import Child
from guardrun.supervisor.batch.plan import Task
from guardrun.supervisor.batch.starts import Start
from guardrun.supervisor.live.limits.ledger import Amounts
from guardrun.supervisor.live.sinks.console import Outlet

_NO_WRAP, _WRAP, _UP, _CLEAR_BELOW = "\x1b[?7l", "\x1b[?7h", "\x1b[A", "\r\x1b[J"
_REDRAW_SECONDS = 0.5


class Progress:
    def __init__(self, env: Mapping[str, str], *, quiet: bool) -> None:
        self._quiet = quiet
        self._live = not quiet and os.isatty(2) and env.get("TERM") != "dumb" and not workflow.is_active(env)
        self._coloured = self._live and not env.get("NO_COLOR")
        self._outlet, self._began = Outlet(2), time.monotonic()
        self._board: list[str] = []
        self._due = 0.0
        self._finished = self._unfinished = 0

    def note(self, message: str) -> None:
        if not self._quiet:
            self.warn(message)

    def warn(self, message: str) -> None:
        self._draw(self._board, f"guard: {one_line(message, 4000)}\n")

    def started(self, start: Start) -> None:
        if not self._live:
            self._event(start.task, "resumed" if start.resumes else "started")

    def ended(self, task: Task, attempt: Attempt, *, goes_on: bool) -> None:
        if goes_on:
            self._event(task, "gives way to other tasks, and goes on after them if the total allows")
        elif attempt.has_finished:
            self._finished += 1
            self._event(task, f"{self._styled(attempt.end_reason, 'green')}, {attempt.branch or 'no change'}")
        else:
            self._unfinished += 1
            room = _size().columns - len(task.id) - len(attempt.end_reason) - 13 if self._live else 300
            self._event(task, f"{self._styled(attempt.end_reason, 'red')}: {one_line(attempt.detail, max(room, 20))}")

    def show(self, running: Sequence[Child], waiting: int, left: Amounts) -> None:
        if not self._live or (now := time.monotonic()) < self._due:
            return
        self._due = now + _REDRAW_SECONDS
        counts = {"finished": self._finished, "not finished": self._unfinished, "running": len(running)}
        parts = [f"{tasks} {name}" for name, tasks in (counts | {"waiting": waiting}).items() if tasks]
        parts += [f"{amount(name, max(rest, 0))} left" for name, rest in left.items()]
        shown = running[: max(_size().lines - 3, 1)]
        width = max((len(child.task.id) for child in shown), default=0)
        lines = [f"{clock(now - child.started):>6}  {child.task.id:<{width}}  {_use_of(child)}" for child in shown]
        self._draw(["", self._styled(f"{clock(now - self._began):>6}  {' · '.join(parts)}", "cyan"), *lines])

    def close(self, patience: float) -> None:
        self._draw([])
        self._outlet.close(patience)

    def _event(self, task: Task, words: str) -> None:
        if not self._quiet:
            self._draw(self._board, f"{clock(time.monotonic() - self._began):>6}  {task.id}  {words}\n")
            self._due = 0

    def _draw(self, board: list[str], above: str = "") -> None:
        erase = _UP * len(self._board) + _CLEAR_BELOW if self._board else ""
        drawn = "".join(f"{_NO_WRAP}{line}{_WRAP}\n" for line in board)
        self._outlet.write(erase + above + drawn, droppable=True)
        self._board = board

    def _styled(self, words: str, colour: str) -> str:
        return typer.style(words, fg=colour) if self._coloured else words


def _use_of(child: Child) -> str:
    report = folders.read_report(child.folder)
    if not (steps := count(report.get("steps"))):
        return "starting"
    tokens, cost = summary.total_tokens(report), number(obj(report.get("usage")).get("cost_usd"))
    parts = [counted(steps, "step"), f"{short_count(tokens)} tokens" if tokens else "", dollars(cost) if cost else ""]
    return " · ".join(filter(None, parts))


def _size() -> os.terminal_size:
    with contextlib.suppress(OSError):  # The terminal has hung up.
        if all(size := os.get_terminal_size(2)):
            return size
    return os.terminal_size((80, 24))
