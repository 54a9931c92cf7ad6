"""This user's agent processes. Only their command lines, folders and open files are looked at."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Sequence
from typing import NamedTuple

import psutil

from guardrun.drivers.registry import PROGRAMS, SPECS

_COMMANDS = {command: spec.name for spec in SPECS.values() for command in (spec.name, *spec.process_names)}
_PACKAGES = {f"/node_modules/{each.package}/": each.harness for each in PROGRAMS.values()}
_INTERPRETER = re.compile(r"node(js)?|bun|[Pp]ython[\d.]*")
_CHORES = ("--version", "--help", "mcp", "login", "logout", "update", "doctor")
_SETTLED_SECONDS = 10  # Until then a launcher may yet turn into the agent.
_FORGET_SECONDS = 60


class AgentProcess(NamedTuple):
    pid: int
    harness: str
    folder: str
    started: float
    argv: tuple[str, ...]
    ancestors: tuple[int, ...]
    kept: bool  # It runs under guard's keeper.
    helpers: tuple[int, ...] = ()  # Where a launcher has started the real program.

    def open_files(self) -> set[str]:
        found: set[str] = set()
        for pid in (self.pid, *self.helpers):
            with contextlib.suppress(psutil.Error, OSError):
                found |= {file.path for file in psutil.Process(pid).open_files()}
        return found


def every_pid() -> list[int]:
    return psutil.pids()


def harness_of(argv: Sequence[str]) -> str | None:
    if argv and " ".join(argv).strip() in _COMMANDS:
        return _COMMANDS[" ".join(argv).strip()]
    words = list(argv)
    if words and _INTERPRETER.fullmatch(os.path.basename(words[0])):
        words = words[next((at for at, word in enumerate(words) if at and not word.startswith("-")), len(words)) :]
        packaged = next((name for package, name in _PACKAGES.items() if words and package in words[0]), None)
    else:
        packaged = None
    if not words or (words[1:] and words[1] in _CHORES):
        return None
    return packaged or _COMMANDS.get(os.path.basename(words[0]).removesuffix(".exe"))


class Scanner:
    """Finds agent processes. It remembers which are no agents, so that looking again costs little."""

    def __init__(self) -> None:
        self._others: set[int] = set()
        self._since = time.monotonic()

    def agents(self) -> list[AgentProcess]:
        if time.monotonic() - self._since > _FORGET_SECONDS:
            self._others, self._since = set(), time.monotonic()
        pids = set(every_pid())
        self._others &= pids
        found: dict[int, AgentProcess] = {}
        for pid in sorted(pids - self._others):
            with contextlib.suppress(psutil.Error, OSError):
                if agent := _as_agent(process := psutil.Process(pid)):
                    found[pid] = agent
                elif time.time() - process.create_time() > _SETTLED_SECONDS:
                    self._others.add(pid)
        for child in sorted(found.values(), key=lambda each: -len(each.ancestors)):
            parent = found.get(child.ancestors[0]) if child.ancestors else None
            if parent and parent.harness == child.harness:
                found[parent.pid] = parent._replace(helpers=(*parent.helpers, child.pid, *found.pop(child.pid).helpers))
        return list(found.values())


def _as_agent(process: psutil.Process) -> AgentProcess | None:
    argv = process.cmdline()
    if not (harness := harness_of(argv)) or process.uids().real != os.getuid():
        return None
    parents = process.parents()
    ancestors = tuple(parent.pid for parent in parents)
    kept = any(map(_is_keeper, parents[:3]))
    return AgentProcess(process.pid, harness, process.cwd(), process.create_time(), tuple(argv), ancestors, kept)


def _is_keeper(process: psutil.Process) -> bool:
    try:
        return any(word.endswith("/supervisor/live/keeper.py") for word in process.cmdline()[:4])
    except psutil.Error:
        return False
