"""Telling the model and the user when a command fails on a path that the confinement keeps from it.

The kernel tells only the command. So a path in a complaint is a suspect, and the policy and the disk confirm it.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import trio

from guardrun.drivers.common.shapes import remember
from guardrun.drivers.events import ToolCall, ToolResult
from guardrun.reports.plain import one_line, printable
from guardrun.reports.report import DeniedPath
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.programs import Effect
from guardrun.supervisor.judge.judgement import Judgement
from guardrun.supervisor.live.confinement.confinement import Confinement
from guardrun.supervisor.live.confinement.levels import Level
from guardrun.supervisor.live.confinement.policy import Access, Ground, Rule, folders_above, is_within
from guardrun.supervisor.live.sinks.recorder import RunRecorder

_REFUSED_WRITE = {
    Level.MOUNTS: r"read-?only file ?system|EROFS|resource busy|EBUSY",
    Level.LANDLOCK: r"permission denied|EACCES|cross-device link",
    Level.SEATBELT: r"operation not permitted|EPERM",
}
_REFUSED_READ = r"permission denied|EACCES|operation not permitted|EPERM|no such file|ENOENT"
_PATH = r"""(?x) (?<!\w)['"\u2018`] ([^'"\u2019`]+) ['"\u2019`] | (?<![\w.~/]) (/[^:'"(]*) | ([^\s:'"`\u2019]+) :\ """
_FAILURE_AT_A_PATH = r"(?i)(?:fail|cannot|could not|unable).*[/'\u2018`]"
_LINES_BEFORE = 3  # Some programs name the path first, and the cause in a later line.
_SCANNED, _LONGEST_LINE, _MAX_COMPLAINTS = 2**16, 2000, 20
_MAX_LISTED, _MAX_TOLD = 50, 3

_SAY_SO = "If the task cannot be done without it, say so in your answer."
_REASONS = {
    Ground.OUTSIDE: (
        "cannot be written: the kernel confines this run to the workspace, $TMPDIR and package caches, and sudo does"
        " not work. Put it in one of those, for example with a virtual environment or a local install."
    ),
    Ground.READ_ONLY_RUN: "cannot be written: this run is read-only. Scratch files can go in $TMPDIR.",
    Ground.ORIGINAL: "cannot be written: it is in the user's own tree. Work in your checkout of it.",
    Ground.GUARDS_OWN: "cannot be written: it belongs to guard. Leave it alone.",
    Ground.CREDENTIALS: "cannot be opened: credentials are hidden from this run.",
    Ground.HIDDEN: "cannot be opened: the user has hidden it from this run.",
    Ground.SETTINGS: (
        "cannot be written: hooks and settings are read-only in this run."
        " For git, give a setting to the one command, as in `git -c user.name=NAME commit`."
    ),
    Ground.PROTECTED: "cannot be written: the user has protected it. Make your change in other files.",
}


class _Suspect(NamedTuple):
    paths: list[str]  # At most one of them was refused. The likeliest is first.
    wanted: Access
    is_folder: bool = False


class Denials:
    """A sink, since only the judge's analysis says what a call meant to touch."""

    def __init__(self, recorder: RunRecorder, confinement: Confinement) -> None:
        self._recorder, self._state, self._confinement = recorder, recorder.state, confinement
        self._open: dict[str, tuple[int, CallAnalysis]] = {}
        self._pending: list[tuple[int, str, list[_Suspect]]] = []

    def hear(self, judgement: Judgement) -> None:
        event, level = judgement.event, self._confinement.level
        if level is None:
            return
        if isinstance(event, ToolCall) and judgement.analysis:
            remember(self._open, event.id, (self._state.activity.calls - 1, judgement.analysis))
        elif isinstance(event, ToolResult) and event.id in self._open:
            index, call = self._open.pop(event.id)
            if not event.refused and (suspects := _suspects_in(call, event, level)):
                self._pending.append((index, event.agent, suspects))

    async def due(self) -> list[tuple[str, str]]:
        """What to tell which agent about the results that have been heard."""
        pending, self._pending = self._pending, []
        notes = [(agent, await self._explained(suspects, index)) for index, agent, suspects in pending]
        return [(agent, note) for agent, note in notes if note]

    async def in_check(self, output: str) -> str:
        """The same for a failed --verify."""
        level = self._confinement.level
        return await self._explained(list(_complaints(output, level, may_write=True)), None) if level else ""

    async def _explained(self, suspects: list[_Suspect], call_index: int | None) -> str:
        found = await trio.to_thread.run_sync(self._confirmed, suspects, abandon_on_cancel=True)
        for path, (rule, flag) in found.items():
            access = "read" if rule.ground.access is Access.NONE else "write"
            self._record(DeniedPath(call_index, path, access, flag))
        told = [f"{one_line(path, 300)} {_REASONS[rule.ground]}" for path, (rule, _) in found.items()]
        return " ".join([*told[:_MAX_TOLD], _SAY_SO]) if told else ""

    def _record(self, denied: DeniedPath) -> None:
        earlier = self._state.confinement.denied
        if len(earlier) < _MAX_LISTED and all(each.path != denied.path for each in earlier):
            self._state.confinement = replace(self._state.confinement, denied=[*earlier, denied])
            remedy = f" {denied.flag} would allow it." if denied.flag else ""
            self._recorder.note(f"The confinement refused to {denied.access} {denied.path}.{remedy}", keep=False)

    def _confirmed(self, suspects: list[_Suspect]) -> dict[str, tuple[Rule, str | None]]:
        spec, found = self._state.spec, {}
        for suspect in suspects:
            for spelled in suspect.paths:
                written = re.sub(r"^~(?=/|$)", lambda _: spec.home, self._recorder.redactor.restore(spelled))
                path = os.path.realpath(spec.workspace / printable(written))
                rule = self._confinement.policy.rule_for(path)
                if rule.ground.access < suspect.wanted and _is_possible_unconfined(path, rule):
                    found[path] = rule, _flag_for(path, rule, spec.home, is_folder=suspect.is_folder)
                    break
        return found


def _suspects_in(call: CallAnalysis, result: ToolResult, level: Level) -> list[_Suspect]:
    """What a failed call names counts too, since a complaint may be in another language, or silenced."""
    may_write = bool(call.writes) or call.effect not in (Effect.READ, Effect.SEARCH)
    suspects = list(_complaints(result.output, level, may_write=may_write))
    if result.ok is False:
        suspects += [_Suspect([path], Access.READ) for path in call.reads[:_MAX_COMPLAINTS]]
        if not suspects or not re.search(_REFUSED_WRITE[level], result.output[-_SCANNED:], re.IGNORECASE):
            suspects += [_Suspect([path], Access.WRITE) for path in call.written_paths[:_MAX_COMPLAINTS]]
    return suspects


def _complaints(output: str, level: Level, *, may_write: bool) -> Iterator[_Suspect]:
    text = output if len(output) <= 2 * _SCANNED else f"{output[:_SCANNED]}\n{output[-_SCANNED:]}"
    kinds = [(_REFUSED_WRITE[level], Access.WRITE)] if may_write else []
    for words, wanted in [*kinds, (_REFUSED_READ, Access.READ)]:
        if not re.search(words, text, re.IGNORECASE):
            continue
        lines = [line[:_LONGEST_LINE] for line in printable(text).split("\n")]
        numbers = [number for number, line in enumerate(lines) if re.search(words, line, re.IGNORECASE)]
        for number in numbers[:_MAX_COMPLAINTS]:
            nearby = reversed(lines[max(number - _LINES_BEFORE, 0) : number + 1])
            line = next((each for each in nearby if re.search(_FAILURE_AT_A_PATH, each)), "")
            for named in dict.fromkeys([lines[number], line]):
                if paths := _paths_in(named):
                    yield _Suspect(paths, wanted, bool(re.search("(?i)mkdir|create (cache )?dir", named)))


def _paths_in(line: str) -> list[str]:
    """The last first. What begins the line is the program that complains."""
    named = [match for match in re.finditer(_PATH, line) if match.start() > 0]
    quoted = [match[1] for match in named if match[1]]
    absolute = [match[2].rstrip(" .,") for match in named if match[2]]
    bare = [match[3] for match in named[-1:] if match[3]]
    return (quoted or absolute or bare)[::-1]


def _is_possible_unconfined(path: str, rule: Rule) -> bool:
    """Otherwise the command met an ordinary error, which no flag would cure."""
    if rule.ground.access is Access.NONE:
        return os.path.exists(rule.path)
    if is_within(path, "/proc") or (os.path.exists(path) and is_within(path, "/dev")):
        return False
    return os.access(next(filter(os.path.exists, [path, *folders_above(path)])), os.W_OK)


def _flag_for(path: str, rule: Rule, home: str, *, is_folder: bool) -> str | None:
    """The narrowest flag that lifts the rule, if one may."""
    if rule.ground in (Ground.GUARDS_OWN, Ground.ORIGINAL, Ground.HIDDEN, Ground.PROTECTED):
        return None
    is_whole = rule.ground in (Ground.CREDENTIALS, Ground.SETTINGS) or ".git" in rule.path.split("/")
    return f"--writable {shlex.quote(rule.path if is_whole else _place_for(path, home, is_folder=is_folder))}"


def _place_for(path: str, home: str, *, is_folder: bool) -> str:
    """A file is often replaced and not rewritten, which needs its folder. But a whole home is too much to ask."""
    missing = [place for place in [path, *folders_above(path)] if not os.path.exists(place)]
    if len(missing) > 1 or (missing and is_folder):
        return missing[-1] + ("/" if os.path.splitext(missing[-1])[1] else "")
    folder = os.path.dirname(path)
    can_stand_alone = not missing or bool(os.path.splitext(path)[1])
    return path if os.path.isdir(path) or (is_within(home, folder) and can_stand_alone) else folder
