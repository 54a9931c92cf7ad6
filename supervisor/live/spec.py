"""Everything that a run is started with."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from guardrun.supervisor.config.settings import Settings

RUN_VARIABLE = "GUARD_RUN"  # Tells installed hooks to stand aside: a session has one judge.


class RunSpec(NamedTuple):
    task: str
    workspace: Path  # Absolute, with links followed.
    settings: Settings
    env: Mapping[str, str]  # The agent's whole environment.
    state: Path
    out: Path | None = None
    prompt: str | None = None  # What the agent is sent, where that is more than the task.
    resumed_from: str | None = None
    warnings: tuple[str, ...] = ()
    counts: bool = True  # Towards budgets and statistics. A scripted model spends nothing.

    def agent_environment(self, run_id: str) -> dict[str, str]:
        return {**self.env, "PWD": str(self.workspace), RUN_VARIABLE: run_id}
