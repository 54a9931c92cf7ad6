"""What a person sees of a run. A thread does the writing, so that a full or closed stream holds nothing up."""

from __future__ import annotations

import os
import queue
import textwrap
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

import typer

from guardrun.drivers.common.shapes import Json, obj
from guardrun.drivers.events import Action, Decision, ToolCall
from guardrun.reports.plain import clock, one_line, subject
from guardrun.reports.render import aftermath, alerts, summary, workflow
from guardrun.reports.render.wrapping import wrapped

_CLEAR_LINE, _NO_WRAP, _WRAP = "\r\x1b[K", "\x1b[?7l", "\x1b[?7h"
_COLOURS = {Action.STEER: "yellow", Action.BLOCK: "red", Action.STOP: "red", Action.REFUSE: "magenta"}
_NARROWEST = 50  # Columns, for wrapping to be of use.
_BACKLOG = 1000  # Lines of progress that a slow reader may fall behind by. Later ones are dropped.


class Outlet:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._queue: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._written = 0
        self._thread = threading.Thread(target=self._drain, daemon=True)
        self._thread.start()

    def write(self, text: str, *, droppable: bool = False) -> None:
        if not droppable or self._queue.qsize() < _BACKLOG:
            self._queue.put(workflow.log_safe(text).encode(errors="replace"))

    def command(self, lines: str) -> None:
        """guard's own workflow commands, which `write` would disarm."""
        self._queue.put(lines.encode(errors="replace"))

    def close(self, patience: float) -> None:
        """Wait for as long as the reader keeps reading, and for `patience` seconds once it stops."""
        self._queue.put(None)
        written = -1
        while self._thread.is_alive() and written != self._written:
            written = self._written
            self._thread.join(patience)

    def _drain(self) -> None:
        while (data := self._queue.get()) is not None:
            view = memoryview(data)
            while view:
                try:
                    size = os.write(self._descriptor, view[:16384])
                except BlockingIOError:  # Another process has made the shared stream non-blocking.
                    threading.Event().wait(0.01)
                    continue
                except OSError:
                    return
                view, self._written = view[size:], self._written + size


class Console:
    """Progress, on stderr. It takes only redacted text."""

    def __init__(self, env: Mapping[str, str], *, quiet: bool) -> None:
        self._quiet = quiet
        self._live = os.isatty(2) and env.get("TERM") != "dumb" and not workflow.is_active(env)  # act gives a terminal.
        self._coloured = self._live and not env.get("NO_COLOR")
        self._outlet = Outlet(2)
        self._status = ""

    def note(self, message: str) -> None:
        self._line(f"{self._styled('guard:', bold=True)} {self._wrapped(one_line(message, 1000), 7, 7)}")

    def call(self, now: float, call: ToolCall, workspace: str) -> None:
        indent = "  " if call.agent else ""
        words = f"{indent}{one_line(call.tool, 40)} {subject(call, 100, workspace)}"
        self._line(f"{self._styled(f'{clock(now):>6}', dim=True)}  {words}")

    def decision(self, now: float, decision: Decision) -> None:
        label = summary.label(decision)
        words = self._wrapped(summary.said(decision), 9 + len(label), 10)
        label = self._styled(label, fg=_COLOURS[decision.action], bold=True)
        self._line(f"{self._styled(f'{clock(now):>6}', dim=True)}  {label} {words}")

    def status(self, line: str) -> None:
        if self._live and not self._quiet:
            self._status = f"{_NO_WRAP}{self._styled(line, fg='cyan')}{_WRAP}"
            self._outlet.write(_CLEAR_LINE + self._status, droppable=True)

    def clear_status(self, patience: float) -> None:
        """Finish with progress, so that what goes to stdout next is not mixed into it."""
        self._outlet.write(_CLEAR_LINE if self._status else "")
        self._outlet.close(patience)

    def summary(self, report: Json, folder: Path | None, patience: float, commands: str = "") -> None:
        succeeded = report.get("exit_code") == 0
        has_discarded = obj(report.get("journal")).get("discarded")
        is_surprising = has_discarded or aftermath.changed_while_read_only(report) or alerts.may_have_lost_work(report)
        if self._quiet and succeeded and not summary.changes_to_tests(report) and not is_surprising:
            return
        verdict = self._wrapped(summary.verdict(report), 7, 7)
        heading = self._styled(f"guard: {verdict}", fg="green" if succeeded else "red", bold=True)
        told = [*summary.facts(report), *alerts.lines(report), *aftermath.lines(report)]
        facts = [(label, self._wrapped(value, 12, 12)) for label, value in told]
        facts += [("to allow", flag) for flag in summary.flags_to_allow(report)]  # Unwrapped, so that they paste.
        if folder:
            facts.append(("run", one_line(str(folder), 4096)))
        lines = [heading, *(f"  {self._styled(f'{label:<9}', dim=True)} {value}" for label, value in facts)]
        outlet = Outlet(2)
        outlet.write("\n".join(lines) + "\n")
        outlet.command(commands)
        outlet.close(patience)

    def afterword(self, messages: Sequence[str], patience: float) -> None:
        """Shown even when quiet: whoever counts on a notification must learn that it is not arriving."""
        outlet = Outlet(2)
        outlet.write("".join(f"guard: {one_line(message, 1000)}\n" for message in messages))
        outlet.close(patience)

    def _line(self, line: str) -> None:
        if not self._quiet:
            self._outlet.write(f"{_CLEAR_LINE if self._status else ''}{line}\n{self._status}", droppable=True)

    def _wrapped(self, words: str, start: int, indent: int) -> str:
        """For words that begin at column `start`. A log gets one line, and a path is never broken."""
        try:
            width = os.get_terminal_size(2).columns if self._live else 0
        except OSError:  # The terminal has hung up.
            width = 0
        if width < _NARROWEST:
            return words
        wrapper = textwrap.TextWrapper(width, initial_indent=" " * start, subsequent_indent=" " * indent)
        wrapper.break_long_words = wrapper.break_on_hyphens = False
        return "\n".join(wrapped(words, wrapper))[start:]

    def _styled(self, text: str, fg: str | None = None, *, bold: bool | None = None, dim: bool | None = None) -> str:
        return typer.style(text, fg=fg, bold=bold, dim=dim) if self._coloured else text
