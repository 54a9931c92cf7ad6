"""The agents that tests run against, and where their programs are."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

import pytest

from guardrun.drivers.scripting.recipe import Traits
from guardrun.supervisor.bench.rig import SCRIPTED, program_behind, recipe_of

CHECKOUT = Path(__file__).parents[2]
AGENTS_BIN = Path(os.environ.get("GUARD_TEST_AGENTS") or CHECKOUT / ".agents" / "bin").absolute()


class Agent(NamedTuple):
    program: str
    model_name: str | None = None  # None: the rig's own choice

    @property
    def traits(self) -> Traits:
        return recipe_of(program_behind(self.program)).traits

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
