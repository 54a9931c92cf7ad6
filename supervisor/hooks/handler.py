"""One hook, from its payload to its answer: load the session, judge, save, and answer even if the state is unusable."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from guardrun.drivers.common.shapes import text
from guardrun.drivers.registry import dialect_for, dialect_of
from guardrun.reports.redaction.redactor import Redactor
from guardrun.reports.redaction.variables import secrets_in
from guardrun.supervisor.config.homes import state_home
from guardrun.supervisor.hooks import payloads
from guardrun.supervisor.hooks.record import SessionRecord
from guardrun.supervisor.hooks.session import HookSession
from guardrun.supervisor.state import database, locks, logs

if TYPE_CHECKING:
    import sqlite3


def handle(raw: bytes, harness: str | None, scope: str, env: Mapping[str, str], send: Callable[[str], None]) -> None:
    """`send` gets the answer, if there is one. What follows that is best effort."""
    hook = _Hook(raw, harness, scope, env)
    try:
        hook.decide()
    finally:  # A decision that was made is delivered, even if time ran out while it was being saved.
        hook.answer(send)
    hook.finish()


class _Hook:
    def __init__(self, raw: bytes, harness: str | None, scope: str, env: Mapping[str, str]) -> None:
        self._raw, self._scope, self._env = raw, scope, env
        self._original = original = payloads.parsed(raw)
        self._secrets, self._folder = secrets_in(env), state_home(env)
        if logs.is_probing(env):
            logs.log_probe(env, harness, payloads.redacted(raw, original, Redactor(self._secrets)))
        self._event, self._name = text(original.get("hook_event_name")), text(original.get("session_id"))
        if not self._event or not self._name:
            raise ValueError("the payload is not a JSON object with a hook_event_name and a session_id")
        self._dialect = dialect_of(harness) if harness else dialect_for(original)
        self._session: HookSession | None = None  # Once it has heard the payload.
        self._saved = False
        self._fault: Exception | None = None  # Why it could not be loaded or saved.

    def decide(self) -> None:
        try:
            with locks.session_turn(self._folder, f"{self._dialect.harness} {self._name}"):
                self._judge_and_save()
        except Exception as error:
            self._fault = error
        if self._fault and self._session is None:
            with database.empty() as db:  # Rules and the write floor need no history.
                self._session = self._judged(db)

    def answer(self, send: Callable[[str], None]) -> None:
        if self._session is None or self._is_blind_gate(self._session):
            return
        if answer := self._session.answer.in_dialect(self._event, saved=self._saved):
            send(json.dumps(answer))

    def finish(self) -> None:
        session, dialect, env = self._session, self._dialect, self._env
        if self._fault:
            logs.log_fault(env, self._fault)
        if session is None:
            return
        session.aftermath.carry_out(env, session.faults, saved=self._saved)
        if isinstance(self._fault, database.DamagedState):
            database.set_aside_if_damaged(self._folder)
        is_between_turns = self._event in (dialect.prompt_event, dialect.closing_event)
        if self._saved and session.settings.budget_usage_url and is_between_turns:
            from guardrun.supervisor.state.usage_endpoint import refresh

            if problem := refresh(self._folder, session.settings, dialect.harness, env):
                logs.log_fault(env, problem)

    def _judge_and_save(self) -> None:
        """A hook that did not get its turn goes on without it, so whichever of two is overtaken starts again."""
        while not self._saved:
            with database.reading(self._folder) as db:  # Between queries it holds no lock.
                self._session = self._judged(db)
            if self._session is None:
                return
            self._saved = self._session.save(self._folder)

    def _judged(self, db: sqlite3.Connection) -> HookSession | None:
        """The session after this payload, or None if it is served by hooks that are installed elsewhere."""
        dialect, salt = self._dialect, database.salt(db)
        redactor = Redactor(self._secrets, salt)
        payload = payloads.redacted(self._raw, self._original, redactor)
        record = SessionRecord(db, salt, dialect.harness, payload["session_id"], text(payload.get("cwd")), time.time())
        session = HookSession(db, record, dialect, self._original, self._env, redactor)
        if not session.is_served_by(self._scope):
            return None
        transcript = dialect.transcript_glob(self._original, self._env)
        session.hear(payload, lambda needle: payloads.latest_records(transcript, needle, redactor))
        return session

    def _is_blind_gate(self, session: HookSession) -> bool:
        """With no history the gate doubts every claim, and unable to count its corrections it would never give up."""
        if self._saved or self._event != self._dialect.closing_event:
            return False
        return session.record.is_new or bool(self._original.get("stop_hook_active"))
