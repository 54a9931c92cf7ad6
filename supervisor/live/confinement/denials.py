"""Telling the model and the user when a command fails on a path that the confinement keeps from it.

A path in a complaint is only a suspect, until the policy and the disk confirm it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import trio

from guardrun.drivers.common.shapes import remember
from guardrun.drivers.events import ToolCall, ToolResult
from guardrun.reports.plain import one_line, printable
from guardrun.reports.report import DeniedPath
from guardrun.supervisor.config.paths import project_root
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.paths import is_within
from guardrun.supervisor.judge.judgement import Judgement
from guardrun.supervisor.live.confinement.base import Denials
from guardrun.supervisor.live.confinement.complaints import Suspect, complaints, suspects_in
from guardrun.supervisor.live.confinement.confinement import KernelConfinement
from guardrun.supervisor.live.confinement.levels import Level
from guardrun.supervisor.live.confinement.policy import Access, Ground, PathRule, nearest_existing
from guardrun.supervisor.live.confinement.remedies import Remedy, remedy_for
from guardrun.supervisor.live.sinks.recorder import RunRecorder

_MAX_LISTED, _MAX_TOLD = 50, 3
_GIT_STOPPED = (
    "Git stopped halfway, so the files may not match the branch. Run `git status`, go back to where you were,"
    " recover any stash, and commit only the files that you changed."
)
_SAY_SO = "If the task cannot be done without it, say so in your answer."
_USE_THE_CHECKOUT = "cannot be opened: it is in the user's own tree. Use your checkout of it."
_REASONS = {
    Ground.OUTSIDE: (
        "cannot be written: the kernel confines this run to the workspace, $TMPDIR and package caches, and sudo does"
        " not work. Put it in one of those, for example with a virtual environment or a local install."
    ),
    Ground.READ_ONLY_RUN: "cannot be written: this run is read-only. Scratch files can go in $TMPDIR.",
    Ground.ORIGINAL: "cannot be written: it is in the user's own tree. Work in your checkout of it.",
    Ground.ORIGINAL_CODE: _USE_THE_CHECKOUT,
    Ground.ORIGINAL_IMPORTS: _USE_THE_CHECKOUT,
    Ground.SPLIT: "cannot be made: this run can add nothing to that folder. Use $TMPDIR.",
    Ground.GUARDS_PRIVATE: "cannot be opened: it belongs to guard. Leave it alone.",
    Ground.GUARDS_OWN: "cannot be written: it belongs to guard. Leave it alone.",
    Ground.CREDENTIALS: "cannot be opened: credentials are hidden from this run.",
    Ground.HIDDEN: "cannot be opened: the user has hidden it from this run.",
    Ground.BLANKED: "reads as empty: the user has hidden it from this run.",
    Ground.SETTINGS: (
        "cannot be written: hooks and settings are read-only in this run."
        " For git, give a setting to the one command, as in `git -c user.name=NAME commit`."
    ),
    Ground.PROTECTED: "cannot be written: the user has protected it. Make your change in other files.",
}


class _Refusal(NamedTuple):
    ground: Ground
    remedy: Remedy
    stopped_git: bool


class KernelDenials(Denials):
    def __init__(self, recorder: RunRecorder, confinement: KernelConfinement) -> None:
        self._recorder, self._state, self._confinement = recorder, recorder.state, confinement
        self._open: dict[str, tuple[int, CallAnalysis]] = {}
        self._pending: list[tuple[int, str, list[Suspect]]] = []

    def hear(self, judgement: Judgement) -> None:
        event, level = judgement.event, self._confinement.level
        if level is None:
            return
        if isinstance(event, ToolCall) and judgement.analysis:
            remember(self._open, event.id, (self._state.activity.calls - 1, judgement.analysis))
        elif isinstance(event, ToolResult) and event.id in self._open:
            index, call = self._open.pop(event.id)
            if not event.refused and (suspects := suspects_in(call, event, level)):
                self._pending.append((index, event.agent, suspects))

    async def due(self) -> list[tuple[str, str]]:
        pending, self._pending = self._pending, []
        notes = [(agent, await self._explained(suspects, index)) for index, agent, suspects in pending]
        return [(agent, note) for agent, note in notes if note]

    async def in_check(self, output: str) -> str:
        level = self._confinement.level
        return await self._explained(complaints(output, level), None) if level else ""

    async def _explained(self, suspects: Iterable[Suspect], call_index: int | None) -> str:
        assert self._confinement.level
        found = await trio.to_thread.run_sync(
            self._confirmed, suspects, self._confinement.level, abandon_on_cancel=True
        )
        for path, refusal in found.items():
            access = "read" if refusal.ground.access is Access.NONE else "write"
            self._record(DeniedPath(call_index, path, access, *refusal.remedy))
        told = [f"{one_line(path, 300)} {_REASONS[refusal.ground]}" for path, refusal in found.items()][:_MAX_TOLD]
        if any(refusal.stopped_git for refusal in found.values()):
            told.append(_GIT_STOPPED)
            self._recorder.note("Git could not change a read-only file, and stopped halfway. Check `git status`.")
        return " ".join([*told, _SAY_SO]) if told else ""

    def _record(self, denied: DeniedPath) -> None:
        earlier = self._state.confinement.denied
        if len(earlier) < _MAX_LISTED and all(each.path != denied.path for each in earlier):
            self._state.confinement = replace(self._state.confinement, denied=[*earlier, denied])
            self._recorder.note(f"The confinement does not let it {denied.access} {denied.path}.", keep=False)

    def _confirmed(self, suspects: Iterable[Suspect], level: Level) -> dict[str, _Refusal]:
        spec, found = self._state.spec, dict[str, _Refusal]()
        for suspect in suspects:
            base = project_root(spec.workspace) if suspect.stopped_git else spec.workspace
            for spelled in suspect.paths:
                written = re.sub(r"^(\./)?~(?=/|$)", lambda _: spec.home, self._recorder.redactor.restore(spelled))
                path = os.path.realpath(base / printable(written))
                rule = self._confinement.rule_for(path)
                if rule.ground.access < suspect.wanted and _is_possible_unconfined(path, rule):
                    remedy = remedy_for(path, rule, spec.home, level, is_folder=suspect.is_folder)
                    found.setdefault(path, _Refusal(rule.ground, remedy, suspect.stopped_git))
                    break
        return found


def _is_possible_unconfined(path: str, rule: PathRule) -> bool:
    """Otherwise the command met an ordinary error, which no flag would cure."""
    if rule.ground.access is Access.NONE:
        return os.path.exists(rule.path)
    if is_within(path, "/proc") or (os.path.exists(path) and is_within(path, "/dev")):
        return False
    return os.access(nearest_existing(path), os.W_OK)
