"""Picking up a run that did not finish."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from guardrun.drivers.common.shapes import Json, obj
from guardrun.reports import folders
from guardrun.reports.checkpoint import Recap
from guardrun.reports.endings import UsageError
from guardrun.reports.log.recording import Recording


class Checkpoint(NamedTuple):
    task: str
    markdown: str
    report: Json
    folder: Path
    header: Json  # Of its log.


def checkpoint_of(folder: Path, *, fresh: bool = False) -> Checkpoint:
    """The stored checkpoint, which its owner may have edited. With `fresh`, or if there is none, one from the log."""
    recap, report, recording = Recap(), folders.read_report(folder), Recording(folder)
    for entry in recording.entries():
        if entry.judged:
            recap.add(entry.item)
    # A kill can take the last lines of the log, and the task with them, from a run whose work was still saved.
    if not recap.task and not (report.get("checkout") and obj(report.get("git")).get("branch")):
        raise UsageError(f"the run in {folder} ended before its agent started, so it has no checkpoint. Run it again.")
    if not fresh and (stored := folders.stored_checkpoint(folder)):
        markdown = stored.read_text(encoding="utf-8-sig", errors="replace")
    else:
        markdown = recap.markdown(report)
    return Checkpoint(recap.steered_task, markdown, report, folder, recording.header)
