"""Everything that can keep guard from protecting a session, each with its fix."""

from __future__ import annotations

import os
import platform
import shutil
import sys
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import trio

from guardrun.drivers.common.dialect import Site
from guardrun.drivers.common.shapes import number, text
from guardrun.drivers.registry import INSTALLED_HARNESSES, Program
from guardrun.reports.endings import UsageError
from guardrun.reports.plain import counted
from guardrun.supervisor.config import layers
from guardrun.supervisor.config import paths as config_paths
from guardrun.supervisor.hooks.entry import run_variables
from guardrun.supervisor.hooks.install import programs
from guardrun.supervisor.hooks.install.command import executable_in
from guardrun.supervisor.hooks.install.installation import Installation, handlers_for
from guardrun.supervisor.hooks.install.programs import Found
from guardrun.supervisor.judge.analysis.bash import GRAMMAR_FIX, grammar_fault
from guardrun.supervisor.live.confinement import levels, proof
from guardrun.supervisor.live.process.processes import SpawnError, kept
from guardrun.supervisor.state import database, logs

OK, WARN, FAIL = "ok", "warn", "fail"
_FAULTS_SHOWN = 3
_CHILD_SECONDS = 30


class Diagnosis(NamedTuple):
    status: str
    subject: str
    finding: str
    fix: str | None = None


def examine(names: list[str], folder: Path, env: Mapping[str, str]) -> list[Diagnosis]:
    processes = _processes()
    machine = [processes, *([_confinement()] if processes.status == OK else []), _grammar()]
    return [*machine, *_agents(names, folder, env), *_config(folder, env), *_state(env), *_logs(env)]


def installations(site: Site, folder: Path, env: Mapping[str, str]) -> Iterator[tuple[str, Installation]]:
    """The user's installation and the project's, each with the flag that `guard install` needs for it."""
    user = Installation(site, env)
    yield "", user
    if site.has_project_hooks:
        project = Installation(site, env, config_paths.project_root(folder))
        if project.file.path != user.file.path:
            yield " --project", project


def _processes() -> Diagnosis:
    python = f"Python {platform.python_version()} at {sys.executable}"
    try:
        trio.run(_start_a_child)
    except Exception as error:
        cause: BaseException = error
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        finding = f"No run can begin on {python}: {str(cause).removesuffix('.') or type(cause).__name__}."
        fix = "Check that TMPDIR is writable and that processes may be started, or install guard on another Python."
        return Diagnosis(FAIL, "processes", finding, fix)
    return Diagnosis(OK, "processes", f"Started a child, as a run does, on {python}.")


async def _start_a_child() -> None:
    with trio.fail_after(_CHILD_SECONDS):
        async with kept() as processes:
            done = await processes.capture(["/bin/sh", "-c", "echo started"], {}, processes.scratch, limit=1000)
    if (done.code, done.output) != (0, b"started\n"):
        raise SpawnError("/bin/sh", f"it exited with status {done.code}, and printed {done.output!r}")


def _confinement() -> Diagnosis:
    try:
        level, shortfall = trio.run(proof.offered)
    except levels.Unconfinable as error:
        finding = f"--approve workspace and --confine cannot work here, because {error}."
        return Diagnosis(WARN, "confinement", finding, proof.CHOICES)
    finding = f"{level.mechanism}: a trial was refused a write and a read."
    if not levels.stops_signals(level):
        finding += " Before Linux 6.12, an agent can still signal processes outside."
    if not shortfall:
        return Diagnosis(OK, "confinement", finding)
    finding += f" Nothing inside the workspace can be made read-only or hidden, because {shortfall}."
    return Diagnosis(OK, "confinement", finding, "For that, allow user namespaces, or give root CAP_SYS_ADMIN.")


def _grammar() -> Diagnosis:
    if fault := grammar_fault():
        return Diagnosis(FAIL, "grammar", fault, GRAMMAR_FIX)
    return Diagnosis(OK, "grammar", "The bash grammar loads.")


def _agents(names: list[str], folder: Path, env: Mapping[str, str]) -> Iterator[Diagnosis]:
    hooked = [name for name in names if name in INSTALLED_HARNESSES]
    detected = {found.site: found for found in programs.detect(hooked, env)}
    hookless = programs.detect_hookless([name for name in names if name not in hooked], env)
    yield from (_version(*each) for each in hookless)
    if not detected and not hookless:
        yield Diagnosis(WARN, "agents", f"None of {', '.join(names)} is on PATH.", "Install one, or correct PATH.")
    for site in programs.sites_of(hooked):
        found = detected.get(site, Found(site))
        try:
            hooks = list(_hooks(found, folder, env))
        except UsageError as error:
            hooks = [Diagnosis(FAIL, found.program.title, str(error), "The agent cannot use that file either.")]
        if found.executable:
            has_hooks = any(each.status == OK for each in hooks)
            yield _version(found.program, found.executable, found.version, has_hooks=has_hooks)
        yield from hooks


def _version(program: Program, executable: str, version: str | None, *, has_hooks: bool = False) -> Diagnosis:
    """Installed hooks may serve a version that is too old for `guard run`."""
    fix = f"`{program.install_command}` installs the tested version."
    if version and program.is_broken(version):
        return Diagnosis(FAIL, program.title, f"Version {version} exits without running anything.", fix)
    if program.is_too_old(version):
        finding = f"Version {version} at {executable} is too old: `guard run` needs {program.lowest_version}."
        return Diagnosis(WARN if has_hooks else FAIL, program.title, finding, fix)
    if version != program.tested_version:
        return Diagnosis(WARN, program.title, f"Version {version or '(unknown)'} at {executable} is untested.", fix)
    return Diagnosis(OK, program.title, f"Version {version} at {executable}.")


def _hooks(found: Found, folder: Path, env: Mapping[str, str]) -> Iterator[Diagnosis]:
    title, install = found.program.title, f"guard install --harness {found.program.harness}"
    everywhere = list(installations(found.site, folder, env))
    installed = [(flag, each) for flag, each in everywhere if each.handlers()]
    if not installed:
        if found.executable:
            yield Diagnosis(WARN, title, "No hooks are installed, so only `guard run` guards it.", f"Run `{install}`.")
        return
    for setting in dict.fromkeys(filter(None, (each.switched_off() for _, each in everywhere))):
        yield Diagnosis(FAIL, title, f"Hooks are switched off by {setting}.", "Remove that setting.")
    for flag, installation in installed:
        if fault := _fault(found, installation):
            yield Diagnosis(FAIL, title, f"The hooks in {installation.file.path} {fault}.", f"Run `{install}{flag}`.")
        else:
            yield Diagnosis(OK, title, f"{counted(len(installation.handlers()), 'hook')} in {installation.file.path}.")


def _fault(found: Found, installation: Installation) -> str | None:
    handlers = installation.handlers()
    commands = [text(handler["command"]) for handler in handlers.values()]
    if gone := next((path for path in map(executable_in, commands) if not shutil.which(path)), None):
        return f"call {gone}, which is gone"
    wanted = handlers_for(found.site, found.version, commands[0])
    if missing := [event for event in wanted if event not in handlers]:
        return f"lack {', '.join(missing)}"
    if found.version and (unknown := [event for event in handlers if event not in wanted]):
        return f"include {', '.join(unknown)}, which this version may not know"
    return None if installation.is_trusted() else "are not trusted, so the agent skips them without a word"


def _config(folder: Path, env: Mapping[str, str]) -> Iterator[Diagnosis]:
    if variable := next((name for name in run_variables() if env.get(name)), None):
        yield Diagnosis(WARN, "settings", f"{variable} is set, so hooks stand aside.", "Unset it, outside `guard run`.")
    try:
        config = layers.load(folder, env)
    except UsageError as error:
        yield Diagnosis(FAIL, "settings", str(error), "Correct it. `guard config show` then lists every key.")
        return
    yield Diagnosis(OK, "settings", f"Profile {config.settings.profile}.")
    for warning in config.warnings:
        yield Diagnosis(WARN, "settings", warning, f"Move that key to {config_paths.user_config(env)}.")
    if config.settings.observe:
        yield Diagnosis(WARN, "settings", "`observe` is on, so no loop is blocked.", "Set `observe = false`.")


def _state(env: Mapping[str, str]) -> Iterator[Diagnosis]:
    folder = config_paths.state_folder(env)
    path = Path(database.path_in(folder))
    try:
        with database.reading(folder) as db:
            soundness = db.execute("PRAGMA quick_check(1)").fetchone()[0]
            sessions = db.execute("SELECT count(*) FROM sessions").fetchone()[0]
        if path.exists() and soundness == "ok":
            with database.writing(folder) as db:  # Fails as a hook would, if it is locked or read-only.
                db.execute("UPDATE meta SET value = value WHERE name = 'salt'")
    except database.StateError as error:
        yield Diagnosis(FAIL, "state", error.cause, error.remedy)
        return
    nearest = next(place for place in [folder, *folder.parents] if place.exists())
    if soundness != "ok":
        yield Diagnosis(FAIL, "state", f"{path} is damaged.", "Delete it, and guard starts a new one.")
    elif not nearest.is_dir() or not os.access(nearest, os.W_OK):
        yield Diagnosis(FAIL, "state", f"{folder} cannot be written to.", "Check the folder, or set GUARD_HOME.")
    elif path.exists() and path.stat().st_mode & 0o077:
        yield Diagnosis(WARN, "state", f"Other users may read {path}.", f"Run `chmod 600 {path}`.")
    else:
        yield Diagnosis(OK, "state", f"{counted(sessions, 'session')} in {path}.")


def _logs(env: Mapping[str, str]) -> Iterator[Diagnosis]:
    if logs.is_probing(env):
        yield Diagnosis(WARN, "probe", "Every hook payload is being saved.", "Run `guard probe off`.")
    since = time.time() - database.DAY
    recent = [entry for entry in logs.entries(env, logs.FAULTS) if (number(entry.get("at")) or 0) > since]
    for fault, times in Counter(text(entry.get("fault")) for entry in recent).most_common(_FAULTS_SHOWN):
        fix = f"The agent went on. All faults are in {config_paths.state_folder(env) / logs.FAULTS}."
        yield Diagnosis(WARN, "hooks", f"{counted(times, 'time')} in the last day: {fault}", fix)
