"""A synthetic loop, sent through the very command that an agent would run. Its state goes in a scratch folder."""

from __future__ import annotations

import json
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from guardrun.drivers.common.dialect import HOOK_TIMEOUT, Dialect, refusal_in
from guardrun.drivers.common.shapes import Json, obj, text
from guardrun.supervisor.config.files import document
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.hooks.entry import run_variables
from guardrun.supervisor.state import logs

COMMAND = "cat canary.txt"  # Only ever described, never run.
_MOST_CALLS = 30


class CanaryResult(NamedTuple):
    calls: int  # Sent, with the one that was blocked.
    block: str | None  # As the model would read it.
    problem: str | None = None


def run_canary(
    dialect: Dialect, handlers: Mapping[str, Json], settings: Settings, env: Mapping[str, str]
) -> CanaryResult:
    missing = [event for event in (dialect.call_event, dialect.result_event) if event not in handlers]
    if missing:
        return CanaryResult(0, None, f"no {missing[0]} hook is installed")
    with tempfile.TemporaryDirectory(prefix="guard-canary-") as scratch:
        # The user's thresholds, without their budgets and notifications.
        tuning = {key: value for key, value in settings.values().items() if key in settings.tuning._fields}
        Path(scratch, "config.toml").write_text(document(tuning | {"observe": settings.observe}), encoding="utf-8")
        inherited = {name: value for name, value in env.items() if not name.startswith(("GUARD_", *run_variables()))}
        isolated = inherited | {"GUARD_HOME": scratch}

        def send(event: str, fields: Json) -> Json:
            payload = {"hook_event_name": event, "session_id": "canary", "cwd": scratch, **fields}
            return _answer(text(handlers[event].get("command")), payload, isolated)

        for index in range(min(settings.tuning.max_repeats + 2, _MOST_CALLS)):
            call, result = dialect.shell_exchange(f"canary-{index}", COMMAND, "tweet")
            if block := refusal_in(send(dialect.call_event, call)):
                return CanaryResult(index + 1, block)
            send(dialect.result_event, result)
        return CanaryResult(index + 1, None, _why_silent(scratch, settings))


def _answer(command: str, payload: Json, env: Mapping[str, str]) -> Json:
    try:
        done = subprocess.run(
            command, shell=True, input=json.dumps(payload).encode(), env=env, capture_output=True, timeout=HOOK_TIMEOUT
        )
        return obj(json.loads(done.stdout))
    except (subprocess.TimeoutExpired, ValueError):
        return {}


def _why_silent(scratch: str, settings: Settings) -> str:
    if faults := logs.entries({"GUARD_HOME": scratch}, logs.FAULTS):
        return f"the hook failed: {faults[-1].get('fault')}"
    if not Path(scratch, "state.db").exists():
        return "the installed command did not start guard"
    return "`observe` is on" if settings.observe else "your settings let this loop pass"
