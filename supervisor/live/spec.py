"""Everything that a run is started with."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.live.membership import Membership

RUN_VARIABLE = "GUARD_RUN"  # Tells installed hooks to stand aside: a session has one judge.


class OriginalTree(NamedTuple):
    """The user's tree, for a run that works in a checkout of it."""

    workspace: Path
    root: Path  # Of its repository.
    tree: Path  # The root's counterpart.
    base: str  # The commit that the first run began on.
    id: str  # The name of the checkout's folder.


class RunSpec(NamedTuple):
    task: str
    workspace: Path  # Absolute, with links followed.
    settings: Settings
    env: Mapping[str, str]  # The agent's whole environment.
    state: Path
    out: Path | None = None
    prompt: str | None = None  # What the agent is sent, where that is more than the task.
    resumed_from: str | None = None
    resumed_folder: Path | None = None
    origin: OriginalTree | None = None
    batch: Membership | None = None
    warnings: tuple[str, ...] = ()
    is_confined_by_project: bool = False  # Only the project's file asks for that, and it may loosen nothing.
    configured_allow: tuple[str, ...] = ()  # The globs of `allow`, unless a flag gave them.
    counts: bool = True  # Towards budgets and statistics. A scripted model spends nothing.
    is_stand_in: bool = False  # The agent is the demo's, which only speaks a real one's protocol.

    @property
    def home(self) -> str:
        """The agent's, with links followed."""
        return os.path.realpath(self.env.get("HOME") or Path.home())

    def with_absolute_paths(self) -> RunSpec:
        """`hide` and `writable` from the workspace, with links followed. A folder's closing slash stays."""

        def absolute(path: str) -> str:
            real = os.path.realpath(self.workspace / os.path.expanduser(path))
            return os.path.join(real, "") if path.endswith("/") and not os.path.exists(real) else real

        settings = self.settings
        policy = settings.policy._replace(writable=tuple(map(absolute, settings.policy.writable)))
        schema = settings.output_schema and os.path.abspath(settings.output_schema)  # A resume may start elsewhere.
        hide = tuple(map(absolute, settings.hide))
        return self._replace(settings=settings._replace(hide=hide, policy=policy, output_schema=schema))

    def in_checkout(self, command: str) -> str:
        """A command that names the user's tree would otherwise check that, and not the work."""
        if self.origin is None:
            return command
        from guardrun.supervisor.branch.including import relocated

        return relocated(command, self.origin.root, self.origin.tree)

    def agent_environment(self, run_id: str) -> dict[str, str]:
        return {**self.env, "PWD": str(self.workspace), RUN_VARIABLE: run_id}
