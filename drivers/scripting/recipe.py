"""How to point a real agent at a scripted model."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from guardrun.drivers.scripting.api import Api

MADE_UP_KEY = "made-up-key"


class AgentConfig(NamedTuple):
    files: dict[str, str]  # by path under the home
    env: dict[str, str]


class Traits(NamedTuple):
    """What decides which contract tests apply to a program. A new one must pass those of the defaults."""

    streams_text: bool = True  # Text arrives while the model writes it, so a step can be cancelled halfway.
    breaks_text_loops: bool = False  # Its own breaker cuts off repeated text sooner than guard would.
    steers_subagents: bool = True
    background_subagents: bool = True  # Guard can follow them. Elsewhere it refuses to start them.
    overlay_home: bool = False  # It takes hooks only from its home, so a run gets an `Overlay` of that.
    small_context: Mapping[str, str] = {}  # Variables that make it compact, if the usage that it is told of does not.


class Recipe(NamedTuple):
    model: str
    api: Api
    configure: Callable[[str, str], AgentConfig]  # From the model's URL and its name.
    headless: tuple[str, ...]  # How people with no supervisor run it unattended. The prompt comes last.
    traits: Traits = Traits()
    caches: tuple[str, ...] = ()  # Variables that name a folder which runs may share, so as to start sooner.
