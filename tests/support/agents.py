"""The agents that tests run against, and where their programs are."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

import pytest

from guardrun.supervisor.bench.rig import SCRIPTED

CHECKOUT = Path(__file__).parents[2]
AGENTS_BIN = Path(os.environ.get("GUARD_TEST_AGENTS") or CHECKOUT / ".agents" / "bin").absolute()


class Traits(NamedTuple):
    """What decides which contract tests apply to a program. A new one must pass those of the defaults."""

    streams_text: bool = True  # Text arrives while the model writes it, so a step can be cancelled halfway.
    breaks_text_loops: bool = False  # Its own breaker cuts off repeated text sooner than guard would.
    steers_subagents: bool = True
    background_subagents: bool = True  # Guard can follow them. Elsewhere it refuses to start them.
    overlay_home: bool = False  # It takes hooks only from its home, so a run gets an `Overlay` of that.


_TRAITS = {
    "codex": Traits(streams_text=False),
    "kimi-code": Traits(steers_subagents=False, overlay_home=True),
    "kimi-wire": Traits(steers_subagents=False, background_subagents=False),
    "gemini": Traits(breaks_text_loops=True, background_subagents=False, overlay_home=True),
}


class Agent(NamedTuple):
    program: str
    model_name: str | None = None  # None: the rig's own choice

    @property
    def traits(self) -> Traits:
        return _TRAITS.get(self.program, Traits())

    def __str__(self) -> str:
        return f"{self.program}-{self.model_name}" if self.model_name else self.program


SCRIPTED_AGENT = Agent(SCRIPTED)
CODEX_WITH_DIRECT_TOOLS = Agent("codex", "gpt-5.5")


def command_of(program: str) -> Path:
    """Both Kimi programs call themselves `kimi`. The current one keeps the name."""
    return AGENTS_BIN / {"kimi-code": "kimi"}.get(program, program)


def require(program: str) -> Path | None:
    """The real CLI, or None for the scripted agent. A missing one skips the test, or in CI fails it."""
    if program == SCRIPTED:
        return None
    path = command_of(program)
    if not path.exists():
        note = path.with_suffix(".missing")
        reason = note.read_text().strip() if note.exists() else "run `make agents`, or set GUARD_TEST_AGENTS"
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"{program} is not installed: {reason}")
    return path
