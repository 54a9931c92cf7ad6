"""What a run leaves behind and shows as it goes. Nothing is written or shown before it is redacted."""

from __future__ import annotations

import contextlib
import json
import os
import time

from guardrun.drivers.common.framing import repaired
from guardrun.drivers.common.shapes import Json
from guardrun.drivers.events import Decision, Event, Fact, ToolCall
from guardrun.reports import folders
from guardrun.reports.checkpoint import Journal
from guardrun.reports.endings import Ending, EndReason
from guardrun.reports.log.writer import EventLog
from guardrun.reports.plain import one_line
from guardrun.reports.redaction.redactor import Redactor, secrets_in
from guardrun.reports.redaction.scrubbing import Scrubber
from guardrun.reports.report import MAX_LISTED, Report, timestamp
from guardrun.supervisor.config.keys import without_secrets
from guardrun.supervisor.health.monitor import HealthScorer
from guardrun.supervisor.live.sinks.console import Console
from guardrun.supervisor.live.sinks.listeners import listeners_for
from guardrun.supervisor.live.spec import RunSpec

_CAPS = ("max_steps", "max_minutes", "max_tokens", "max_cost", "max_memory")
_MAX_NOTES = 50


class RunRecorder:
    def __init__(self, job: RunSpec, console: Console) -> None:
        settings, run_id = job.settings, folders.new_run_id()
        self._started = time.monotonic()
        self.console = console
        self.journal = Journal()
        self.monitor: HealthScorer | None = None
        self.redactor = Redactor(
            secrets_in(os.environ)
            | secrets_in(job.env)
            | {job.env.get(settings.veto_key_env, ""), settings.webhook_url}
        )
        self.scrubber = Scrubber(self.redactor)
        self.index = folders.RunIndex(job.state)
        self.folder = job.out or self.index.root / run_id
        self.report = Report(
            run_id=run_id,
            pid=os.getpid(),
            task=one_line(self.redactor.redact(job.task), 500),
            workspace=str(job.workspace),
            model=settings.model or None,
            started_at=timestamp(time.time()) or "",
            resumed_from=job.resumed_from,
            caps={name: value for name in _CAPS if (value := getattr(settings, name))},
        )
        self.report.harness.name = settings.harness or None
        self.report.verification.command = settings.verify or None
        header = {"run_id": run_id, "started_at": self.report.started_at, "workspace": str(job.workspace)}
        values = without_secrets(settings.values())
        header_with_settings, _ = self.scrubber.scrub(json.loads(json.dumps(header | {"settings": values})))
        folders.prepare(self.folder)
        try:
            self.log = EventLog(self.folder / folders.EVENTS, header_with_settings)
        except OSError as error:
            raise folders.unwritable(self.folder, error) from None
        if job.out:
            self.index.link(run_id, job.out)
        self.listeners = listeners_for(settings, self.report, self.redactor.redact, self.note)
        self.save()

    def now(self) -> float:
        """Rounded, because a replay must judge at exactly the times in the log."""
        return round(time.monotonic() - self._started, 3)

    def fact(self, now: float, fact: Fact) -> None:
        self.log.fact(now, fact)
        self.journal.add(fact)

    def event(self, now: float, event: Event) -> None:
        self.journal.add(event)
        for listener in self.listeners:
            listener.hear(event)
        if isinstance(event, ToolCall):
            self.report.tool_calls += 1
            self.console.call(now, event, self.report.workspace)

    def decision(self, now: float, decision: Decision) -> None:
        self.log.decision(now, decision)
        self.report.record(decision)
        self.journal.add(decision)
        self.console.decision(now, decision)
        for listener in self.listeners:
            listener.hear(decision)

    def sent(self, channel: str, frame: Json) -> None:
        self.log.frame(self.now(), "in", channel, self.scrubber.scrub(frame)[1])

    def note(self, message: str, *, keep: bool = True) -> None:
        """Shown and logged, and with `keep` also in the report."""
        message = self.redactor.redact(message)
        if keep and (message in self.report.notes or len(self.report.notes) >= _MAX_NOTES):
            return
        self.report.notes += [message] if keep else []
        self.log.mark(self.now(), "note", text=message)
        self.console.note(message)

    def reaped(self, processes: list[Json]) -> None:
        for process in processes[: MAX_LISTED - len(self.report.reaped)]:
            self.report.reaped.append(process | {"command": one_line(self.redactor.redact(process["command"]))})
            if process["survived"]:
                self.note(f"Process {process['pid']} could not be killed. It may belong to another user.")

    def stored_report(self) -> Json:
        return self.scrubber.scrub(self.report.as_json())[0]

    def save(self) -> bool:
        self.report.duration_s = self.now()
        if self.monitor:
            self.report.health = self.monitor.health(self.report.changed_files)
            if self.monitor.fault:
                self.note(f"The run's health is unknown, and the agent goes on: {self.monitor.fault}")
        self.log.flush()
        document = json.dumps(repaired(self.stored_report()), indent=2, ensure_ascii=False) + "\n"
        try:
            folders.write_atomically(self.folder / folders.REPORT, document.encode())
        except OSError:
            return False
        return True

    def write(self, name: str, data: bytes) -> None:
        try:
            folders.write_atomically(self.folder / name, data)
        except OSError as error:
            self.note(f"{name} could not be written: {error.strerror}.")

    def close(self, ending: Ending) -> None:
        self._end(ending)
        if ending.reason != "finished" and self.journal.task:
            self.write(folders.CHECKPOINT, self.journal.markdown(self.stored_report()).encode(errors="replace"))
        self.log.flush()
        if self.log.gap:
            self.note(f"The event log is incomplete, because {self.log.gap}.")
        if not self.save():
            with contextlib.suppress(OSError):
                self.log.give_up_room(2**20)
            self.report.notes.append("The end of the event log was cut off to make room for this report.")
            if not self.save():
                self.console.note(f"The report could not be written to {self.folder}.")
                if ending.reason == "finished":
                    self._end(Ending(EndReason.GUARD_ERROR, "The agent finished, but its report could not be written."))
        self.log.close()
        for listener in self.listeners:
            listener.end(self.stored_report())

    def _end(self, ending: Ending) -> None:
        self.report.end(ending._replace(detail=self.redactor.redact(ending.detail)))
        self.log.mark(
            self.now(), "end", end_reason=ending.reason, exit_code=ending.exit_code, detail=self.report.detail
        )
