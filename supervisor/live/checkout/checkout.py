"""A live run's side of its checkout: having it made and prepared, and having its work put on the branch."""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import trio

from guardrun.drivers.common.shapes import Json
from guardrun.reports import folders
from guardrun.reports.endings import Ending, EndReason, UsageError
from guardrun.reports.plain import one_line
from guardrun.reports.redaction.redactor import Redactor
from guardrun.reports.redaction.variables import secrets_in
from guardrun.reports.report import GitState
from guardrun.supervisor.branch import custodian, orphans
from guardrun.supervisor.branch.planning import Claim, claim_checkout
from guardrun.supervisor.branch.record import Record, Saved, read_record
from guardrun.supervisor.branch.saving import CommitVerdict, as_it_was
from guardrun.supervisor.branch.settling import remove, settle
from guardrun.supervisor.journal import shelf
from guardrun.supervisor.live.checkout import moving, preparing
from guardrun.supervisor.live.confinement.base import Confinement, Denials
from guardrun.supervisor.live.process import signals
from guardrun.supervisor.live.process.processes import Processes
from guardrun.supervisor.live.sinks.console import Console
from guardrun.supervisor.live.sinks.recorder import RunRecorder
from guardrun.supervisor.live.spec import RunSpec
from guardrun.supervisor.live.transport.bridge import RELAY

_TITLE_WIDTH = 68


def open_checkout(spec: RunSpec, console: Console) -> tuple[RunRecorder, Checkout]:
    """Raises UsageError, and has then left nothing."""

    def is_needed(record: Record) -> bool:
        return record.run_id == spec.resumed_from or record.branch == spec.settings.branch

    signals.unless_signalled(lambda: orphans.recover(spec.state, is_needed))
    earlier = folders.read_report(spec.resumed_folder) if spec.resumed_folder else {}  # Only now is it complete.
    task = Redactor(secrets_in(os.environ)).redact(spec.task)
    head = spec.batch.base if spec.batch else "HEAD"
    claim = claim_checkout(spec.workspace, spec.state, spec.settings.branch, task, earlier, head)
    try:
        recorder = RunRecorder(moving.into_checkout(spec, claim.record), console)
        return recorder, Checkout(claim, recorder)
    except (UsageError, OSError):
        remove(Path(claim.record.folder))
        raise


class Checkout:
    def __init__(self, claim: Claim, recorder: RunRecorder) -> None:
        """Starts the custodian, which begins to make it."""
        self._record, self._lock, self._recorder, self._state = claim.record, claim.lock, recorder, recorder.state
        record, state = self._record, self._state
        record.run_id, record.run_folder = state.run_id, str(recorder.folder)
        record.journal = str(shelf.journals_in(state.spec.state) / state.run_id)
        record.title = _title_of(recorder.redactor.redact(state.spec.task))
        self._tell_branch(as_it_was(record))
        self._custodian = self._started()

    @property
    def held_open(self) -> list[int]:
        """For the keeper. While it has these, the checkout's work may still change."""
        assert self._custodian.stdin
        return [self._lock, self._custodian.stdin.fileno()]

    async def made(self) -> None:
        for note in (await self._answer()).get("notes", []):
            self._recorder.note(note)
        self._recorder.note(
            f"The work goes on the branch {self._record.branch}, from {self._record.start[:10]}.", keep=False
        )

    async def prepare(self, processes: Processes, confinement: Confinement, denials: Denials) -> None:
        confinement.set_variables(await preparing.prepare(self._recorder, processes, confinement.env, denials))
        if self._state.spec.settings.is_confined and self._state.agent:
            needed = [self._state.agent.executable, sys.prefix, str(RELAY), str(self._state.spec.state)]
            code = await trio.to_thread.run_sync(moving.original_code, self._state.spec, confinement.env, needed)
            confinement.hide_original(code, moving.overtaken_folders(self._state.spec, confinement.env))

    async def ready(self) -> None:
        """From now on, what changes is the agent's work."""
        self._order({"ready": True})
        await self._answer()

    def close(self, ending: Ending) -> Ending:
        """For when no process of the run is left. Returns the ending, which is not green unless the work is home."""
        verdict = CommitVerdict(ending.reason.value, one_line(self._recorder.redactor.redact(ending.detail), 1000))
        self._order({"verdict": verdict, "made_by_the_check": self._state.stock.made_by_the_check})
        self._custodian.send_signal(custodian.GIVE_UP)
        output = self._custodian.communicate()[0]
        saved = _saved_in(output) or settle(read_record(Path(self._record.folder)) or self._record, verdict)
        os.close(self._lock)
        self._tell_branch(saved)
        for note in (*saved.notes, saved.failure):
            if note:
                self._recorder.note(note)
        if saved.failure and ending.reason is EndReason.FINISHED:
            return Ending(EndReason.INCOMPLETE, saved.failure)
        return ending

    def _started(self) -> subprocess.Popen[bytes]:
        self._record.store()
        # It inherits the mask, so the signal cannot end it before it has a handler.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [custodian.GIVE_UP])
        try:
            return subprocess.Popen(
                [sys.executable, "-P", "-m", custodian.__name__, self._record.folder],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                cwd="/",
                pass_fds=[self._lock],
                start_new_session=True,
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _order(self, message: Json) -> None:
        assert self._custodian.stdin
        with contextlib.suppress(OSError):  # Its missing answer tells of that.
            self._custodian.stdin.write(json.dumps(message).encode() + b"\n")

    async def _answer(self) -> Json:
        assert self._custodian.stdout
        await trio.lowlevel.wait_readable(self._custodian.stdout.fileno())
        line = self._custodian.stdout.readline()
        answer: Json = json.loads(line) if line else {}
        if not line or "saved" in answer or "error" in answer:
            cause = answer.get("error", "its process ended")
            raise UsageError(f"The checkout could not be made: {cause}. Check the repository and the free space.")
        return answer

    def _tell_branch(self, saved: Saved) -> None:
        commits = {saved.branch: saved.commits} if saved.branch and saved.commits else {}
        self._state.branch = GitState(self._record.base, saved.head, saved.branch, commits)
        self._state.on_branch = saved.paths


def _title_of(task: str) -> str:
    """For a commit: its first line with words in it, after any front matter."""
    body = re.sub(r"(?s)\A\s*---\s*\n.*?\n---\s*\n(?=.*\w)", "", task[:10_000])
    line = one_line(next((each for each in body.splitlines() if re.search(r"\w", each)), "A task").lstrip("# "), 1000)
    shortened = textwrap.shorten(line, _TITLE_WIDTH, placeholder="…")
    return line[:_TITLE_WIDTH] if shortened == "…" else shortened


def _saved_in(output: bytes) -> Saved | None:
    """None if the custodian was killed."""
    with contextlib.suppress(ValueError, KeyError):
        return Saved(**json.loads(output.strip().rpartition(b"\n")[2])["saved"])
    return None
