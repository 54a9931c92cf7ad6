"""Stopping a supervised run, as Ctrl-C in its own terminal would."""

from __future__ import annotations

import contextlib
import os
import signal
from pathlib import Path

import psutil

from guardrun.drivers.common.shapes import count
from guardrun.reports import folders
from guardrun.reports.endings import UsageError

_ENDED = "That run has already ended."
_ELSEWHERE = "That run's process is not visible from here. Stop it where it was started."


def stop_run(folder: Path, run_id: str) -> None:
    """Ask a live run's process to stop. A pid proves nothing: the process must have this run's log open for writing."""
    report = folders.read_report(folder)
    if report.get("run_id") != run_id or report.get("status") != "running":
        raise UsageError(_ENDED)
    if not 0 < (pid := count(report.get("pid"))) < 2**31:
        raise UsageError(_ELSEWHERE)
    try:
        with contextlib.ExitStack() as stack:
            # Taken before the check, so that the signal cannot reach a later process with the same pid.
            process, handle = psutil.Process(pid), _handle(pid)
            if handle is not None:
                stack.callback(os.close, handle)
            if not _writes(process, folder / folders.EVENTS) or folders.read_report(folder).get("run_id") != run_id:
                raise UsageError(_ELSEWHERE)
            if handle is None:
                process.send_signal(signal.SIGTERM)  # psutil first compares the start time.
            else:
                signal.pidfd_send_signal(handle, signal.SIGTERM)
    except (psutil.Error, OSError):
        raise UsageError(_ELSEWHERE if folders.is_live(folder) else _ENDED) from None


def _handle(pid: int) -> int | None:
    try:
        return os.pidfd_open(pid)
    except (AttributeError, OSError):  # Not Linux, or too old a kernel.
        return None


def _writes(process: psutil.Process, log: Path) -> bool:
    wanted = os.path.realpath(log)
    # Only Linux tells the mode.
    return any(file.path == wanted and getattr(file, "mode", "a") == "a" for file in process.open_files())
