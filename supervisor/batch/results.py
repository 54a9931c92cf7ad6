"""The table of a batch that is running, kept on disk as it changes."""

from __future__ import annotations

import contextlib
import gc
import time
from collections.abc import Callable
from pathlib import Path

from guardrun.drivers.common.shapes import Json
from guardrun.reports import batch, folders
from guardrun.reports.report import timestamp
from guardrun.supervisor.batch.attempts import DIED
from guardrun.supervisor.batch.folder import BatchFolder
from guardrun.supervisor.batch.plan import Plan, Task
from guardrun.supervisor.batch.starts import is_done
from guardrun.supervisor.recorded.post_mortem import page_of_run

_LEAST_SECONDS = 1
_REST = 50  # Times as long as a write took, so that writing takes the same small part of any batch's time.


class Results:
    def __init__(self, plan: Plan, folder: BatchFolder, state: Path, warn: Callable[[str], None]) -> None:
        self._plan, self._folder, self._state, self._warn = plan, folder, state, warn
        self._started_at, self._began = timestamp(time.time()), time.monotonic()
        self._rows: dict[str, Json] = {}
        self._due, self._has_changed = 0.0, True
        for task in plan.tasks:
            self.ended(task)
            if not is_done(task, folder.attempts[task.id]):
                self.skipped(task, "its turn had not come")

    def started(self, task: Task) -> None:
        self._change(task, end_reason=None, exit_code=None, can_retry=True, detail="It is running.")

    def ended(self, task: Task) -> None:
        self._rows[task.id], self._has_changed = self._row(task), True

    def skipped(self, task: Task, because: str) -> None:
        attempts = self._folder.attempts[task.id]
        if attempts and not attempts[-1].has_finished:
            last = attempts[-1]  # If it failed, it still has. To be passed over now makes it no better.
            can_retry = last.end_reason == DIED or last.digest != task.digest or last.can_retry(task.caps)
            self._change(task, can_retry=can_retry, detail=f"{last.detail} Not tried again, because {because}.")
        else:
            detail = f"Not started, because {because}."
            self._change(task, end_reason=batch.SKIPPED, exit_code=None, can_retry=True, detail=detail)

    def keep_current(self) -> None:
        if self._has_changed and (began := time.monotonic()) >= self._due:
            with contextlib.suppress(OSError):  # The last write tells of it.
                batch.store(self.document(has_ended=False), self._folder.path)
            self._due, self._has_changed = began + max(_LEAST_SECONDS, _REST * (time.monotonic() - began)), False

    def document(self, *, has_ended: bool) -> Json:
        plan, rows = self._plan, list(self._rows.values())
        return {
            "schema_version": batch.SCHEMA_VERSION,
            "status": "ended" if has_ended else "running",
            "exit_code": batch.exit_code(rows) if has_ended else None,
            "source": plan.source.resolve().name,
            "fingerprint": plan.fingerprint,
            "task_count": plan.task_count,
            "shard": plan.shard._asdict(),
            "started_at": self._started_at,
            "duration_s": round(time.monotonic() - self._began, 3),
            "totals": plan.totals,
            # Also of tasks that have since been taken out of the file.
            "usage": batch.summed(each.usage for attempts in self._folder.attempts.values() for each in attempts),
            "tasks": rows,
        }

    def _change(self, task: Task, **fields: object) -> None:
        self._rows[task.id] |= fields
        self._has_changed = True

    def _row(self, task: Task) -> Json:
        attempts = self._folder.attempts[task.id]
        last = attempts[-1] if attempts else None
        worked = next((attempt for attempt in reversed(attempts) if attempt.asked_for), last)
        pages = (self._post_mortem(attempt.folder) for attempt in reversed(attempts))
        return {
            "id": task.id,
            "position": task.position,
            "end_reason": last and last.end_reason,
            "exit_code": last and last.exit_code,
            "can_retry": bool(last and not last.has_finished and last.can_retry(task.caps)),
            "detail": last.detail if last else "",
            "branch": worked and worked.branch,
            "harness": last and last.harness,
            "usage": batch.summed(attempt.usage for attempt in attempts),
            "duration_s": round(sum(attempt.duration_s for attempt in attempts), 3),
            "attempts": len(attempts),
            "run_id": last and last.run_id,
            "folder": last and str(last.folder.relative_to(self._folder.path)),
            "post_mortem": next(filter(None, list(pages)), None),
        }

    def _post_mortem(self, run_folder: Path) -> str | None:
        """Its path in the batch's folder. A run that ended before it had a log has none."""
        page = run_folder.with_suffix(".html")
        if not page.exists():
            if not (run_folder / folders.EVENTS).exists():
                return None
            try:
                folders.write_atomically(page, page_of_run(run_folder, self._state))
            except Exception as error:  # Whatever is in one task's log must not end the batch.
                self._warn(f"{page} could not be written: {error}")
                return None
            gc.collect()  # Jinja leaves what a page was made from in a cycle, and `main` makes collections rare.
        return str(page.relative_to(self._folder.path))
