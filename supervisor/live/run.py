"""`guard run`: whatever happens, it ends, leaves no process, and leaves a report."""

from __future__ import annotations

import importlib
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import trio

from guardrun.drivers.common.shapes import Json
from guardrun.reports.endings import Ending, EndReason, UsageError
from guardrun.supervisor.config.fallbacks import fallback_named
from guardrun.supervisor.judge.access.modes.catalogue import mode_named
from guardrun.supervisor.judge.analysis.bash import GRAMMAR_FIX, grammar_fault
from guardrun.supervisor.live.confinement.base import Confinement, Denials
from guardrun.supervisor.live.control.server import ControlServer
from guardrun.supervisor.live.facts import LiveFacts
from guardrun.supervisor.live.fallback.candidates import AgentChoice, find_fallbacks
from guardrun.supervisor.live.fallback.lineup import Lineup
from guardrun.supervisor.live.judging import LiveJudge
from guardrun.supervisor.live.limits import watches
from guardrun.supervisor.live.limits.alarm import Alarm
from guardrun.supervisor.live.limits.budget import Budget
from guardrun.supervisor.live.limits.quota import Quotas
from guardrun.supervisor.live.limits.wrap_up import WrapUp
from guardrun.supervisor.live.oversight import Oversight
from guardrun.supervisor.live.process import locate, signals
from guardrun.supervisor.live.process.processes import KeeperLost, Processes, SpawnError, kept
from guardrun.supervisor.live.sinks.console import Console
from guardrun.supervisor.live.sinks.listeners import Listener, listeners_for
from guardrun.supervisor.live.sinks.recorder import RunRecorder
from guardrun.supervisor.live.sinks.second_opinion import Opinions
from guardrun.supervisor.live.spec import RunSpec
from guardrun.supervisor.live.verify.answer_schema import AnswerSchema
from guardrun.supervisor.live.verify.baseline import take_baseline
from guardrun.supervisor.live.verify.command import CheckCommand
from guardrun.supervisor.live.verify.loose_ends import LooseEnds
from guardrun.supervisor.live.workspace.tracker import WorkspaceTracker

if TYPE_CHECKING:
    from guardrun.supervisor.live.checkout.checkout import Checkout

_READ_ONLY = (
    "This run is read-only. Use --approve edits to allow edits, --allow GLOB for a command, "
    "or --approve workspace for everything, confined."
)


class EndedRun(NamedTuple):
    report: Json
    folder: Path
    listeners: list[Listener]  # They may still be delivering the ending.


def supervise(spec: RunSpec, console: Console) -> EndedRun:
    """Raises UsageError only before the run has a folder. From then on, every failure is an ending."""
    spec = spec._replace(settings=locate.with_harness(spec.settings, spec.env)).with_absolute_paths()
    if (spec.settings.baseline or spec.settings.if_failing) and not spec.settings.verify:
        raise UsageError("--baseline and --if-failing need a check to run. Give one with --verify CMD.")
    for name in spec.settings.fallback:
        fallback_named(name)
    schema = AnswerSchema(Path(spec.settings.output_schema)) if spec.settings.output_schema else None
    signals.keep_for_later()  # While no event loop is there to answer them.
    recorder, checkout = _opened(spec, console)
    run = _Run(recorder, schema, checkout)
    try:
        ending = run.to_its_end()
    except Exception as error:
        ending = _ending_for(error, recorder)
    report = recorder.close(checkout.close(ending) if checkout else ending)
    for listener in run.listeners:
        listener.end(report)
    return EndedRun(report, recorder.folder, run.listeners)


def _opened(spec: RunSpec, console: Console) -> tuple[RunRecorder, Checkout | None]:
    if not spec.settings.branch:
        return RunRecorder(spec, console), None
    from guardrun.supervisor.live.checkout.checkout import open_checkout  # Runs in place need none of it.

    return open_checkout(spec, console)


def _confinement_for(recorder: RunRecorder) -> tuple[Confinement, Denials]:
    state = recorder.state
    if not state.spec.settings.is_confined:
        return Confinement(state.spec.agent_environment(state.run_id)), Denials()
    from guardrun.supervisor.live.confinement.confinement import KernelConfinement
    from guardrun.supervisor.live.confinement.denials import KernelDenials

    confinement = KernelConfinement(recorder)
    return confinement, KernelDenials(recorder, confinement)


class _Run:
    def __init__(self, recorder: RunRecorder, schema: AnswerSchema | None, checkout: Checkout | None) -> None:
        self._schema, self._checkout = schema, checkout
        self._recorder, self._state, self._spec = recorder, recorder.state, recorder.state.spec
        self.listeners = listeners_for(self._state, recorder.redactor.redact, recorder.note)
        self._tracker = WorkspaceTracker(self._state, recorder.folder, recorder.redactor)
        self._alarm = Alarm(lambda ending: self._tracker.hurry(after_signal=bool(ending.signal)))
        self._confinement, self._denials = _confinement_for(recorder)
        self._fallbacks: list[AgentChoice] = []
        self._has_launched = False

    def to_its_end(self) -> Ending:
        if fault := grammar_fault():
            return Ending(EndReason.GUARD_ERROR, f"{fault} {GRAMMAR_FIX}")
        try:
            return trio.run(self._supervise)
        finally:
            self._confinement.end()
            if not self._has_launched:
                self._tracker.discard()

    async def _supervise(self) -> Ending:
        with trio.open_signal_receiver(*signals.heeded()) as received:
            if early := signals.first_kept():
                return watches.interrupted(early)
            out_of_reach = self._spec.state if self._spec.settings.is_confined else None
            held_open = self._checkout.held_open if self._checkout else []
            async with kept(out_of_reach, held_open) as processes, trio.open_nursery() as nursery:
                nursery.start_soon(watches.heed_signals, self._alarm, received)
                nursery.start_soon(watches.keep_time, self._alarm, self._recorder, processes)
                nursery.start_soon(watches.watch_memory, self._alarm, self._recorder, processes)
                nursery.start_soon(self._recorder.keep_current)
                control = ControlServer(self._recorder, self._alarm, processes.scratch, processes.keeper_pid)
                await nursery.start(control.serve)
                ending = await self._work(processes, nursery)
                nursery.cancel_scope.cancel()
        return ending

    async def _work(self, processes: Processes, nursery: trio.Nursery) -> Ending:
        settings = self._spec.settings
        with self._alarm.interrupts():
            if self._checkout:
                await self._checkout.made()
                await self._confine_early(processes)
                await self._checkout.prepare(processes, self._confinement, self._denials)
            baseline = await self._baseline(processes)
            if isinstance(baseline, Ending):
                return self._alarm.ending or baseline
            if self._checkout:
                await self._checkout.ready()
            agent, quotas = await self._prepare(processes)
            self._confinement.pin_protected(await trio.to_thread.run_sync(self._tracker.protected_paths))
        if self._alarm.ending:
            return self._alarm.ending
        budget = Budget(settings, agent.program.capabilities, self._state.totals, quotas, self._spec.batch)
        may_outlast_quota = settings.fallback or settings.wait_for_quota
        if refused := budget.unenforceable() or (None if may_outlast_quota else budget.exhausted()):
            return refused
        self._announce(agent)
        return await self._oversee(processes, nursery, budget, quotas, baseline)

    async def _oversee(
        self, processes: Processes, nursery: trio.Nursery, budget: Budget, quotas: Quotas, baseline: str
    ) -> Ending:
        from guardrun.supervisor.live.rounds import Rounds  # `_load_rounds` has paid for these.
        from guardrun.supervisor.live.steps import conclude
        from guardrun.supervisor.live.verify.hearing import Hearing

        recorder, settings = self._recorder, self._spec.settings
        tracker, self._has_launched = self._tracker, True
        self._state.stock = tracker.stock_at_start()
        processes.keep_touching(tracker.heartbeat)
        nursery.start_soon(tracker.keep_current)
        opinions = Opinions(recorder, nursery)
        facts = LiveFacts(str(self._spec.workspace), tracker, quotas, recorder.redactor)
        loose_ends = LooseEnds()
        judge = LiveJudge(recorder, facts, [tracker, loose_ends, self._denials, *self.listeners, opinions])
        hearing = Hearing(self._state, loose_ends, self._schema)
        lineup = Lineup(self._fallbacks, self._state, processes, self._confinement, budget, quotas)
        oversight = Oversight(recorder, judge, budget, self._alarm, WrapUp(settings, self._state.totals), self._denials)
        rounds = Rounds(oversight, lineup, processes, tracker, hearing)
        proposed = await rounds.work(baseline)
        with self._alarm.interrupts():
            await opinions.finish()
        if others := self._state.stock.journal.shared_with:
            recorder.note(f"The workspace is shared with {', '.join(others)}. Only this run's own changes are counted.")
        return conclude(proposed, rounds.standing(), settings)

    async def _confine_early(self, processes: Processes) -> None:
        """For what runs before the agent. A missing agent should show today, and not when it is first needed."""
        agent = await self._identify(processes)
        await self._confinement.begin(agent, processes, self._fallbacks)

    async def _baseline(self, processes: Processes) -> Ending | str:
        """It comes before the journal, as what the check leaves behind is not the agent's change."""
        spec = self._spec
        if not (spec.settings.baseline or spec.settings.if_failing):
            return ""
        await self._confine_early(processes)
        check = CheckCommand(self._recorder, processes, self._confinement.env, self._denials)
        found = await take_baseline(check, self._recorder)
        self._recorder.reaped(await processes.sweep())
        return found

    async def _identify(self, processes: Processes) -> locate.InstalledAgent:
        spec, state = self._spec, self._state
        if state.agent is None:
            state.agent = await locate.identify(spec.settings, spec.env, processes, spec.workspace)
            self._fallbacks = await find_fallbacks(spec, state.agent, processes, self._recorder.note)
            if state.agent.refusal and not self._fallbacks:
                raise locate.Unavailable(state.agent.refusal)
        return state.agent

    async def _prepare(self, processes: Processes) -> tuple[locate.InstalledAgent, Quotas]:
        spec, state = self._spec, self._state
        agent: locate.InstalledAgent
        quotas: Quotas

        async def identify() -> None:
            nonlocal agent, quotas
            agent = await self._identify(processes)
            quotas = Quotas(spec, agent.program.harness, state.run_id, state.task)
            self.listeners.append(quotas)
            await self._confinement.begin(agent, processes, self._fallbacks)

        async with trio.open_nursery() as nursery:  # `--version` can take a second, and so can a large workspace.
            nursery.start_soon(identify)
            nursery.start_soon(_load_rounds)
            for note in await trio.to_thread.run_sync(self._tracker.begin, processes.scratch, abandon_on_cancel=True):
                self._recorder.note(note)
        await quotas.first_look()
        return agent, quotas

    def _announce(self, agent: locate.InstalledAgent) -> None:
        recorder, settings, program = self._recorder, self._spec.settings, agent.program
        who = f"{program.title} {agent.version or '(unknown version)'}"
        recorder.console.note(
            f"Running {'the scripted agent' if self._spec.is_stand_in else who} in {self._spec.workspace}"
        )
        for each, _, version in (agent, *(fallback.agent for fallback in self._fallbacks)):
            if version is None:
                recorder.note(
                    f"The version of {each.title} cannot be read. guard needs {each.lowest_version} or later."
                )
            elif version != each.tested_version and not each.is_too_old(version):
                recorder.note(f"This version of {each.title} is untested. guard is tested with {each.tested_version}.")
        for warning in self._spec.warnings:
            recorder.note(warning)
        if settings.permissions().read_only:
            recorder.note(_READ_ONLY, keep=False)
        mode = mode_named(settings.policy.mode, settings.policy)
        if mode.writable is not None:
            recorder.note(mode.summary, keep=False)


async def _load_rounds() -> None:
    """While the keeper starts and git is asked, which the run would otherwise only wait for."""
    await trio.to_thread.run_sync(importlib.import_module, "guardrun.supervisor.live.rounds")


def _ending_for(error: BaseException, recorder: RunRecorder) -> Ending:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    match error:
        case locate.Unavailable() | SpawnError():
            return Ending(EndReason.AGENT_UNAVAILABLE, str(error))
        case UsageError():
            return Ending(EndReason.BAD_USAGE, str(error))
        case KeeperLost():
            return Ending(EndReason.GUARD_ERROR, f"guard ended the run, because {error}.")
    recorder.mark("fault", traceback=recorder.redactor.redact("".join(traceback.format_exception(error))))
    return Ending(
        EndReason.GUARD_ERROR, f"guard failed: {type(error).__name__}: {error}. The event log has the traceback."
    )
