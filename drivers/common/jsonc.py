"""Settings files that are JSON with comments and trailing commas."""

from __future__ import annotations

import json
import re

from guardrun.drivers.common.shapes import Json

_STRING = r'("(?:[^"\\]|\\.)*")'


def settings_in(source: str) -> Json:
    """Empty for an empty text. Raises ValueError."""
    for extra in (r"//[^\n]*|/\*[\s\S]*?\*/", r",(?=\s*[}\]])"):
        source = re.sub(f"{_STRING}|{extra}", lambda found: found[1] or " ", source)
    settings = json.loads(source.strip() or "{}")
    if not isinstance(settings, dict):
        raise ValueError("it is not a JSON object")
    return settings
