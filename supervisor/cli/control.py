"""`guard steer` and `guard stop`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer

from guardrun.drivers.common.shapes import text
from guardrun.reports import folders
from guardrun.reports.endings import UsageError
from guardrun.reports.render import summary
from guardrun.supervisor.cli.common import run_index, warn
from guardrun.supervisor.live.control.client import NotTaken, RemoteRun

_NOT_TAKEN, _NOT_YET = 1, 3
_LONGEST_WAIT = 86400

LiveRun = Annotated[
    str, typer.Argument(metavar="RUN", help="A run's id, part of it, its folder, its label, or `latest`.")
]
Wait = Annotated[float, typer.Option(metavar="SECONDS", help="How long to wait for it.")]


def steer(
    run: LiveRun, words: Annotated[str, typer.Argument(metavar="TEXT", help="What to say.")], wait: Wait = 30
) -> int:
    """Say something to a live run's agent. Exits 0 once its model has it, 3 while it is queued, and 1 if neither."""

    def say_queued() -> None:
        if sys.stderr.isatty():
            warn(f"Queued. Waiting up to {wait:g} s for the agent's next model request.")

    try:
        is_delivered = _remote(run, "guard steer").steer(words, _checked(wait), say_queued)
    except NotTaken as why:
        warn(f"Not delivered. {why}")
        return _NOT_TAKEN
    if is_delivered:
        print("Delivered: the agent's model has it.")
        return 0
    print("Queued: the agent is busy, and gets it at the next chance. `guard replay` shows when.")
    return _NOT_YET


def stop(run: LiveRun, wait: Wait = 60) -> int:
    """End a live run as `interrupted`, with its report and checkpoint, and print how it ended."""
    remote, seconds = _remote(run, "guard stop"), _checked(wait)
    try:
        remote.stop()
        report = remote.ending(seconds)
    except NotTaken as why:
        warn(str(why))
        return _NOT_TAKEN
    print(summary.verdict(report) if report else "The run is stopping. `guard runs` shows when it has ended.")
    return 0 if report else _NOT_YET


def _remote(name: str, via: str) -> RemoteRun:
    if not name:  # An unset variable in a script must not mean the latest run.
        raise UsageError("RUN is empty. `guard runs --status running` lists the live runs.")
    folder = _labelled(name) or run_index().find(name)
    if not (run_id := text(folders.read_report(folder).get("run_id"))):
        raise UsageError(f"{folder} holds no report of a run. `guard runs --status running` lists the live runs.")
    return RemoteRun(folder, run_id, via)


def _labelled(label: str) -> Path | None:
    """A batch labels each run with its task's id."""
    index = run_index()
    live = (entry for entry in index.root.glob("*") if folders.is_live(entry))
    found = [entry.resolve() for entry in live if folders.read_report(entry).get("label") == label]
    if len(set(found)) > 1:
        raise UsageError(f"several live runs have the label {label!r}. `guard runs --status running` gives their ids.")
    return next(iter(found), None)


def _checked(wait: float) -> float:
    if not 0 <= wait <= _LONGEST_WAIT:
        raise UsageError(f"--wait must be from 0 to {_LONGEST_WAIT} seconds, not {wait:g}.")
    return wait
