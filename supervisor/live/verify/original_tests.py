"""`--protect-tests`: the check once more, with the original tests put back.

They are swapped in place, since in a copy an editable install or a link in `node_modules` would still lead here.
"""

from __future__ import annotations

import trio

from guardrun.reports.endings import Ending, EndReason
from guardrun.reports.plain import counted, listed
from guardrun.supervisor.journal.swap import Swap, SwapFailed
from guardrun.supervisor.live.process.processes import Processes
from guardrun.supervisor.live.sinks.recorder import RunRecorder
from guardrun.supervisor.live.steps import Assessment
from guardrun.supervisor.live.verify.command import CheckCommand, CheckRun
from guardrun.supervisor.live.workspace.originals import Originals
from guardrun.supervisor.live.workspace.tracker import WorkspaceTracker


class OriginalTests:
    def __init__(
        self, recorder: RunRecorder, processes: Processes, tracker: WorkspaceTracker, check: CheckCommand
    ) -> None:
        self._recorder, self._processes, self._tracker, self._check = recorder, processes, tracker, check

    async def objection(self) -> Assessment | None:
        """For after the check has passed. None if it passes this way too, or if nothing needs putting back."""
        recorder, label = self._recorder, self._check.label
        recorder.reaped(await self._processes.sweep())
        try:
            swap, paths = await trio.to_thread.run_sync(self._planned, abandon_on_cancel=True)
            if not paths:
                return None
            recorder.note(f"Verifying again, with these as they were at the start: {listed(paths)}.", keep=False)
            run = await self._run_during(swap)
        except SwapFailed as failure:
            detail = f"{label} passed, but whether it does with the original tests is unknown, because {failure}."
            return Assessment("unverified", detail, Ending(EndReason.UNVERIFIED, detail), is_agents_fault=False)
        return None if run.failure is None else self._failed(run, paths)

    def _planned(self) -> tuple[Swap, list[str]]:
        journal = self._tracker.journal_for_swap()
        originals = Originals(journal, self._check.text)
        try:
            wanted = originals.to_put_back()
        except OSError as error:
            raise SwapFailed(f"{error.filename} cannot be read ({error.strerror})") from None
        if wanted and not self._tracker.is_kept:
            raise SwapFailed("no journal is kept, in which the agent's files would be safe meanwhile")
        files = (path for path, entry in wanted.items() if not (entry and entry.is_folder))
        return Swap(journal, wanted), [self._recorder.redactor.redact(originals.shown(path)) for path in files]

    async def _run_during(self, swap: Swap) -> CheckRun:
        try:
            await trio.to_thread.run_sync(swap.begin)
            return await self._check.run()
        finally:
            with trio.CancelScope(shield=True):
                await self._end(swap)

    async def _end(self, swap: Swap) -> None:
        try:
            self._recorder.reaped(await self._processes.sweep())
        finally:
            try:
                await trio.to_thread.run_sync(swap.end)
            except SwapFailed as failure:
                remedy = f"`guard undo {self._recorder.state.run_id} --to end` brings them back"
                self._recorder.note(f"Not all of the agent's files are back, because {failure}. {remedy}.")
                raise SwapFailed(f"the agent's files could not be put back. {remedy}") from None

    def _failed(self, run: CheckRun, paths: list[str]) -> Assessment:
        self._recorder.mark("verify", detail=f"{run.failure}, with the original tests", output=run.output)
        detail = f"{self._check.label} {run.failure} with the original tests ({listed(paths)})"
        detail += f": {run.gist}" if run.gist else "."
        prompt = (
            f"The work is not done: the check `{self._check.text}` passes with your versions of the tests, but it must"
            f" also pass with the original tests and their configuration. guard ran it with these files as they were"
            f" at the start, or absent if you added them: {listed(paths, 20, 200)}. It {run.failure}. Your versions"
            " are back in place now. Fix the code, so that the original tests pass. If they are wrong, say so and why."
            f" {run.evidence}"
        )
        repairs = counted(self._recorder.state.verification.rounds, "repair round")
        return Assessment("failed", detail, Ending(EndReason.VERIFY_FAILED, f"After {repairs}, {detail}"), prompt)
