"""A run that ends before it starts. It has no log, but whoever waits for its verdict still gets one."""

from __future__ import annotations

import contextlib
import json
import os
import time
from pathlib import Path

from guardrun.drivers.common.shapes import Json
from guardrun.reports import folders
from guardrun.reports.endings import Ending, UsageError
from guardrun.reports.redaction.redactor import Redactor
from guardrun.reports.redaction.variables import secrets_in
from guardrun.reports.render import workflow
from guardrun.reports.report import Report, timestamp


def report_of(ending: Ending) -> Json:
    report = Report(run_id=folders.new_run_id(), started_at=timestamp(time.time()) or "")
    return report.ended(ending._replace(detail=Redactor(secrets_in(os.environ)).redact(ending.detail))).as_json()


def store(report: Json, folder: Path) -> Path | None:
    """Write the report into the folder. Returns the folder, or None if that failed."""
    with contextlib.suppress(UsageError, OSError):
        folders.prepare(folder)
        folders.write_atomically(folder / folders.REPORT, json.dumps(report, indent=2).encode() + b"\n")
        return folder
    return None


def tell_workflow(ending: Ending) -> None:
    if workflow.is_active(os.environ):
        with contextlib.suppress(OSError):
            os.write(2, workflow.publish(report_of(ending), None, os.environ).encode())
