"""A real agent CLI pointed at a scripted model: scratch home, made-up key, git workspace, and nothing inherited."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from guardrun.drivers.registry import PROGRAMS, SPECS, Program, reference
from guardrun.drivers.scripting.recipe import Recipe
from guardrun.drivers.scripting.script import Script
from guardrun.supervisor.bench.model_server import ScriptedModel, serving

SCRIPTED = "scripted"  # The bundled stand-in for the reference agent.


@dataclass(frozen=True)
class Rig:
    harness: str
    agent_path: Path
    model_name: str
    model: ScriptedModel
    root: Path  # holds the home, the workspace and the temporary directory
    home: Path
    workspace: Path
    config_files: dict[Path, str]  # the agent's configuration, as it was written
    env: dict[str, str]  # the agent's whole environment

    @property
    def guard_args(self) -> list[str]:
        return ["--harness", self.harness, "--agent-path", str(self.agent_path), "--model", self.model_name]


@contextmanager
def rigged(
    program: str,
    agent_path: Path | None,
    script: Script,
    *,
    files: Mapping[str, str] | None = None,
    model_name: str | None = None,
) -> Iterator[Rig]:
    """Serve `script` to the CLI at `agent_path` (None: the scripted agent), with `files` committed in its workspace."""
    real = program_behind(program)
    recipe = recipe_of(real)
    model_name = model_name or recipe.model
    scratch = tempfile.TemporaryDirectory(prefix="guard-", ignore_cleanup_errors=True)
    with scratch, serving(recipe.api, script) as model:
        root = Path(scratch.name).resolve()
        home, workspace, temporary = root / "home", root / "workspace", root / "tmp"
        for folder in (home, workspace, temporary):
            folder.mkdir()
        agent_path = agent_path or _write_launcher(root / "scripted-agent")
        config = recipe.configure(model.url, model_name)
        env = {
            "PATH": os.pathsep.join([str(agent_path.parent), os.environ.get("PATH", os.defpath)]),
            "HOME": str(home),
            "TMPDIR": str(temporary),  # An agent may object to a home under the temporary directory.
            "LANG": "C.UTF-8",
            **config.env,
        }
        config_files = _write_files(home, config.files)
        _write_files(workspace, files or {})
        _commit_everything(workspace, env)
        yield Rig(real.harness, agent_path, model_name, model, root, home, workspace, config_files, env)


def program_behind(name: str) -> Program:
    """The program of that name, or the one that the scripted agent stands in for."""
    return reference().program if name == SCRIPTED else PROGRAMS[name]


def recipe_of(program: Program) -> Recipe:
    return SPECS[program.harness].recipes()[program.name]


def _write_launcher(path: Path) -> Path:
    agent = reference().stand_in
    path.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-I", "-S", str(agent)])} "$@"\n')
    path.chmod(0o700)
    return path


def _write_files(folder: Path, files: Mapping[str, str]) -> dict[Path, str]:
    written = {folder / name: text for name, text in files.items()}
    for path, text in written.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    return written


def _commit_everything(workspace: Path, env: Mapping[str, str]) -> None:
    git = ["git", "-c", "user.name=guard", "-c", "user.email=guard@example.invalid"]
    for arguments in (["init"], ["add", "--all"], ["commit", "--allow-empty", "--message", "Start"]):
        subprocess.run([*git, *arguments], cwd=workspace, env=env, check=True, capture_output=True)
