"""The agent programs on this machine, and where each keeps its hooks."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from guardrun.drivers.common.dialect import Site
from guardrun.drivers.registry import INSTALLED_HARNESSES, PROGRAMS, SPECS, Program, dialect_of
from guardrun.reports.endings import UsageError
from guardrun.supervisor.live.process.npm_package import installed_version

_VERSION_SECONDS = 30


class Found(NamedTuple):
    site: Site
    executable: str | None = None
    version: str | None = None

    @property
    def program(self) -> Program:
        return PROGRAMS[self.site.program]


def harnesses(named: Sequence[str], among: Sequence[str] = INSTALLED_HARNESSES) -> list[str]:
    """The agents that were named, checked; or all, if none was."""
    known = sorted(among)
    names = [name.strip().lower() for name in named]
    for name in names:
        if name not in known:
            raise UsageError(f"--harness must be one of {', '.join(known)}, not {name!r}.")
    return list(dict.fromkeys(names)) or known


def sites_of(names: Sequence[str]) -> list[Site]:
    return [site for name in names for site in dialect_of(name).sites]


def detect(names: Sequence[str], env: Mapping[str, str], agent_path: str = "") -> list[Found]:
    """Find these agents' programs and versions.

    Two programs may share a command, so every folder on PATH is looked in.
    """
    if agent_path and not shutil.which(agent_path := os.path.expanduser(agent_path)):
        raise UsageError(f"{agent_path} is not an executable file. Correct --agent-path.")
    folders = [folder for folder in env.get("PATH", os.defpath).split(os.pathsep) if os.path.isabs(folder)]
    candidates: dict[tuple[str, str], str] = {}
    for name in names:
        paths = [agent_path] if agent_path else [shutil.which(name, path=at) for at in folders]
        for path in filter(None, paths):
            candidates.setdefault((name, os.path.realpath(path)), path)
    with ThreadPoolExecutor() as pool:
        banners = list(pool.map(lambda path: _banner(path, env), candidates.values()))
    found: dict[Site, Found] = {}
    for ((name, _), path), banner in zip(candidates.items(), banners, strict=True):
        sites = dialect_of(name).sites
        for site in sites:
            if (version := PROGRAMS[site.program].version_in(banner)) or len(sites) == 1:
                found.setdefault(site, Found(site, path, version))
    return list(found.values())


def detect_hookless(names: Sequence[str], env: Mapping[str, str]) -> list[tuple[Program, str, str | None]]:
    """The programs on PATH, with their places and versions, of agents that guard runs and installs no hooks in."""
    found = []
    for program in (program for name in names for program in SPECS[name].programs):
        if path := shutil.which(program.harness, path=env.get("PATH", os.defpath)):
            version = installed_version(program, path) or program.version_in(_banner(path, env))
            found.append((program, path, version))
    return found


def presumed(name: str, env: Mapping[str, str]) -> list[Found]:
    """The likely programs of an agent that was named and is not on PATH, as when an editor brings its own."""
    sites = dialect_of(name).sites
    return [Found(site) for site in [site for site in sites if os.path.isdir(site.home(env))] or sites[:1]]


def _banner(executable: str, env: Mapping[str, str]) -> str:
    try:
        done = subprocess.run(
            [executable, "--version"], env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=_VERSION_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return (done.stdout + done.stderr).decode(errors="replace")
