"""One attempt at a task, as a `guard run` of its own."""

from __future__ import annotations

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Mapping
from typing import IO

from guardrun.reports.endings import USAGE_ERROR, Ending, EndReason
from guardrun.supervisor.batch.folder import BatchFolder
from guardrun.supervisor.batch.starts import Start
from guardrun.supervisor.config.files import document
from guardrun.supervisor.config.keys import KEYS
from guardrun.supervisor.live.child_run import GUARD
from guardrun.supervisor.live.limits.ledger import Amounts
from guardrun.supervisor.live.membership import Membership

# A run gets its settings in a file, and the step's outputs and summary are the batch's.
_WITHHELD = {*(f"GUARD_{name.upper()}" for name in KEYS), "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"}


class Child:
    def __init__(self, start: Start, folder: BatchFolder, left: Amounts, env: Mapping[str, str]) -> None:
        """`left` is what the totals had at the ledger's offset. Raises OSError."""
        self.task = task = start.task
        # With a cap of its own a run asks its agent for the cost at each step, and warns it as the end comes near.
        self.caps = {name: min(amount, task.caps.get(name, amount)) for name, amount in left.items()}
        self.run = folder.start(task.id, task.digest, self.caps)
        self.folder, self.started = folder.folder_of(self.run), time.monotonic()
        self.gives_way = False
        self._log = self.folder.with_suffix(".log")
        listening, self._lifeline = os.pipe()
        base, ledger = folder.bases[str(task.repository)], folder.ledger
        membership = Membership(self.run, base, listening, ledger.descriptor, ledger.offset, left)
        with contextlib.ExitStack() as stack:
            stack.callback(os.close, listening)
            on_failure = stack.enter_context(contextlib.ExitStack())
            on_failure.callback(os.close, self._lifeline)
            settings = stack.enter_context(_nameless(document({**task.values, **self.caps})))
            arguments, prompt = _asking(start)
            arguments += [f"--cwd={task.workspace}", f"--out={self.folder}", f"--config=/dev/fd/{settings.fileno()}"]
            self._process = subprocess.Popen(
                [*GUARD, "run", *arguments],
                env={name: env[name] for name in env.keys() - _WITHHELD} | membership.as_variable(),
                stdin=stack.enter_context(_nameless(prompt)),
                stdout=subprocess.DEVNULL,
                stderr=stack.enter_context(open(self._log, "wb", opener=_privately)),
                pass_fds=[listening, ledger.descriptor, settings.fileno()],
                start_new_session=True,  # A signal could reach it before it can answer with a report.
            )
            on_failure.pop_all()

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def interrupt(self, number: int) -> None:
        with contextlib.suppress(BrokenPipeError):
            os.write(self._lifeline, bytes([number]))

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        """A run that is still going takes this for the batch's death."""
        os.close(self._lifeline)

    def ending_without_report(self) -> Ending:
        """For a run that ended before it had a folder."""
        code, said = self._process.returncode, ""
        with contextlib.suppress(OSError):
            said = self._log.read_text(errors="replace")[-2000:].partition("\n::")[0].strip().removeprefix("guard: ")
        if code == USAGE_ERROR:
            return Ending(EndReason.BAD_USAGE, said)
        return Ending(EndReason.GUARD_ERROR, f"guard exited with status {code} and no report. {said}")


def _asking(start: Start) -> tuple[list[str], str]:
    """The arguments that give a run its task, and its stdin."""
    task, earlier, preface = start
    if earlier is None:
        return ["--prompt-file=-"], task.prompt
    if not preface:
        return [f"--resume={earlier.folder}"], ""
    return [f"--resume={earlier.folder}", "--prompt-file=-"], preface + task.prompt


def _nameless(content: str) -> IO[bytes]:
    """Settings may hold a secret, and no kill leaves a file like this behind."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    file.write(content.encode(errors="replace"))
    file.seek(0)
    return file


def _privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
