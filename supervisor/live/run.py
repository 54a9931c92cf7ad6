"""`guard run`: whatever happens, it ends, leaves no process, and leaves a report."""

from __future__ import annotations

import signal
import traceback
from collections.abc import AsyncIterator

import trio

from guardrun.drivers.events import Prompted
from guardrun.reports.endings import Ending, EndReason, UsageError
from guardrun.reports.plain import clock
from guardrun.reports.report import Enforcement, Harness
from guardrun.supervisor.judge.access.modes.catalogue import mode_named
from guardrun.supervisor.judge.analysis.bash import GRAMMAR_FIX, grammar_fault
from guardrun.supervisor.live.context import Context
from guardrun.supervisor.live.limits import memory
from guardrun.supervisor.live.limits.alarm import Alarm
from guardrun.supervisor.live.limits.budget import Budget
from guardrun.supervisor.live.limits.quota import FIRST_LOOK_SECONDS, QuotaSync
from guardrun.supervisor.live.process import locate, signals
from guardrun.supervisor.live.process.processes import KeeperLost, Processes, SpawnError, kept
from guardrun.supervisor.live.referee import Referee
from guardrun.supervisor.live.rounds import work
from guardrun.supervisor.live.sinks.console import Console
from guardrun.supervisor.live.sinks.recorder import RunRecorder
from guardrun.supervisor.live.sinks.second_opinion import Opinions
from guardrun.supervisor.live.spec import RunSpec
from guardrun.supervisor.live.workspace.changes import Changes

_SAVE_SECONDS = 1.0
_BACKSTOP_SECONDS = 20  # After the wall-time cap, the keeper ends the agent by itself.
_READ_ONLY = (
    "This run is read-only. Use --approve edits to allow edits, --allow GLOB for a command, or --yolo for everything."
)


def supervise(job: RunSpec, console: Console) -> RunRecorder:
    """Raises UsageError only before the run has a folder. From then on, every failure is an ending."""
    return trio.run(_supervise, job._replace(settings=locate.with_harness(job.settings, job.env)), console)


async def _supervise(job: RunSpec, console: Console) -> RunRecorder:
    with trio.open_signal_receiver(*signals.heeded()) as received:
        record = RunRecorder(job, console)
        try:
            early = signals.first_kept()
            ending = _interrupted(early) if early else await _Run(job, record).to_its_end(received)
        except Exception as error:
            ending = _ending_for(error, record)
        if ending.reason == "unguarded":
            record.report.enforcement.deny = record.report.enforcement.steer = False
        record.close(ending)
    return record


class _Run:
    def __init__(self, job: RunSpec, record: RunRecorder) -> None:
        self._job = job
        self._record = record
        self._alarm = Alarm()

    async def to_its_end(self, received: AsyncIterator[int]) -> Ending:
        async with kept() as processes, trio.open_nursery() as nursery:
            nursery.start_soon(self._heed_signals, received)
            nursery.start_soon(self._keep_time, processes)
            nursery.start_soon(self._watch_memory, processes)
            nursery.start_soon(self._keep_report_current)
            opinions = Opinions(self._job, self._record, nursery)
            ending = await self._work(processes, opinions)
            self._record.reaped(await processes.sweep())
            with self._alarm.interrupts():
                await opinions.finish()
            nursery.cancel_scope.cancel()
        alarm = self._alarm.ending
        # A check that the alarm cut short proves nothing, so after an alarm no run is green.
        return alarm if alarm and ending.reason == "finished" else ending

    async def _work(self, processes: Processes, opinions: Opinions) -> Ending:
        if fault := grammar_fault():
            return Ending(EndReason.GUARD_ERROR, f"{fault} {GRAMMAR_FIX}")
        context = None
        with self._alarm.interrupts():
            context = await self._prepare(processes, opinions)
        if self._alarm.ending or context is None:
            return self._alarm.ending or Ending(EndReason.GUARD_ERROR, "The run was cancelled before it started.")
        if refused := context.meter.unenforceable() or context.meter.exhausted():
            return refused
        self._announce(context)
        context.referee.tell(Prompted(self._job.task), self._record.now())
        ending = await work(context)
        context.changes.save_patch()
        return ending

    async def _prepare(self, processes: Processes, opinions: Opinions) -> Context:
        job, record, settings = self._job, self._record, self._job.settings
        agent: locate.InstalledAgent
        ledger: QuotaSync

        async def identify() -> None:
            nonlocal agent, ledger
            agent = await locate.identify(settings, job.env, processes, job.workspace)
            record.report.harness = Harness(agent.program.harness, agent.version, agent.program.mode)
            record.listeners.append(ledger := QuotaSync(job, agent.program.harness, record.report))

        async with trio.open_nursery() as nursery:  # `--version` can take a second, and so can a large workspace.
            nursery.start_soon(identify)
            changes = await Changes.from_now(processes, record, job.workspace, settings.protect)
        if ledger.has_budget:
            await trio.to_thread.run_sync(ledger.looked.wait, FIRST_LOOK_SECONDS, abandon_on_cancel=True)
        referee = Referee(job, record, changes.workspace, ledger, opinions)
        meter = Budget(settings, agent.program.capabilities, record.report, ledger)
        return Context(job, agent, processes, self._alarm, record, referee, meter, changes)

    def _announce(self, context: Context) -> None:
        record, (program, _, version) = self._record, context.agent
        record.report.enforcement = Enforcement(deny=True, steer=True, metering=True)
        record.console.note(f"Running {program.title} {version or '(unknown version)'} in {self._job.workspace}")
        if version != program.tested_version:
            record.note(f"This version of {program.title} is untested. guard is tested with {program.tested_version}.")
        for warning in self._job.warnings:
            record.note(warning)
        if self._job.settings.permissions().read_only:
            record.note(_READ_ONLY, keep=False)
        if (mode := mode_named(self._job.settings.policy.mode, self._job.settings.policy)).writable is not None:
            record.note(mode.summary, keep=False)

    async def _heed_signals(self, received: AsyncIterator[int]) -> None:
        async for number in received:
            self._alarm.ring(_interrupted(number))

    async def _keep_time(self, processes: Processes) -> None:
        if seconds := self._job.settings.max_minutes * 60:
            processes.expire_after(seconds + _BACKSTOP_SECONDS)
            await trio.sleep(max(seconds - self._record.now(), 0))
            self._alarm.ring(
                Ending(EndReason.TIMEOUT, f"The run reached its time limit of {clock(seconds)} (--max-minutes).")
            )

    async def _watch_memory(self, processes: Processes) -> None:
        report, cap = self._record.report, self._job.settings.max_memory
        while True:
            await trio.sleep(0.25 if cap or self._record.now() < 2 else 2)
            use = await trio.to_thread.run_sync(memory.measure, processes.keeper_pid, cap, abandon_on_cancel=True)
            report.peak_memory_mb = max(report.peak_memory_mb or 0, use.megabytes) or None
            if 0 < cap < use.megabytes:
                detail = f"The run used {use.megabytes:.0f} MB, most of all `{use.largest}`, against a cap of {cap} MB"
                self._alarm.ring(Ending(EndReason.MAX_MEMORY, f"{detail} (--max-memory)."))

    async def _keep_report_current(self) -> None:
        while True:
            await trio.sleep(_SAVE_SECONDS)
            self._record.save()


def _interrupted(number: int) -> Ending:
    return Ending(EndReason.INTERRUPTED, f"guard received {signal.Signals(number).name}.", signal=number)


def _ending_for(error: BaseException, record: RunRecorder) -> Ending:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    match error:
        case locate.Unavailable() | SpawnError():
            return Ending(EndReason.AGENT_UNAVAILABLE, str(error))
        case UsageError():
            return Ending(EndReason.BAD_USAGE, str(error))
        case KeeperLost():
            return Ending(EndReason.GUARD_ERROR, f"guard ended the run, because {error}.")
    record.log.mark(record.now(), "fault", traceback=record.redactor.redact("".join(traceback.format_exception(error))))
    return Ending(
        EndReason.GUARD_ERROR, f"guard failed: {type(error).__name__}: {error}. The event log has the traceback."
    )
