"""Those outside the run's own folder who are told about a run. None of them can hold it up or fail it."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Protocol

from guardrun.drivers.common.shapes import Json
from guardrun.supervisor.live.state import RunState
from guardrun.supervisor.supervision import Sink


class Listener(Sink, Protocol):
    """It is given only what has been redacted."""

    def end(self, report: Json) -> None: ...

    def wait(self, deadline: float) -> list[str]:
        """Wait for deliveries until this monotonic time at most, and describe those that failed."""


def listeners_for(state: RunState, redact: Callable[[str], str], note: Callable[[str], None]) -> list[Listener]:
    settings = state.spec.settings
    listeners: list[Listener] = []
    if (settings.webhook_url or settings.desktop_notifications) and not state.spec.batch:  # That sends one for all.
        from guardrun.supervisor.live.sinks.notifier import Notifier
        from guardrun.supervisor.notify import senders

        channels = senders(settings.webhook_url, settings.desktop_notifications)
        listeners += [Notifier(name, send, state, redact) for name, send in channels.items()]
    if _wants_traces():
        try:
            from guardrun.supervisor.live.sinks.telemetry import Telemetry

            listeners.append(Telemetry(state))
        except ImportError:
            note("OTEL_* is set, but no spans are exported: install guard with its `otel` extra.")
        except Exception as error:  # The SDK has no one error for a bad variable.
            note(f"No spans are exported. Check the OTEL_* variables: {error}")
    return listeners


def _wants_traces() -> bool:
    def setting(name: str) -> str:
        return os.environ.get(f"OTEL_{name}", "").strip().lower()

    if setting("SDK_DISABLED") == "true":
        return False
    if exporters := setting("TRACES_EXPORTER"):
        return "otlp" in map(str.strip, exporters.split(","))
    return bool(setting("EXPORTER_OTLP_ENDPOINT") or setting("EXPORTER_OTLP_TRACES_ENDPOINT"))
