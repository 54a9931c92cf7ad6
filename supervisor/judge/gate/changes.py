"""The states that the workspace has been in. Each has a number, and two that no check could tell apart share one."""

import re
from collections.abc import Mapping
from typing import Any

from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.commands import AnalysedCommand, FileWrite
from guardrun.supervisor.judge.analysis.paths import TEMPORARY_FOLDERS, is_within, within_workspace
from guardrun.supervisor.judge.analysis.programs import Effect
from guardrun.supervisor.judge.gate.files import OwnFiles, is_inert, is_named_as_throwaway

_MAX_STATES = 32
_BUILT = r"(.*/)?(build|dist|target|out|coverage|te?mp)([-_]\w+)?/?"


class ChangeLog:
    def __init__(self, workspace: str, saved: Mapping[str, Any]) -> None:
        self._workspace = workspace
        self._count: int = saved.get("changes", 0)  # The highest number so far.
        self.state: int = saved.get("state", self._count)
        self.changed_files: bool = saved.get("changed_files", False)  # Any file at all.
        self.watching: bool = saved.get("watching", False)  # The workspace's digest is known.
        self.suspect: str | None = saved.get("suspect")  # A call that may have changed what no look has seen.
        self.stashed: bool = saved.get("stashed", False)
        self.committed: bool = saved.get("committed", False)  # A stash no longer sets all of the work aside.
        self.own_files = OwnFiles(saved)
        self._before_stash: int = saved.get("before_stash", self.state)
        self._originals: list[int] = list(saved.get("originals", [0]))  # The start, and that with throwaway scripts.
        self._states: dict[str, int] = dict(saved.get("states", {}))  # By the workspace's digest.

    def dump(self) -> dict[str, Any]:
        return {
            "changes": self._count,
            "state": self.state,
            "changed_files": self.changed_files,
            "watching": self.watching,
            "suspect": self.suspect,
            "stashed": self.stashed,
            "committed": self.committed,
            "before_stash": self._before_stash,
            "originals": self._originals,
            "states": dict(self._states),
            **self.own_files.dump(),
        }

    def is_original(self, state: int) -> bool:
        return state in self._originals

    def new_number(self) -> int:
        self._count += 1
        return self._count

    def advance(self, *, by_throwaway: bool = False) -> None:
        was_original, self.state = self.is_original(self.state), self.new_number()
        if was_original and by_throwaway:
            self._originals = [0, *self._originals[1:][-_MAX_STATES:], self.state]

    def follow_tool(self, call: CallAnalysis) -> bool:
        """Take in a call that is no script, and say whether it changes the code."""
        return self._follow_writes([write for write in call.writes if self._matters(write)])

    def follow(self, command: AnalysedCommand, call: CallAnalysis) -> bool:
        """Take in one command of a script, and say whether it changes the code."""
        if is_stash(command):
            return self._follow_stash(command)
        if command.program == "git" and command.verb == "commit" and self.changed_files:
            self.committed = True
        if (
            not self.watching
            and command.effect == Effect.UNKNOWN
            and any(map(self.own_files.patches, command.argv[:3]))
        ):
            self.advance()
            return True
        writes = [write for write in command.writes if self._matters(write) and not _is_log(write, command, call)]
        if command.program in ("rm", "rmdir"):
            writes = [write for write in writes if not self._is_leftover(write.path)]
        return command.program != "mkdir" and self._follow_writes(writes)

    def stash(self) -> None:
        if not self.stashed:
            self._before_stash, self.stashed = self.state, True
        self.advance()

    def unstash(self) -> None:
        self.state, self.stashed = self._before_stash, False

    def visit(self, content: str, *, is_start: bool, is_alike: bool) -> None:
        """Take in a look at the workspace. `is_alike`: what has changed since the last one does not matter."""
        known = self._states.pop(content, None)
        if is_start:
            self.state = 0
        elif known is not None and not is_alike:
            self.state = known
        elif not is_alike:
            self.advance(by_throwaway=self.state not in self._states.values() and self.state != 0)
        self._states[content] = self.state
        if len(self._states) > _MAX_STATES:
            del self._states[next(iter(self._states))]
        if self.stashed and self.state == self._before_stash:
            self.stashed = False

    @property
    def last_seen(self) -> tuple[str, int] | None:
        """The digest and the state at the last look."""
        return next(reversed(self._states.items()), None)

    def _follow_writes(self, writes: list[FileWrite]) -> bool:
        if writes:
            scripts = all(is_named_as_throwaway(each.path) and each.path in self.own_files for each in writes)
            self.stashed = self.stashed and scripts
            self.advance(by_throwaway=scripts)
        return bool(writes)

    def _follow_stash(self, command: AnalysedCommand) -> bool:
        if not {"drop", "clear"}.isdisjoint(command.argv):
            return False
        if {"pop", "apply"}.isdisjoint(command.argv):
            self.stash()
        elif self.stashed:
            self.unstash()
        else:
            self.advance()
        return True

    def _is_leftover(self, path: str) -> bool:
        return self.own_files.is_scratch(path) or re.fullmatch(_BUILT, path[-200:]) is not None

    def _matters(self, write: FileWrite) -> bool:
        return write.certain and not all(
            self.is_outside(path) or is_inert(path) for path in write.likely or [write.path]
        )

    def is_outside(self, path: str) -> bool:
        """Whether this is a temporary file that is no part of the workspace."""
        if not self._workspace:  # It may be any folder in there.
            return path.rpartition("/")[0] in TEMPORARY_FOLDERS
        is_temporary = any(is_within(path, folder) for folder in TEMPORARY_FOLDERS)
        return is_temporary and within_workspace(path, self._workspace) is None


def is_stash(command: AnalysedCommand) -> bool:
    return command.effect == Effect.EDIT and command.program == "git" and command.verb == "stash"


def _is_log(write: FileWrite, command: AnalysedCommand, call: CallAnalysis) -> bool:
    """Whether a write only keeps what a check prints, as in `pytest > out` and `pytest | tee out`."""
    if write.program not in ("", "tee"):
        return False
    pipeline = command.command.pipeline
    return bool(command.checks) or any(each.checks for each in call.commands if each.command.pipeline == pipeline != "")
