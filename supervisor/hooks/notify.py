"""Telling the user's webhook and desktop of a block in a hooked session."""

from __future__ import annotations

from collections.abc import Mapping

from guardrun.drivers.events import Decision
from guardrun.supervisor.config import layers
from guardrun.supervisor.state.logs import log_fault


def raise_alarm(decision: Decision, session: str, workspace: str, env: Mapping[str, str]) -> None:
    settings = layers.load(None, env).settings  # The webhook's address is a secret, so the state does not hold it.
    if not settings.webhook_url and not settings.desktop_notifications:
        return
    from guardrun.supervisor import notify

    for name, send in notify.senders(settings.webhook_url, settings.desktop_notifications).items():
        if why := send(notify.of_decision(decision, session, workspace)):
            log_fault(env, f"the {name} failed: {why}")
