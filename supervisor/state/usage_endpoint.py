"""Asking the provider for the plan's exact use, if the user has opted in. On any error, the counts stand."""

from __future__ import annotations

import json
import os
import threading
import time
from collections.abc import Mapping

from guardrun.drivers.common.shapes import obj
from guardrun.drivers.events import QuotaSeen
from guardrun.drivers.registry import WITH_USAGE_ENDPOINT
from guardrun.drivers.spec import AgentSpec
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.state import budget, database

CACHE_SECONDS = 300  # Failures are cached too.
_TIMEOUT_SECONDS = 2.0
_MAX_REPLY = 2**16


def refresh(folder: os.PathLike[str] | str, settings: Settings, harness: str, env: Mapping[str, str]) -> str | None:
    """Ask the endpoint if that is due, and save its figures. Returns why it gave none, if it gave none."""
    if not settings.budget_usage_url or not (spec := WITH_USAGE_ENDPOINT.get(harness)):
        return None
    if not (key := env.get(settings.budget_usage_key_env)):
        return f"the usage endpoint needs a key, and {settings.budget_usage_key_env} is not set"
    with database.writing(folder) as db:
        if not database.is_due(db, "usage_asked", CACHE_SECONDS, time.time()):
            return None
    outcome: list[list[QuotaSeen] | str] = []
    # A socket's timeout covers neither the name look-up nor an answer that drips.
    asking = threading.Thread(target=lambda: outcome.append(_ask(spec, settings.budget_usage_url, key)), daemon=True)
    asking.start()
    asking.join(_TIMEOUT_SECONDS)
    readings = outcome[0] if outcome else f"no answer in {_TIMEOUT_SECONDS:g} seconds"
    if isinstance(readings, str):
        return f"the usage endpoint failed: {readings}"
    with database.writing(folder) as db:
        for reading in readings:
            budget.save_reading(db, harness, reading, time.time())
    return None


def _ask(spec: AgentSpec, url: str, key: str) -> list[QuotaSeen] | str:
    import httpx  # It follows no redirect, so the key goes to this host alone.

    try:
        with httpx.stream("GET", url, headers={"Authorization": f"Bearer {key}"}, timeout=_TIMEOUT_SECONDS) as reply:
            if reply.status_code != 200:
                return f"HTTP {reply.status_code}"
            body = next(reply.iter_bytes(_MAX_REPLY), b"")
        return spec.usage_in(obj(json.loads(body))) or "its answer holds no window that guard knows"
    except Exception as error:
        return type(error).__name__  # Its message could quote the key.
