"""What may lie in a workspace and be nobody's work: guard's files, temporary ones, an agent's home and worktrees."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from guardrun.drivers.registry import SPECS
from guardrun.reports import folders
from guardrun.supervisor.journal import shelf
from guardrun.supervisor.journal.scope import Boundaries
from guardrun.supervisor.live.spec import RunSpec
from guardrun.supervisor.live.workspace.outputs import output_files
from guardrun.supervisor.state import database, logs


def boundaries_of(spec: RunSpec, run_folder: Path, scratch: Path, *, follows_all_ignored: bool) -> Boundaries:
    state, database_file = spec.state, database.path_in(spec.state)
    own = [*folders.own_files(run_folder), *output_files(), scratch, folders.RunIndex(state).root]
    own += [shelf.journals_in(state), state / logs.AUDIT]
    own += [Path(f"{database_file}{suffix}") for suffix in ("", "-journal", ".lock")]
    home = Path(spec.env.get("HOME") or Path.home())
    others = [state, Path(spec.env.get("TMPDIR") or tempfile.gettempdir()), *home.glob(".*")]
    return Boundaries(_real(own + _worktree_folders(spec)), _real(others), follows_all_ignored)


def agents_worktrees(spec: RunSpec) -> set[str]:
    """Those that are left out of the changes, by their paths in the workspace."""
    return {str(tree.relative_to(spec.workspace)) for folder in _worktree_folders(spec) for tree in folder.glob("*")}


def _worktree_folders(spec: RunSpec) -> list[Path]:
    if spec.origin:  # guard's own checkout is removed, and only the changes outlast it.
        return []
    return [spec.workspace / folder for agent in SPECS.values() for folder in agent.worktrees]


def _real(paths: list[Path]) -> tuple[str, ...]:
    return tuple(map(os.path.realpath, paths))
