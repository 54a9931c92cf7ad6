"""Finding the agent to run, and telling which program and version it is."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import trio

from guardrun.drivers.registry import HARNESSES, PROGRAMS, Program
from guardrun.reports.endings import UsageError
from guardrun.reports.plain import one_line
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.live.process.npm_package import installed_version
from guardrun.supervisor.live.process.processes import Processes, SpawnError


class Unavailable(Exception):
    """The agent is not there, or is a version that cannot work."""


class InstalledAgent(NamedTuple):
    program: Program
    executable: str
    version: str | None

    @property
    def refusal(self) -> str | None:
        """Why it must not be launched, if it is too old."""
        program = self.program
        if not program.is_too_old(self.version):
            return None
        return (
            f"{program.title} {self.version} is too old: guard is known to hold its caps and blocks only from"
            f" {program.lowest_version} on. Install the tested version: `{program.install_command}`."
        )


def with_harness(settings: Settings, env: Mapping[str, str]) -> Settings:
    """The harness checked, or chosen if only one agent is on PATH. Left empty if there is none, or a path decides."""
    harness = settings.harness.strip().lower()
    if harness and harness not in HARNESSES:
        raise UsageError(f"--harness must be one of {', '.join(HARNESSES)}, not {settings.harness!r}.")
    if not harness and not settings.agent_path:
        found = [name for name in HARNESSES if shutil.which(name, path=_path(env))]
        if len(found) > 1:
            raise UsageError(f"several agents are on PATH: {', '.join(found)}. Choose one with --harness.")
        harness = "".join(found)
    return settings._replace(harness=harness)


async def identify(
    settings: Settings,
    env: Mapping[str, str],
    processes: Processes,
    cwd: Path,
    remedy: str = "Give its place with --agent-path",
) -> InstalledAgent:
    candidates = [program for program in PROGRAMS.values() if settings.harness in ("", program.harness)]
    executable = await trio.to_thread.run_sync(executable_of, settings, env, candidates, remedy)
    matches, output = await trio.to_thread.run_sync(_npm_versions, executable, env, candidates), ""
    if not matches:
        quick = {name: value for program in candidates for name, value in program.version_env.items()}
        output = await _version_output(executable, settings, {**env, **quick}, processes, cwd)
        matches = [(program, version) for program in candidates if (version := program.version_in(output))]
    if len(matches) > 1:  # Some print a bare number, so only their command's name tells them apart.
        matches = [match for match in matches if match[0].harness in Path(executable).name]
    if len(matches) == 1:
        program, version = matches[0]
        if program.is_broken(version):
            raise Unavailable(
                f"{program.title} {version} cannot work: it exits without running anything."
                f" Install the last version that works: `{program.install_command}`."
            )
        return InstalledAgent(program, executable, version)
    if len(candidates) == 1 and candidates[0].broken_from is None:
        # A wrapper, or a new banner. The run proves its own hooks and metering.
        return InstalledAgent(candidates[0], executable, None)
    raise Unavailable(
        f"{executable} is no agent that guard knows: its --version printed {one_line(output)!r}."
        f" Name it with --harness, or install one: {_install_commands(candidates)}."
    )


def _npm_versions(executable: str, env: Mapping[str, str], candidates: list[Program]) -> list[tuple[Program, str]]:
    if not shutil.which("node", path=_path(env)):
        return []  # Asking for `--version` will show whether it runs without.
    return [(program, version) for program in candidates if (version := installed_version(program, executable))]


def executable_of(settings: Settings, env: Mapping[str, str], candidates: list[Program], remedy: str) -> str:
    name = os.path.expanduser(settings.agent_path) or settings.harness
    if name and (found := shutil.which(name, path=_path(env))):
        return os.path.abspath(found)
    if os.sep in name:
        problem = "is not an executable file" if os.path.exists(name) else "does not exist"
        raise Unavailable(f"{name} {problem}. Correct --agent-path.")
    wanted = f"`{name}` was not found" if name else f"None of {', '.join(HARNESSES)} was found"
    raise Unavailable(f"{wanted} on PATH ({_path(env)}). {remedy}, or install it: {_install_commands(candidates)}.")


async def _version_output(
    executable: str, settings: Settings, env: Mapping[str, str], processes: Processes, cwd: Path
) -> str:
    with trio.move_on_after(min(settings.startup_seconds or 30, 30)):
        try:
            done = await processes.capture([executable, "--version"], env, cwd, limit=2**16)
        except SpawnError as error:
            raise Unavailable(f"{error} Check that it runs by itself.") from None
        output = done.output.decode(errors="replace")
        if done.code in (126, 127):  # Its interpreter is missing, as `node` often is under cron.
            raise Unavailable(f"{executable} cannot run: {one_line(output)} PATH is {_path(env)}.")
        return output
    return ""


def _path(env: Mapping[str, str]) -> str:
    return env.get("PATH", os.defpath)


def _install_commands(programs: list[Program]) -> str:
    return " or ".join(f"`{program.install_command}`" for program in programs)
