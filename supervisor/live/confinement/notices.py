"""What a confined run tells its user at the start."""

from __future__ import annotations

import fnmatch
import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from guardrun.reports.plain import listed
from guardrun.supervisor.judge.analysis.paths import is_within
from guardrun.supervisor.live.confinement import git_settings
from guardrun.supervisor.live.confinement.layout import RunLayout
from guardrun.supervisor.live.confinement.levels import Level
from guardrun.supervisor.live.confinement.policy import Access, Policy
from guardrun.supervisor.live.confinement.proof import Proven
from guardrun.supervisor.live.process.locate import InstalledAgent
from guardrun.supervisor.live.sinks.recorder import RunRecorder
from guardrun.supervisor.live.spec import RunSpec


def announce(recorder: RunRecorder, layout: RunLayout, policy: Policy, proven: Proven, excepted: Sequence[str]) -> None:
    """`excepted` are the paths round which Landlock has had to split a writable folder."""
    note, spec = recorder.note, recorder.state.spec
    places = [] if layout.is_read_only else ["the workspace"]
    places += ["temporary folders", "caches", "its own state", *spec.settings.policy.writable]
    note(f"Confined by {proven.level.mechanism}. The agent can write only to {', '.join(places)}.", keep=False)
    if proven.shortfall:
        exposed = "Git's hooks and config, protected paths and an --out folder among those can be written too"
        note(f"{exposed}, because {proven.shortfall}.", keep=False)
    for folder in sorted({policy.rule_for(os.path.dirname(path)).path for path in excepted}):
        inside = listed([path for path in excepted if is_within(path, folder)], 3)
        note(f"Nothing new can be made directly in {folder}: without mounts, that would expose {inside}.")
    if withheld := recorder.state.confinement.withheld:
        note(f"Withheld from the agent: {listed(withheld, 25)}. --pass-env NAME passes one on.")
    for warning in (*_idle_flags(spec, proven.level), *_limits_of_git(spec, layout, policy)):
        note(warning)


def in_place_of(agent: InstalledAgent) -> str:
    return (
        f"guard's confinement takes the place of {agent.program.title}'s sandbox, which cannot start inside it."
        " So its commands can commit, and they can use the network."
    )


def _idle_flags(spec: RunSpec, level: Level) -> Iterator[str]:
    for path in spec.settings.hide:
        if not os.path.exists(path) and spec.origin is None:
            yield f"--hide {path} does not exist, so it hides nothing. Paths are relative to the workspace."
        elif level is not Level.MOUNTS and Path(path).is_socket():
            yield f"--hide {path} is a socket, and only mounts can keep the agent from connecting to it."
    for name in spec.settings.pass_env:
        if not fnmatch.filter(spec.env, name):
            yield f"--pass-env {name.partition('=')[0]} passes nothing: it takes the name of a set variable."


def _limits_of_git(spec: RunSpec, layout: RunLayout, policy: Policy) -> Iterator[str]:
    git = layout.git
    if git_settings.cannot_sign(git, policy, spec.home):
        yield "The agent's commits are not signed, because your keys are hidden from it."
    if git.fault:
        yield f"Git's hooks and config are not read-only, and a commit may be refused, because {git.fault}."
    if git.root and not layout.is_read_only and policy.access_to(str(git.root)) is not Access.WRITE:
        yield (
            "The rest of the repository is read-only, so a git stash or switch that changes it stops halfway."
            f" --writable {shlex.quote(str(git.root))} allows that."
        )
