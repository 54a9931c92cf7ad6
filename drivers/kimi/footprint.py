"""What the two Kimi programs need when they are confined."""

from __future__ import annotations

import os

from guardrun.drivers.common.footprint import Footprint, Surroundings
from guardrun.drivers.common.shapes import obj, text

_HOMES = {"kimi-code": ("KIMI_CODE_HOME", ".kimi-code"), "kimi-wire": ("KIMI_SHARE_DIR", ".kimi")}
_KEYS = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}  # By how the type of a provider begins.


def footprint(surroundings: Surroundings) -> Footprint:
    home = surroundings.folder(*_HOMES[surroundings.program])
    config = os.path.join(home, "config.toml")
    types = [text(obj(provider).get("type")) for provider in obj(surroundings.table(config).get("providers")).values()]
    keys = [name for start, name in _KEYS.items() if any(kind.startswith(start) for kind in types)]
    return Footprint(
        folders=[home],
        logins=[config, os.path.join(home, "credentials"), os.path.join(home, "oauth")],  # The config holds API keys.
        settings=[config],
        variables=["KIMI_*", "MOONSHOT_*", *keys],
    )
