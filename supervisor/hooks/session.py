"""A session that the user started, as one hook sees it: its events go to the judge, unless the kill switch is on."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from guardrun.drivers.common.dialect import Dialect, Transcript
from guardrun.drivers.common.shapes import Json, text
from guardrun.drivers.events import (
    Action,
    Closing,
    Event,
    Prompted,
    QuotaSeen,
    StepStarted,
    ToolCall,
    ToolResult,
    Waiting,
)
from guardrun.reports.plain import last_words
from guardrun.reports.redaction.redactor import Redactor
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.hooks.aftermath import Aftermath
from guardrun.supervisor.hooks.answer import HookAnswer
from guardrun.supervisor.hooks.facts import HookFacts
from guardrun.supervisor.hooks.frozen import freeze, thaw
from guardrun.supervisor.hooks.record import SessionRecord
from guardrun.supervisor.state.subagent_weight import weighed
from guardrun.supervisor.supervision import Supervision

if TYPE_CHECKING:
    import sqlite3

_TAKEOVER_SECONDS = 30


class HookSession:
    """It writes nothing: what should come of a payload is left in `record`, `answer` and `aftermath`."""

    def __init__(
        self,
        db: sqlite3.Connection,
        record: SessionRecord,
        dialect: Dialect,
        original: Json,
        env: Mapping[str, str],
        redactor: Redactor,
    ) -> None:
        """`original` is the payload in hand, unredacted because it names the folder whose settings apply."""
        self.record, self._state, self._dialect, self._redactor = record, record.state, dialect, redactor
        self.answer = HookAnswer(dialect, record, redactor)
        self._faults: list[str] = []
        self.settings = settings = self._settings_for(original, env)
        facts = HookFacts(db, record, settings, text(original.get("cwd")), redactor)
        self.aftermath = Aftermath(record, facts.real_workspace, lambda: self._supervision.judge.status())
        self._supervision: Supervision = Supervision(
            settings._replace(approve="all", allow=(), gate=settings.hook_gate),
            record.workspace and redactor.redact(facts.real_workspace),
            facts=facts,
            sinks=[self.answer, self.aftermath],
            attended=True,
            state=self._state.judge,
        )
        if self._supervision.judge.faults:  # It has started afresh, so it must be told the mode again.
            self._state.mode = None

    @property
    def faults(self) -> list[str]:
        return [*self._faults, *self._supervision.judge.faults]

    def is_served_by(self, scope: str) -> bool:
        """Hooks in two places would report every call twice, so the first keeps the session until it falls silent."""
        if self.record.idle_seconds > _TAKEOVER_SECONDS or not self._state.scope:
            self._state.scope = scope
        return self._state.scope == scope

    def hear(self, payload: Json, transcript: Transcript) -> None:
        name, dialect = payload["hook_event_name"], self._dialect
        for event in dialect.read(payload, self._state.notes, transcript):
            self._take(event, held=name == dialect.call_event)
            if self.answer.refusal:
                break  # What would have followed from the call does not.
        if ending := dialect.endings.get(name):
            self._end(ending)
        if name in dialect.advice_events and not self.answer.refusal:
            self.answer.add_waiting_advice(text(payload.get("agent_id")))

    def save(self, folder: str) -> bool:
        """Save the session. Returns False if another hook has saved it since it was read."""
        self._state.judge = self._supervision.judge.dump()
        return self.record.save(folder, self.settings.retention_days)

    def _settings_for(self, original: Json, env: Mapping[str, str]) -> Settings:
        """Only a person starts or resumes a session, so that is when their new settings take effect."""
        starts = original.get("hook_event_name") == "SessionStart" and original.get("source") != "compact"
        if starts or self._state.settings is None:
            self._state.settings, self._faults = freeze(text(original.get("cwd")), env)
        if self._faults and (starts or self.record.is_new):
            effect = "only observing" if self._state.settings is None else "ignoring the project's settings"
            self.answer.notify(f"guard is {effect}: {self._redactor.redact(self._faults[0])}")
        return thaw(self._state.settings)

    def _take(self, event: Event, *, held: bool) -> None:
        match event:
            case ToolCall():
                self._on_call(event._replace(held=held))
            case ToolResult():
                self.record.add_result(event)
                self._feed(event)
            case Prompted():
                self._on_prompt(event)
            case Closing():
                self._on_closing(event)
            case QuotaSeen():
                self.record.add_reading(event)
            case StepStarted():
                self._count(event)
                # Hooks do not show every poll or failed call, so a step without a call proves no idleness.
                self._feed(Waiting(event.agent))
                self._feed(event)
            case _:
                self._feed(event)

    def _on_prompt(self, prompt: Prompted) -> None:
        state, restore = self._state, self._redactor.restore
        correction, state.correction = state.correction, None
        if correction and restore(correction) in restore(prompt.text):
            return  # Some agents send the gate's answer round as if the user had typed it.
        state.stopped, state.defied, state.advice = None, 0, []
        self._feed(prompt)
        self.record.begin_turn(self._supervision.judge.task)

    def _on_call(self, call: ToolCall) -> None:
        if self._state.stopped:
            self._state.defied += 1
            if call.held:
                self.answer.refuse_as_stopped()
        else:
            self._feed(call)
        self.record.add_call(call, refused=bool(self.answer.refusal))
        if self.answer.refusal:
            self._dialect.refused(call.id, self._state.notes)
        else:
            self._count(call)

    def _on_closing(self, closing: Closing) -> None:
        self._state.last_words = last_words(closing.text, 1500)
        if self._state.stopped:
            self.aftermath.checkpoint_due = True  # Now it has the summary that the model was asked for.
        else:
            self._supervision.feed(closing, self.record.now)  # The gate's stop leaves nothing to switch off.

    def _feed(self, event: Event) -> None:
        """Judge an event. A stop turns the kill switch on."""
        for decision in self._supervision.feed(event, self.record.now).decisions:
            if decision.enforced and decision.action is Action.STOP:
                self._state.stopped = decision.message
                self._end(decision.end_reason or "loop")

    def _count(self, event: Event) -> None:
        weight = 0 if self._dialect.sees_subagent_requests else self.settings.budget_subagent_requests
        requests, self._state.prepaid = weighed(event, self._state.prepaid, weight)
        if requests:
            self.record.add_requests(requests)

    def _end(self, ending: str) -> None:
        self.record.end(ending)
        self.aftermath.checkpoint_due = self.record.calls > 0
