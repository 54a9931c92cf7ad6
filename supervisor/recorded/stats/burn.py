"""What a model request was spent on, going by the calls that it made."""

from __future__ import annotations

from collections.abc import Sequence

from guardrun.drivers.events import ToolCall
from guardrun.supervisor.health.conduct import is_loop
from guardrun.supervisor.judge.analysis.arguments import command_of
from guardrun.supervisor.judge.analysis.programs import AnalysedCommand, Effect, deeds_of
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

    def note(self, call: ToolCall, findings: Sequence[Finding]) -> None:
        deeds = deeds_of(command_of(call) or "")
        purpose = LOOP if any(map(is_loop, findings)) else TRIVIAL if deeds and all(map(_is_trivial, deeds)) else WORK
        self._purpose = max(purpose, self._purpose or TRIVIAL, key=PURPOSES.index)


def _is_trivial(deed: AnalysedCommand) -> bool:
    if deed.command.redirects:
        return False
    if deed.program == "git":
        return bool(_TRIVIAL_GIT.intersection(deed.argv[1:2]))
    return deed.effect == Effect.NO_OP or deed.program in _TRIVIAL
