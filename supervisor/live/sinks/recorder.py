"""What a run leaves behind and shows as it goes. Nothing is written or shown before it is redacted.

While the event loop runs, records only queue here. `keep_current` writes them from a thread.
"""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections import deque
from collections.abc import Callable
from typing import TypeVar

import trio

from guardrun.drivers.base import UNREADABLE, Enforcement
from guardrun.drivers.common.framing import repaired
from guardrun.drivers.common.shapes import Json
from guardrun.drivers.events import Fact, Source, ToolCall
from guardrun.reports import folders
from guardrun.reports.checkpoint import Recap
from guardrun.reports.endings import Ending, EndReason
from guardrun.reports.log.reader import UserSteered
from guardrun.reports.log.writer import EventLog
from guardrun.reports.plain import one_line
from guardrun.reports.redaction.redactor import Redactor
from guardrun.reports.redaction.scrubbing import Scrubber
from guardrun.reports.redaction.variables import secrets_in
from guardrun.reports.render import aftermath
from guardrun.reports.render.pull_request import pull_request_body
from guardrun.reports.report import MAX_LISTED
from guardrun.supervisor.config.keys import without_secrets
from guardrun.supervisor.judge.judgement import Judgement
from guardrun.supervisor.live.sinks.console import Console
from guardrun.supervisor.live.sinks.status import status_line
from guardrun.supervisor.live.spec import RunSpec
from guardrun.supervisor.live.state import RunState
from guardrun.supervisor.state import audit

_MAX_NOTES = 50
_FLUSH_SECONDS = 0.2
_FLUSHES_A_REPORT = 5
_Fact = TypeVar("_Fact", bound=Fact)


class RunRecorder:
    def __init__(self, spec: RunSpec, console: Console, clock: Callable[[], float] = time.monotonic) -> None:
        """Makes the run's folder, or raises UsageError."""
        settings = spec.settings
        self._clock, self._started = clock, clock()
        self.console = console
        self.redactor = Redactor(
            secrets_in(os.environ)
            | secrets_in(spec.env)
            | {spec.env.get(settings.veto_key_env, ""), settings.webhook_url}
        )
        self.scrubber = Scrubber(self.redactor)
        self.state = RunState(spec, one_line(self.redactor.redact(spec.task), 500))
        self.index = folders.RunIndex(spec.state)
        self.folder = spec.out or self.index.root / self.state.run_id
        self._recap = Recap()
        self._unaudited: deque[Json] = deque()
        self._log, self._flushing = self._open_log(), trio.Lock()
        if spec.out:
            self.index.link(self.state.run_id, spec.out)
        self._save(self.report())

    def now(self) -> float:
        """Rounded, because a replay must judge at exactly the times in the log."""
        return round(self._clock() - self._started, 3)

    def received(self, now: float, channel: str, frame: Json, encoded: bytes) -> None:
        if UNREADABLE in frame:
            self.state.unreadable_lines += 1
        self._log.frame(now, "out", channel, encoded)

    def sent(self, channel: str, frame: Json) -> None:
        self._log.frame(self.now(), "in", channel, self.scrubber.scrub(frame)[1])

    def fact(self, now: float, fact: _Fact) -> _Fact:
        """Log a fact, and return it as it was logged, which is how it must be judged."""
        scrubbed = type(fact)(**self.scrubber.scrub(fact._asdict())[0])
        self._log.fact(now, scrubbed)
        return scrubbed

    def mark(self, kind: str, **fields: object) -> None:
        self._log.mark(self.now(), kind, **fields)

    def hear(self, judgement: Judgement) -> None:
        now, event = judgement.now or 0.0, judgement.event
        self._recap.add(event)
        if isinstance(event, ToolCall):
            self.console.call(now, event, str(self.state.spec.workspace))
        for decision in judgement.decisions:
            self._log.decision(now, decision)
            self._recap.add(decision)
            self.console.decision(now, decision)
        for hit in judgement.hits:
            self.audit(hit.as_json())
        if not any(decision.source in (Source.RULE, Source.INTERCEPTOR) for decision in judgement.decisions):
            for alert in judgement.alerts:  # The agent is not told of it, and the operator still is.
                self.note(f"Alert ({alert.rule}): {alert.reason}", keep=False)
        for fault in judgement.faults:
            self.note(f"A detector failed, and the agent goes on: {fault}")

    def audit(self, entry: Json) -> None:
        if self.state.spec.counts:
            self._unaudited.append(entry)

    def proved(self, shown: Enforcement) -> None:
        """What one launch has shown stands, though a later one may be ended before its handshake."""
        self.state.enforcement = Enforcement(*map(any, zip(self.state.enforcement, shown, strict=True)))

    def disproved_metering(self) -> None:
        self.state.enforcement = self.state.enforcement._replace(metering=False)

    def note(self, message: str, *, keep: bool = True) -> None:
        """Shown and logged, and with `keep` also in the report."""
        message, notes = self.redactor.redact(message), self.state.notes
        if keep:
            if message in notes or len(notes) >= _MAX_NOTES:
                return
            notes.append(message)
        self.mark("note", text=message)
        self.console.note(message)

    def steered(self, words: str, sender: str) -> None:
        """The user's words are in the log and the checkpoint from their arrival, whatever becomes of them."""
        words = self.redactor.redact(words)
        self.mark("steer", text=words, by=self.redactor.redact(sender))
        self._recap.add(UserSteered(words))
        self.console.note(f"The user says: {one_line(words, 600)}")

    def show_status(self, call: ToolCall | None) -> None:
        self.console.status(status_line(self.state, self.now(), call))

    def reaped(self, processes: list[Json]) -> None:
        for process in processes[: MAX_LISTED - len(self.state.reaped)]:
            self.state.reaped.append(process | {"command": one_line(self.redactor.redact(process["command"]))})
            if process["survived"]:
                self.note(f"Process {process['pid']} could not be killed. It may belong to another user.")

    def report(self) -> Json:
        """The report as it stands, redacted."""
        return self.scrubber.scrub(self.state.report(self.now()).as_json())[0]

    def checkpoint(self, ending: Ending | None = None) -> str:
        """The work so far, for whoever goes on with it. An `ending` stands in for the run's own."""
        stopped = {"end_reason": ending.reason.value, "detail": ending.detail} if ending else {}
        return self._recap.markdown(self.report() | stopped)

    async def keep_current(self) -> None:
        while True:
            for _ in range(_FLUSHES_A_REPORT):
                await trio.sleep(_FLUSH_SECONDS)
                await self.flush()
            await trio.to_thread.run_sync(self._save, self.report())

    async def flush(self) -> None:
        """Write what has queued. One thread at a time does, so that the log stays in order."""
        async with self._flushing:
            await trio.to_thread.run_sync(self._flush)

    def save_patch(self, patch: bytes) -> None:
        if patch:
            folders.write_atomically(folders.patch_in(self.folder), patch)

    def _write(self, name: str, data: bytes) -> None:
        try:
            folders.write_atomically(self.folder / name, data)
        except OSError as error:
            self.note(f"{name} could not be written: {error.strerror}.")

    def close(self, ending: Ending) -> Json:
        """Write the ending, and return the final report."""
        self._end(ending)
        if ending.reason is not EndReason.FINISHED and self._recap.task:
            self._write(folders.checkpoint_in(self.folder).name, self.checkpoint().encode(errors="replace"))
        if self.state.is_read_only and (changed := self.state.stock.changed_files):
            self.note(aftermath.despite_read_only(changed, self.state.run_id, kept=self.state.stock.journal.kept))
        if self.state.spec.origin:
            files = [*map(self.redactor.redact, self.state.on_branch)]
            body = pull_request_body(self.report(), self.redactor.redact(self.state.spec.task), files)
            self._write(folders.summary_in(self.folder).name, body.encode(errors="replace"))
        if self.state.health.fault:
            self.note(f"The run's health is unknown: {self.state.health.fault}")
        self._flush()
        if self._log.gap:
            self.note(f"The event log is incomplete, because {self._log.gap}.")
        report = self._save_for_good()
        self._log.close()
        return report

    def _open_log(self) -> EventLog:
        state = self.state
        header = {"run_id": state.run_id, "started_at": state.started_at, "workspace": str(state.spec.workspace)}
        settings = json.loads(json.dumps(without_secrets(state.spec.settings.values())))
        folders.prepare(self.folder)
        try:
            return EventLog(self.folder / folders.EVENTS, self.scrubber.scrub(header | {"settings": settings})[0])
        except OSError as error:
            raise folders.unwritable(self.folder, error) from None

    def _flush(self) -> None:
        self._log.flush()
        spec, entries = self.state.spec, [self._unaudited.popleft() for _ in range(len(self._unaudited))]
        audit.record(spec.state, "run", self.state.run_id, str(spec.workspace), entries)

    def _save(self, report: Json) -> bool:
        document = json.dumps(repaired(report), indent=2, ensure_ascii=False) + "\n"
        try:
            folders.write_atomically(self.folder / folders.REPORT, document.encode())
        except OSError:
            return False
        return True

    def _save_for_good(self) -> Json:
        """On a full disk the report is worth more than the end of the log, and a run without one is not green."""
        if self._save(report := self.report()):
            return report
        with contextlib.suppress(OSError):
            self._log.give_up_room(2**20)
        self.state.notes.append("The end of the event log was cut off to make room for this report.")
        if self._save(report := self.report()):
            return report
        self.console.note(f"The report could not be written to {self.folder}.")
        if report["exit_code"] == 0:
            self._end(Ending(EndReason.GUARD_ERROR, "The agent finished, but its report could not be written."))
        return self.report()

    def _end(self, ending: Ending) -> None:
        self.state.ending = ending._replace(detail=self.redactor.redact(ending.detail))
        detail = one_line(self.state.ending.detail, 2000)
        self.mark("end", end_reason=ending.reason.value, exit_code=ending.exit_code, detail=detail)
