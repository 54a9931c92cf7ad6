"""The work of a run: launch the agent, check what it did, and launch it again where that can help."""

from __future__ import annotations

import time
import uuid
from dataclasses import replace

import trio

from guardrun.drivers.base import LaunchRequest
from guardrun.drivers.events import ContextReset, HandedOver, Prompted
from guardrun.reports.checkpoint import resume_prompt
from guardrun.reports.endings import Ending, EndReason, UsageError
from guardrun.reports.plain import clock, listed
from guardrun.reports.report import timestamp
from guardrun.supervisor.live.briefing import briefing
from guardrun.supervisor.live.fallback.lineup import Lineup
from guardrun.supervisor.live.fallback.prompt import taking_over
from guardrun.supervisor.live.launch import AgentLaunch
from guardrun.supervisor.live.oversight import Oversight
from guardrun.supervisor.live.process.agent_files import matches_of, text_of
from guardrun.supervisor.live.process.processes import Processes, SpawnError
from guardrun.supervisor.live.steps import (
    MAX_FOLLOW_UPS,
    Assess,
    Assessment,
    End,
    FollowUp,
    HandOver,
    QuotaTiming,
    Resume,
    Round,
    Standing,
    Wait,
    next_step,
)
from guardrun.supervisor.live.transport.channels import Channels
from guardrun.supervisor.live.turn import AgentTurn, Prompt
from guardrun.supervisor.live.verify import prompts
from guardrun.supervisor.live.verify.command import CheckCommand
from guardrun.supervisor.live.verify.completion import Completion
from guardrun.supervisor.live.verify.hearing import Hearing
from guardrun.supervisor.live.workspace.stocktaking import Stocktaking
from guardrun.supervisor.live.workspace.tracker import WorkspaceTracker

_OUTDATED = "Files have changed since the check passed."
_AFTER_STALL = "The last request stalled and was cancelled. Check the current state, then go on with the task."
_AFTER_WAIT = "The quota ran out, and has now returned. Check the current state, then go on with the task."


class Rounds:
    """Carries out what `next_step` says, and decides nothing itself."""

    _launched: Ending

    def __init__(
        self, oversight: Oversight, lineup: Lineup, processes: Processes, tracker: WorkspaceTracker, hearing: Hearing
    ) -> None:
        recorder = self._recorder = oversight.recorder
        self._oversight, self._lineup, self._processes, self._tracker = oversight, lineup, processes, tracker
        self._alarm, self._judge, self._budget = oversight.alarm, oversight.judge, oversight.budget
        self._state, self._spec = recorder.state, recorder.state.spec
        self._check = CheckCommand(recorder, processes, lineup.env, oversight.denials)
        self._completion = Completion(recorder, processes, self._judge, self._check, tracker)
        self._stocktaking = Stocktaking(recorder, tracker, self._alarm)
        self._assessment: Assessment | None = None
        self._hearing = hearing
        self._turn = AgentTurn()
        self._waited = 0.0
        self._objection = ""  # What the latest check held against the work, in words for a model.

    async def work(self, baseline: str) -> Ending:
        """The ending that is proposed. By then no process of the run is left. The agent is told of the `baseline`."""
        self._judge.tell(Prompted(self._spec.task), self._recorder.now())
        await self._recorder.flush()  # A run that is killed can be resumed only if its log has the task.
        await self._set_to_work(self._opening(self._spec.prompt or self._spec.task, baseline))
        while True:
            match next_step(self.standing(), self._spec.settings):
                case Assess():
                    await self._assess()
                case FollowUp(round_):
                    await self._follow_up(round_)
                case Resume(in_fresh_session):
                    await self._resume(in_fresh_session=in_fresh_session)
                case Wait(after, seconds):
                    await self._wait(after, seconds)
                case HandOver(after):
                    await self._hand_over(after, baseline)
                case End(ending):
                    await self._stocktaking.leave_patch()
                    return ending

    def standing(self) -> Standing:
        state, turn = self._state, self._turn
        return Standing(
            launch=self._launched,
            stock=state.stock,
            assessment=self._assessment,
            alarm=self._alarm.ending,
            exhausted=self._budget.exhausted(),
            hindrance=self._judge.no_work(),
            steps=state.totals.steps - turn.steps_before,
            has_session=turn.has_session,
            answer=state.final_message,
            heard=self._hearing.heard,
            rounds=turn.rounds,
            has_users_words=state.inbox.needs_launch,
            is_wrapping_up=self._oversight.wrap_up.has_told,
            resumes=turn.resumes,
            has_fallback=bool(self._lineup.waiting),
            timing=QuotaTiming(time.time(), self._recorder.now(), self._waited, turn.waits_in_vain),
        )

    def _opening(self, task: str, baseline: str = "") -> Prompt:
        """The first prompt of a session."""
        return Prompt("\n\n".join(filter(None, [task, baseline, self._hearing.instruction])))

    async def _set_to_work(self, prompt: Prompt) -> None:
        """Begin an entry of the report's `launches`."""
        agent = self._lineup.current.agent
        self._state.launches.begin(agent.program.harness)
        too_old = Ending(EndReason.AGENT_UNAVAILABLE, agent.refusal) if agent.refusal else None
        if refusal := self._alarm.ending or too_old or self._budget.exhausted():
            self._turn.unanswered = prompt
            await self._not_launched(refusal)
        else:
            await self._launch(prompt)

    async def _not_launched(self, why: Ending) -> None:
        self._launched, self._assessment = why, None
        await self._stocktaking.take()

    async def _launch(self, prompt: Prompt) -> None:
        recorder, round_ = self._recorder, prompt.round
        channels = Channels(self._processes, self._spec.workspace, recorder.sent, recorder.redactor.add)
        launch = AgentLaunch(self._lineup.current.agent.program, channels, self._oversight)
        digest, calls = self._state.stock.digest, self._state.activity.calls
        self._launched, final_message = await launch.run(self._request(prompt, channels.hook_command))
        self._assessment = None
        is_finished = self._launched.reason is EndReason.FINISHED
        has_acted = is_finished or self._state.activity.calls > calls
        self._turn.note_launch(prompt, self._state.totals.session_id, has_acted=has_acted)
        if not is_finished:
            self._budget.estimate_unbilled()
        await self._stocktaking.take()
        has_changed, verification = self._state.stock.digest != digest, self._state.verification
        if has_changed and verification.status == "passed":  # The run may end before it is checked again.
            self._state.verification = replace(verification, status="unverified", detail=_OUTDATED)
        is_cut_short = round_ is Round.QUESTION and not is_finished
        self._hearing.take(None if is_cut_short else final_message, round_, has_changed=has_changed)

    def _request(self, prompt: Prompt, hook_command: str) -> LaunchRequest:
        recorder, settings, current = self._recorder, self._spec.settings, self._lineup.current
        origin, cwd = self._spec.origin, str(self._spec.workspace)
        return LaunchRequest(
            prompt=prompt.text,
            executable=current.agent.executable,
            cwd=cwd,
            env=self._lineup.env,
            scratch=str(self._processes.agent_scratch),
            hook_command=hook_command,
            session_id=prompt.session_id or str(uuid.uuid4()),
            resume=prompt.session_id is not None,
            model=current.model or None,
            agent_args=current.agent_args,
            read_only=settings.permissions().read_only,
            approves_all=settings.approves_all,
            writable=settings.policy.writable,
            confined=settings.is_confined,
            caps_cost=bool(settings.max_cost),
            briefing=recorder.redactor.restore(briefing(settings, recorder.redactor.redact)),
            read=text_of,
            find=matches_of,
            copies={str(origin.root): str(origin.tree), str(origin.workspace): cwd} if origin else {},
        )

    async def _assess(self) -> None:
        state = self._state
        self._assessment = self._completion.unfinished()
        with self._alarm.interrupts():
            seen = await trio.to_thread.run_sync(self._tracker.seen, abandon_on_cancel=True)
            self._judge.tell(seen, self._recorder.now())
            if self._spec.settings.verify:
                await trio.to_thread.run_sync(self._tracker.before_verify)
            self._assessment = await self._completion.assess(self._launched, self._hearing.closing)
        has_failed = self._assessment.status in ("failed", "unverified")
        self._objection = self._assessment.follow_up or (self._assessment.detail if has_failed else "")
        state.verification = replace(
            state.verification,
            status=self._assessment.status,
            detail=self._assessment.detail,
            preexisting_failures=list(self._judge.verification().preexisting_failures),
        )
        if self._spec.settings.verify:  # It has run the agent's code, which may have changed anything.
            if self._assessment.status == "failed":
                await trio.to_thread.run_sync(self._tracker.verify_failed)
            self._recorder.reaped(await self._processes.sweep())
            await self._stocktaking.take()
            if self._assessment.status == "passed" and state.stock.is_complete and not state.stock.protected_changes:
                await trio.to_thread.run_sync(self._tracker.verify_passed)

    async def _follow_up(self, round_: Round) -> None:
        state, calls = self._state, self._state.activity.calls
        launched, assessment, digest = self._launched, self._assessment, state.stock.digest
        self._turn.rounds += (round_,)
        state.verification = replace(state.verification, rounds=self._turn.rounds.count(Round.REPAIR))
        why, prompt = self._explained(round_)
        self._recorder.note(why, keep=False)
        await self._launch(Prompt(prompt, state.totals.session_id, round_))
        if calls != state.activity.calls or digest != state.stock.digest or not state.stock.is_complete:
            return  # It went back to work, so nothing from before stands.
        is_unanswered = self._launched.reason not in (EndReason.FINISHED, EndReason.UNGUARDED)
        if round_ is Round.QUESTION and is_unanswered and not self._alarm.ending:
            self._recorder.note(f"The question got no answer, so the earlier one stands. {self._launched.detail}")
            self._launched, self._assessment = launched, assessment
        elif self._spec.settings.verify and assessment and assessment.status == "passed":
            self._assessment = assessment  # It only spoke, so the check need not run again.

    def _explained(self, round_: Round) -> tuple[str, str]:
        """Why there is a round, for the user and for the agent."""
        heard, verification = self._hearing.heard, self._state.verification
        repair = self._assessment.follow_up if self._assessment else None
        match round_:
            case Round.REPAIR:
                return f"Repair round {verification.rounds} of {MAX_FOLLOW_UPS}: {verification.detail}", repair or ""
            case Round.RESTORE:
                paths = self._state.stock.protected_changes
                return f"Protected paths changed: {listed(paths)}. Asking to restore them.", prompts.restoring(paths)
            case Round.QUESTION:
                about = heard.doubt.about if heard.doubt else ""
                return f'Asking whether the work is done: "{about}"', prompts.asking(about)
            case Round.FINISH:
                return "The work is only partly done. Asking to finish it.", prompts.finishing(heard.reason, repair)
            case Round.STEER:
                return "The agent had answered before it had the user's words, so it goes on.", prompts.HEEDING
            case Round.SCHEMA:
                misfit, instruction = heard.misfit or "", self._hearing.instruction
                return f"The answer does not fit the schema: {misfit}.", prompts.refitting(misfit, instruction)

    async def _resume(self, *, in_fresh_session: bool) -> None:
        recorder, state, stop = self._recorder, self._state, self._launched
        state.resumes += 1
        self._turn.resumes += 1
        state.launches.end(stop)
        recorder.note(f"Resuming after {stop.reason} ({self._turn.resumes} of {self._spec.settings.auto_resume}).")
        await self._set_to_work(
            self._from_checkpoint(stop) if in_fresh_session else Prompt(_AFTER_STALL, state.totals.session_id)
        )

    def _from_checkpoint(self, stop: Ending) -> Prompt:
        recorder = self._recorder
        self._judge.tell(ContextReset(), recorder.now())
        self._hearing.start_session()
        return self._opening(recorder.redactor.restore(resume_prompt(recorder.checkpoint(stop))))

    async def _wait(self, after: Ending, seconds: float) -> None:
        recorder, state, turn = self._recorder, self._state, self._turn
        state.launches.end(after)
        self._waited += seconds
        turn.waits_in_vain += 1
        quota = f"the quota of {self._lineup.current.title}"
        recorder.note(f"Waiting {clock(seconds)} for {quota}, which resets at {timestamp(after.resets_at)}.")
        with self._alarm.interrupts(), trio.move_on_after(seconds) as pause:
            while True:
                recorder.console.status(f"waiting for {quota} · {clock(pause.deadline - trio.current_time())} left")
                await trio.sleep(1)
        if self._alarm.ending:
            await self._not_launched(self._alarm.ending)
            return
        recorder.note("The wait is over.", keep=False)
        if turn.unanswered or turn.has_session:
            await self._set_to_work(turn.unanswered or Prompt(_AFTER_WAIT, state.totals.session_id))
        else:
            await self._set_to_work(self._from_checkpoint(after))

    async def _hand_over(self, after: Ending, baseline: str) -> None:
        recorder, state, lineup = self._recorder, self._state, self._lineup
        state.launches.end(after)
        task = taking_over(self._spec.prompt or self._spec.task, recorder.checkpoint(after), self._objection)
        recorder.note(
            f"{lineup.waiting[0].title} takes over from {lineup.current.title}. {after.reason}: {after.detail}"
        )
        lineup.advance()
        harness = lineup.current.agent.program.harness
        self._judge.tell(HandedOver(harness), recorder.now())
        self._hearing.start_afresh()
        self._turn = AgentTurn(steps_before=state.totals.steps)
        state.verification = replace(state.verification, rounds=0)
        state.launches.begin(harness)
        try:
            with self._alarm.interrupts():
                await lineup.prepare(after)
            self._check.env = lineup.env
            await self._set_to_work(self._opening(task, "" if self._objection else baseline))
        except* (UsageError, SpawnError) as errors:  # The work so far must still get its patch, or the next fallback.
            await self._not_launched(Ending(EndReason.AGENT_UNAVAILABLE, str(errors.exceptions[0])))
