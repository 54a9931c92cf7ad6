"""What a model request was spent on, going by the calls that it made."""

from __future__ import annotations

from collections.abc import Sequence

from guardrun.supervisor.health.conduct import is_loop
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.commands import AnalysedCommand
from guardrun.supervisor.judge.analysis.programs import Effect
from guardrun.supervisor.judge.findings import Finding

TRIVIAL, WORK, LOOP = PURPOSES = ("trivial", "work", "loops")  # A step counts as the last that any of its calls is.
_TRIVIAL = {"ls", "pwd", "cd", "date", "whoami", "which", "uname", "hostname", "mkdir", "sleep", "clear"}
_TRIVIAL_GIT = {"status", "add", "push", "pull", "fetch", "branch", "stash"}


class StepActivity:
    __slots__ = ("_purpose",)

    def __init__(self) -> None:
        self._purpose: str | None = None

    @property
    def purpose(self) -> str:
        """An answer with no call is work."""
        return self._purpose or WORK

    def note(self, analysis: CallAnalysis, findings: Sequence[Finding]) -> None:
        commands = analysis.direct_commands
        purpose = (
            LOOP if any(map(is_loop, findings)) else TRIVIAL if commands and all(map(_is_trivial, commands)) else WORK
        )
        self._purpose = max(purpose, self._purpose or TRIVIAL, key=PURPOSES.index)


def _is_trivial(command: AnalysedCommand) -> bool:
    if command.redirections:
        return False
    if command.program == "git":
        return bool(_TRIVIAL_GIT.intersection(command.argv[1:2]))
    return command.effect == Effect.NO_OP or command.program in _TRIVIAL
