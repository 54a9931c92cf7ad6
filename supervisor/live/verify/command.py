"""Running the user's `--verify` command, and telling its failures from a command that cannot work at all."""

from __future__ import annotations

import math
import re
import shutil
import signal
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import PurePath
from typing import NamedTuple

import trio

from guardrun.reports.plain import one_line, printable
from guardrun.supervisor.judge.analysis.bash import statements_in
from guardrun.supervisor.live.confinement.base import Denials
from guardrun.supervisor.live.process.processes import Processes
from guardrun.supervisor.live.sinks.recorder import RunRecorder

TAIL = 4000
_SYNTAX_ERROR, _NOT_EXECUTABLE, _NOT_FOUND, _BROKEN_PIPE = 2, 126, 127, 128 + signal.SIGPIPE
_TROUBLE = r"(?i)\b(?:errors?|fail(?:s|ed|ures?)?|not found)\b"
_MAKE_FAILED = 2
_MAKE = r"g?make(?:\[\d+\])?: "
_MAKE_GAVE_UP = rf"{_MAKE}\*\*\* \[.*\] Error (\d+)"
_MAKES_OWN = rf"{_MAKE_GAVE_UP}|{_MAKE}(?:Entering|Leaving) directory"  # Lines that say nothing of the cause.
_PASSED_OVER_BY_ERREXIT = ("list", "negated_command", "redirected_statement")
_ABOUT_PIPEFAIL = (
    "A command wrote to a pipe that was closed early, as by `grep -q` or `head`, and guard runs checks with `pipefail`."
    " Read the whole pipe, or begin --verify with `set +o pipefail;`"
)


class CheckRun(NamedTuple):
    failure: str | None  # Such as "exited with status 1". None if it passed.
    output: str  # Its end, redacted.
    code: int | None = None
    complaint: str = ""  # What the shell itself said last, if it did.
    denial: str = ""  # What the confinement refused it, in words for the model.

    @property
    def evidence(self) -> str:
        """For the model."""
        return f"The end of its output:\n\n{self.output}" + (
            f"\n\nNote from guard: {self.denial}" if self.denial else ""
        )

    @property
    def gist(self) -> str:
        """Its last word on what went wrong."""
        lines = self.output.rstrip().split("\n")[::-1]
        lines = [line for line in lines if line.strip() and not re.match(_MAKES_OWN, line)] or lines
        return one_line(next((line for line in lines if re.search(_TROUBLE, line)), lines[0]))

    @property
    def inner_code(self) -> int | None:
        """The status of the command that failed, which make reports in place of passing it on."""
        reported = re.search(rf"(?m)^{_MAKE_GAVE_UP}$", self.output) if self.code == _MAKE_FAILED else None
        return int(reported[1]) if reported else self.code


class CheckCommand:
    def __init__(
        self, recorder: RunRecorder, processes: Processes, env: Mapping[str, str], denials: Denials, text: str = ""
    ) -> None:
        """Of the `text`, or else of --verify."""
        self._denials = denials
        self._redactor, self._processes, self.env = recorder.redactor, processes, env
        self._state, self._spec = recorder.state, recorder.state.spec
        self.text = self._spec.in_checkout(text or self._spec.settings.verify)
        shown = self._redactor.redact(self.text).strip().replace("\n", " \N{RETURN SYMBOL} ")
        self.label = f"`{one_line(shown)}`"

    async def run(self) -> CheckRun:
        """The caller ends whatever it leaves running."""
        bash = await trio.to_thread.run_sync(shutil.which, "bash")
        shell = [bash, "-o", "pipefail"] if bash else ["/bin/sh"]  # So that `pytest | tail` fails when pytest does.
        argv, minutes = [*shell, *script_arguments(self.text)], self._spec.settings.tool_minutes
        with trio.move_on_after(minutes * 60 or math.inf):
            done = await self._processes.capture(argv, self.env, self._spec.workspace, limit=2**16)
            output = printable(self._redactor.redact(done.output.decode(errors="replace")))[-TAIL:]
            if done.code == 0:
                return CheckRun(None, output, 0)
            complaints = re.findall(rf"(?m)^{re.escape(shell[0])}: (?:[^:\n]*\d+: )?(.*)", output)
            denial = self._redactor.redact(await self._denials.in_check(output))
            return CheckRun(f"exited with status {done.code}", output, done.code, " ".join(complaints[-2:]), denial)
        return CheckRun(f"ran past {minutes:g} minutes", "")

    def users_fault(self, run: CheckRun, changed_files: Sequence[str]) -> str | None:
        """A sentence, if no work of the agent's could make the command pass."""
        if run.code == _BROKEN_PIPE and "|" in self.text:
            return f"{self.label} {run.failure}. {_ABOUT_PIPEFAIL}"
        if self._state.verification.baseline or not _could_not_start(self.text, run, changed_files):
            return None
        cause = one_line(run.complaint) or run.gist or f"it {run.failure}"
        return (
            f"The check {self.label} could not start ({cause}). That is not the agent's fault:"
            " correct --verify, or install what it needs."
        )


def script_arguments(command: str) -> list[str]:
    """For a shell, so that a block of several lines stops at the first that fails."""
    script = command.replace("\r\n", "\n")
    lines = [line for line in script.replace("\\\n", "").split("\n") if line.strip()[:1] not in ("", "#")]
    if len(lines) < 2:
        return ["-c", script]
    # `-e` alone goes on after `false && true` and after `! true`. It does stop at a subshell with their status.
    source, statements = script.encode(errors="surrogateescape"), statements_in(script)
    for earlier, later in reversed(list(pairwise(statements))):
        if earlier.kind in _PASSED_OVER_BY_ERREXIT and b"\n" in source[earlier.end : later.start]:
            source = source[: later.start] + b"(exit $?); " + source[later.start :]
    return ["-e", "-c", source.decode(errors="surrogateescape")]


def _could_not_start(command: str, run: CheckRun, changed_files: Sequence[str]) -> bool:
    if run.code == _SYNTAX_ERROR and run.complaint.startswith("-c: "):
        return True
    if run.inner_code not in (_NOT_EXECUTABLE, _NOT_FOUND):
        return False
    if not run.complaint:  # Something that the command ran lacks a program, and any change may be the cause.
        return not changed_files
    words = re.split(r"[:\s]+", run.complaint)
    if changed_files and "/" in words[0] and not command.lstrip().startswith(words[0]):
        return False  # An earlier step may have been meant to build it.
    return {PurePath(word).name for word in words}.isdisjoint(PurePath(path).name for path in changed_files)
