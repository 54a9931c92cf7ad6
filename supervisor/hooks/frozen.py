"""A hooked session's settings. They are read once, so that an agent cannot loosen them and a hook parses no TOML."""

from __future__ import annotations

import json
from collections.abc import Mapping

from guardrun.drivers.common.shapes import Json
from guardrun.supervisor.config.settings import Settings

# They could hold a secret, and judging does not need them.
_LEFT_OUT = ("agent_args", "agent_path", "verify", "veto_url", "webhook_url")


def freeze(workspace: str, env: Mapping[str, str]) -> tuple[Json | None, list[str]]:
    """What differs from the defaults, and any faults. None if the user's own settings cannot be read."""
    from pathlib import Path

    from guardrun.supervisor.config import layers

    faults: list[str] = []
    # A broken project file is passed over: it must not be a way to switch guard off.
    for folder in (Path(workspace or "."), None):
        try:
            values, defaults = layers.load(folder, env).settings.values(), Settings().values()
        except Exception as error:
            faults = [str(error)]
            continue
        changed = {key: value for key, value in values.items() if value != defaults[key] and key not in _LEFT_OUT}
        return json.loads(json.dumps(changed)), faults
    return None, faults


def thaw(frozen: Json | None) -> Settings:
    """Without its settings guard cannot know what the user has switched off, so it only observes."""
    if frozen is None:
        return Settings(observe=True)
    return Settings.of({key: tuple(value) if isinstance(value, list) else value for key, value in frozen.items()})
