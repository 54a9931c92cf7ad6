"""One hook, from its payload to its answer: load the session, judge, and save, in one transaction."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Mapping

from guardrun.drivers.common.shapes import text
from guardrun.drivers.registry import dialect_for, dialect_of
from guardrun.reports.redaction.redactor import Redactor, secrets_in
from guardrun.supervisor.config.homes import state_home
from guardrun.supervisor.hooks import payloads
from guardrun.supervisor.hooks.session import HookSession
from guardrun.supervisor.state import database, logs
from guardrun.supervisor.state.sessions import HOOKED, SessionRows


def handle(raw: bytes, harness: str | None, scope: str, env: Mapping[str, str], send: Callable[[str], None]) -> None:
    """`send` gets the answer once it is saved. What follows that is best effort."""
    original, secrets, folder = payloads.parsed(raw), secrets_in(env), state_home(env)
    if logs.is_probing(env):
        logs.log_probe(env, harness, payloads.redacted(raw, original, Redactor(secrets)))
    event = text(original.get("hook_event_name"))
    if not event or not text(original.get("session_id")):
        raise ValueError("the payload is not a JSON object with a hook_event_name and a session_id")
    dialect = dialect_of(harness) if harness else dialect_for(original)
    transcript = dialect.transcript_glob(original, env)

    with database.writing(folder) as db:
        now, redactor = time.time(), Redactor(secrets, database.salt(db))
        payload = payloads.redacted(raw, original, redactor)
        session = SessionRows(db, HOOKED, dialect.harness, payload["session_id"], text(payload.get("cwd")), now)
        hooked = HookSession(session, dialect, original, env, redactor)
        if not hooked.is_served_by(scope):
            return
        answer = hooked.hear(payload, lambda needle: payloads.latest_records(transcript, needle, redactor))
        hooked.save()
        if session.is_new:
            database.prune(db, folder, hooked.settings.retention_days, now)
    if answer:
        send(json.dumps(answer))

    for fault in hooked.faults:
        logs.log_fault(env, fault)
    if hooked.checkpoint_due:
        from guardrun.supervisor.hooks.checkpoints import write_checkpoint

        write_checkpoint(folder, session.id)
    if hooked.alarms:
        from guardrun.supervisor.hooks.notify import raise_alarm

        raise_alarm(hooked.alarms[-1], session.name, session.workspace, env)
    if hooked.settings.budget_usage_url and event in (dialect.prompt_event, dialect.closing_event):
        from guardrun.supervisor.state.usage_endpoint import refresh

        if problem := refresh(folder, hooked.settings, dialect.harness, env):
            logs.log_fault(env, problem)
