"""The changes that a run has made which could alter a check's result."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from typing import Any

from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.checks import Check, rewritten_by
from guardrun.supervisor.judge.analysis.commands import AnalysedCommand, FileWrite
from guardrun.supervisor.judge.analysis.paths import within_workspace
from guardrun.supervisor.judge.analysis.programs import Effect
from guardrun.supervisor.judge.digests import Memory, digest

_MAX_STATES = 16
_INERT = (
    r"(?i).*(\.(md|rst|adoc|log|out|pyc|bak)|(^|/)(readme|changelog|changes|notes|license)(\.txt)?"
    r"|__pycache__/?|_cache/?)"
)


class ChangeLog:
    def __init__(self, workspace: str, saved: Mapping[str, Any]) -> None:
        self._workspace = workspace
        self.count: int = saved.get("changes", 0)
        self.changed_files: bool = saved.get("changed_files", False)  # Any file at all.
        self.watching: bool = saved.get("watching", False)  # The workspace's digest is known.
        self.suspect: str | None = saved.get("suspect")  # A call that would explain a change in that digest.
        self.stashed: bool = saved.get("stashed", False)
        self._own_files = Memory(64, saved.get("own_files", ()))
        self._states: dict[str, int] = dict(saved.get("states", {}))  # By the workspace's digest: the count by then.

    def dump(self) -> dict[str, Any]:
        return {
            "changes": self.count,
            "changed_files": self.changed_files,
            "watching": self.watching,
            "suspect": self.suspect,
            "stashed": self.stashed,
            "own_files": self._own_files.dump(),
            "states": dict(self._states),
        }

    def alters_code(self, call: CallAnalysis) -> bool:
        if call.commands:
            return any(self._command_alters_code(command, call) for command in call.commands)
        return any(map(self._matters, call.writes))

    def outdated_checks(self, call: CallAnalysis) -> list[str]:
        """The kinds of check that a call runs before it changes the code."""
        outdated: set[Check] = set()
        current: set[Check] = set()
        for command in call.commands:
            if current and self._command_alters_code(command, call):
                # Code is no less clean for having been formatted.
                outdated |= current - {Check.LINT} if rewritten_by(command.argv) else current
            if not command.through_wrapper:
                current |= command.checks
                outdated -= command.checks
        return sorted(outdated)

    def note_own_files(self, call: CallAnalysis) -> None:
        """Remember the files that a call writes whole, since clearing those away later outdates nothing."""
        whole = "content" in call.call.args or any(command.redirections for command in call.direct_commands)
        if call.effect == Effect.EDIT and whole:
            self._own_files.learn(digest(posixpath.basename(path)) for path in call.identity.paths)

    def follow_stash(self, commands: Sequence[AnalysedCommand], *, alters_code: bool) -> set[int]:
        """Which commands run while the agent's work is set aside, to see what failed without it."""
        if alters_code:
            self.stashed = False
        aside = set()
        for position, command in enumerate(commands):
            if _is_stash(command):
                self.stashed = self.changed_files and {"pop", "apply", "drop", "clear"}.isdisjoint(command.argv)
            elif self.stashed:
                aside.add(position)
        return aside

    def visit(self, state: str) -> int | None:
        """Note the workspace's digest, and return the count when it was last the same."""
        then = self._states.pop(state, None)
        self._states[state] = self.count
        if len(self._states) > _MAX_STATES:
            del self._states[next(iter(self._states))]
        return then

    def _command_alters_code(self, command: AnalysedCommand, call: CallAnalysis) -> bool:
        if command.program == "mkdir" or _is_stash(command) or self._clears_own_files(command):
            return False
        return any(self._matters(write) and not _is_log(write, command, call) for write in command.writes)

    def _clears_own_files(self, command: AnalysedCommand) -> bool:
        removed = (digest(posixpath.basename(write.path)) for write in command.writes if write.program)
        return command.program == "rm" and all(name in self._own_files for name in removed)

    def _matters(self, write: FileWrite) -> bool:
        return write.certain and not all(map(self._is_inert, write.likely or [write.path]))

    def _is_inert(self, path: str) -> bool:
        if self._workspace and path.startswith("/tmp/") and within_workspace(path, self._workspace) is None:
            return True
        return re.fullmatch(_INERT, path[-200:]) is not None


def _is_stash(command: AnalysedCommand) -> bool:
    return command.effect == Effect.EDIT and command.argv[:2] == ("git", "stash")


def _is_log(write: FileWrite, command: AnalysedCommand, call: CallAnalysis) -> bool:
    """Whether a write only keeps what a check prints, as in `pytest > out` and `pytest | tee out`."""
    if write.program not in ("", "tee"):
        return False
    pipeline = command.command.pipeline
    return bool(command.checks) or any(each.checks for each in call.commands if each.command.pipeline == pipeline != "")
