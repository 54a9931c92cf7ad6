"""How to point a real agent at a scripted model."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from guardrun.drivers.scripting.api import Api

MADE_UP_KEY = "made-up-key"


class AgentConfig(NamedTuple):
    files: dict[str, str]  # by path under the home
    env: dict[str, str]


class Recipe(NamedTuple):
    model: str
    api: Api
    configure: Callable[[str, str], AgentConfig]  # From the model's URL and its name.
    headless: tuple[str, ...]  # How people with no supervisor run it unattended. The prompt comes last.
