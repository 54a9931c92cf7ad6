"""One launch of the agent, from its spawn until nothing of it is left."""

from __future__ import annotations

import time
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

import trio

from guardrun.drivers.base import EXIT, STDOUT, Command, Follow, FollowFolder, Launch, LaunchRequest
from guardrun.drivers.common.delivery import paragraphs
from guardrun.drivers.common.resets import reset_time
from guardrun.drivers.common.shapes import Json
from guardrun.drivers.events import (
    MAIN,
    Action,
    Decision,
    Event,
    Fact,
    Outcome,
    StepStarted,
    SubagentFailed,
    Text,
    ToolCall,
    ToolResult,
    TurnEnded,
    UserSaid,
)
from guardrun.drivers.registry import Program
from guardrun.reports.endings import Ending, EndReason
from guardrun.reports.plain import clock, one_line
from guardrun.reports.redaction.scrubbing import Rejoiner
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.live.limits.background import BackgroundCheck
from guardrun.supervisor.live.limits.deadlines import LaunchDeadlines
from guardrun.supervisor.live.limits.metering import Gap, MeterProof
from guardrun.supervisor.live.oversight import Oversight
from guardrun.supervisor.live.process.stamps import Stamps
from guardrun.supervisor.live.transport.protocol import Transport

_TICK_SECONDS = 0.2
_LOOK_SECONDS = 1.0  # Between looks at a check in the background.
_LONGEST_HOLD = 300  # Well inside the time after which some agents give up on a hook and run the call.
# With the keeper's second for TERM, these keep a stop well inside the 7.5 s that CI gives a cancelled step.
_OPENING_SECONDS_AFTER_ALARM = 1.0
_CANCEL_SECONDS = 1.5
_EXIT_SECONDS_AFTER_STOP = 1.0
_EXIT_SECONDS_AFTER_RESULT = 5.0


class Phase(Enum):
    WORKING = auto()
    HOLDING = auto()  # A call waits while guard works, so the agent's silence is no stall.
    STOPPING = auto()  # It has its ending. Nothing more is judged, and every call is refused.


class LaunchResult(NamedTuple):
    ending: Ending
    final_message: str | None  # None if no turn came to its end.


class AgentLaunch:
    _ending: Ending  # From the phase STOPPING on.

    def __init__(self, program: Program, transport: Transport, oversight: Oversight) -> None:
        recorder = self._recorder = oversight.recorder
        self._program, self._transport = program, transport
        self._judge, self._budget, self._alarm = oversight.judge, oversight.budget, oversight.alarm
        self._wrap_up, self._denials = oversight.wrap_up, oversight.denials
        self._driver = program.driver()
        self._rejoiner = Rejoiner(recorder.redactor, self._driver.fragment)
        self._deadlines = LaunchDeadlines(recorder.state.spec.settings, program.title, recorder.now())
        self._meter = MeterProof()
        self._is_metered = True  # Until it proves not to be.
        self._phase = Phase.WORKING
        self._final_message: str | None = None
        self._stamps: Stamps | None = None  # Until the first step, by which the agent has read its settings.
        self._hold = trio.CancelScope()
        self._stopping, self._turn_over, self._gone = trio.Event(), trio.Event(), trio.Event()

    async def run(self, request: LaunchRequest) -> LaunchResult:
        from_user = self._recorder.state.inbox.start_launch(request, self._driver.mailbox)
        request = request._replace(prompt=paragraphs(request.prompt, *from_user))
        launch = await trio.to_thread.run_sync(self._driver.launch, request)  # It reads the agent's settings.
        if launch.objection:
            return LaunchResult(Ending(EndReason.AGENT_UNAVAILABLE, launch.objection), None)
        self._stamps = stamps = await trio.to_thread.run_sync(Stamps, launch.stamps)
        self._recorder.mark("launch", program=self._program.name)
        for note in launch.notes:
            self._recorder.note(note)
        if not request.resume:
            self._wrap_up.start_session()
        if request.briefing and not request.resume:
            self._recorder.mark("briefing", text=self._recorder.redactor.redact(request.briefing))
        async with trio.open_nursery() as nursery:
            if ending := await self._failure_to_open(launch, nursery):
                nursery.cancel_scope.cancel()
                return LaunchResult(ending, None)
            nursery.start_soon(self._follow)
            nursery.start_soon(self._keep_deadlines)
            nursery.start_soon(self._observe_background)
            with self._alarm.interrupts():
                await self._stopping.wait()
            await self._end(self._alarm.ending)
            await self._wind_down()
            nursery.cancel_scope.cancel()
        for frame in self._rejoiner.finish():
            await self._handle(STDOUT, frame)
        self._transport.close()
        await trio.to_thread.run_sync(stamps.remove)
        if self._ending.reason is EndReason.FINISHED:  # Only now, as the last figures may come after the result.
            gap = self._meter.gap_at_end(hears_steps=self._driver.enforcement.metering)
            self._ending = self._unmetered(gap) or self._ending
        if not self._is_metered:
            self._recorder.disproved_metering()
        return LaunchResult(self._explained(self._ending), self._final_message)

    async def _failure_to_open(self, launch: Launch, nursery: trio.Nursery) -> Ending | None:
        """Until the agent's program is loaded, nothing else keeps the deadlines."""
        with self._alarm.interrupts(_OPENING_SECONDS_AFTER_ALARM), trio.move_on_after(self._deadlines.seconds_to_start):
            await self._transport.open(launch, nursery)
            return None
        ending = self._alarm.ending or self._deadlines.failure_to_start(self._recorder.now())
        self._recorder.mark("stopping", end_reason=ending.reason.value)
        self._recorder.reaped(await self._transport.sweep())
        return ending

    async def _follow(self) -> None:
        """Frames are handled one at a time, so that the log has them in the order in which they were judged."""
        while True:
            for channel, frame in await self._transport.receive():
                for piece in self._rejoiner.feed(frame):
                    await self._handle(channel, piece)
                if channel == EXIT:
                    self._turn_over.set()
                    await self._end(self._deadlines.exited(frame["code"]))
                    self._gone.set()
            self._recorder.proved(self._driver.enforcement)

    async def _handle(self, channel: str, frame: Json) -> None:
        frame, encoded = self._recorder.scrubber.scrub(frame)
        events = self._judge.marked(self._driver.receive(channel, frame))
        if self._stamps and any(isinstance(event, StepStarted) for event in events):
            stamps, self._stamps = self._stamps, None
            await trio.to_thread.run_sync(stamps.remove)
        self._confirm_users_words(events)  # First, since a call among them may be what the user asked for.
        decisions = await self._judged(channel, frame, encoded, events)
        await self._end(self._ending_in(events, decisions))
        if any(isinstance(event, StepStarted) and event.agent == MAIN for event in events):
            self._recorder.state.inbox.note_request()
        self._warn_of_caps()
        for agent, note in await self._denials.due():
            self._driver.mailbox.add(agent, f"Note from guard: {note}")
        await self._carry_out(decisions, [event for event in events if isinstance(event, ToolCall) and event.held])

    async def _judged(self, channel: str, frame: Json, encoded: bytes, events: Sequence[Event]) -> list[Decision]:
        """Log a frame, after the facts that its call needs, and decide on its events."""
        prepared = [] if self._is_stopping() else self._judge.prepared(events)
        calls = [each for each in prepared if isinstance(each, CallAnalysis)]
        facts = await self._facts_while_held(calls[0]) if calls else ()  # Only a call that has failed shares a frame.
        now = self._recorder.now()
        if self._is_stopping():
            self._recorder.received(now, channel, frame, encoded)
            return []
        decisions = [decision for fact in facts for decision in self._judge.tell(fact, now)]
        self._recorder.received(now, channel, frame, encoded)
        self._note_setbacks(events)
        for call in calls:
            self._deadlines.expect(call)
        return decisions + [decision for each in prepared for decision in self._judge.decide(each, now)]

    def _is_stopping(self) -> bool:
        return self._phase is Phase.STOPPING

    async def _facts_while_held(self, call: CallAnalysis) -> Sequence[Fact]:
        self._phase = Phase.HOLDING
        with trio.move_on_after(_LONGEST_HOLD) as self._hold:
            facts = await self._judge.facts_for(call)
            if self._phase is Phase.HOLDING:
                self._phase = Phase.WORKING
            return facts
        detail = f"guard could not read the workspace within {clock(_LONGEST_HOLD)}. Check its file system."
        await self._end(Ending(EndReason.GUARD_ERROR, detail))
        return ()

    async def _carry_out(self, decisions: Sequence[Decision], held: Sequence[ToolCall]) -> None:
        restore = self._recorder.redactor.restore
        refusals: dict[str | None, str] = {}
        for decision in decisions:
            if decision.refuses and any(call.id == decision.call_id for call in held):
                refusals.setdefault(decision.call_id, restore(decision.message))
            elif decision.action in (Action.STEER, Action.BLOCK):  # One that is too late to refuse is still advice.
                self._driver.mailbox.add(decision.agent, restore(decision.message))
        await self._perform(self._driver.respond())
        for call in held:
            await self._judge.brief_mcp_server(call)
            last_word = f"guard ended the run. {self._ending.detail}" if self._is_stopping() else None
            await self._perform(self._driver.resolve(call.id, refusals.get(call.id, last_word)))

    async def _perform(self, commands: Sequence[Command]) -> None:
        for command in commands:
            if isinstance(command, Follow | FollowFolder):  # The driver had the path from a redacted frame.
                command = command._replace(path=self._recorder.redactor.restore(command.path))
            await self._transport.perform(command)

    def _confirm_users_words(self, events: Sequence[Event]) -> None:
        """Handing them to the agent is not enough: a stop may come before its next request, or that may fail."""
        if not self._is_stopping() and any(map(_is_main_models_answer, events)):
            for message in self._recorder.state.inbox.confirm():
                self._judge.tell(UserSaid(message.text), self._recorder.now())

    def _note_setbacks(self, events: Sequence[Event]) -> None:
        """The agent tells only its model, and the user would take the missing work for guard's doing."""
        for event in events:
            if isinstance(event, SubagentFailed):
                self._recorder.note(f"A subagent failed, so its work may be missing: {one_line(event.detail)}")
            elif isinstance(event, ToolResult) and event.refused and not event.refused_by_guard:
                self._recorder.note(f"{self._program.title} itself refused a call: {one_line(event.output)}")

    def _ending_in(self, events: Sequence[Event], decisions: Sequence[Decision]) -> Ending | None:
        """The first ending among a frame's events. Each is counted and timed, whichever that is."""
        stopping, now = self._is_stopping(), self._recorder.now()
        endings: list[Ending | None] = [
            Ending(EndReason(stop.end_reason), stop.evidence) for stop in decisions if stop.end_reason
        ]
        for event in events:
            gap = self._meter.gap_at(event)
            unmetered = None if stopping else self._unmetered(gap)
            counted = self._budget.count(event, stopping=stopping or unmetered is not None)
            endings += [counted, self._deadlines.note(event, now), unmetered]
            if isinstance(event, TurnEnded) and stopping:
                self._turn_over.set()
            elif isinstance(event, TurnEnded):
                self._final_message = event.final_message
        return next(filter(None, endings), None)

    def _unmetered(self, gap: Gap | None) -> Ending | None:
        if gap is None:
            return None
        title = self._program.title
        ending = self._budget.lacking(gap, title)
        if gap is not Gap.COST:  # That can still be estimated.
            self._is_metered = False
        if gap is Gap.TOKENS and ending is None:
            self._recorder.note(f"{title} reports no tokens for its model's answers, so the totals leave them out.")
        return ending

    async def _end(self, ending: Ending | None) -> None:
        """The first ending stands."""
        if ending is None or self._is_stopping():
            return
        self._phase, self._ending = Phase.STOPPING, ending
        self._hold.cancel()
        self._recorder.mark("stopping", end_reason=ending.reason.value)
        if self._deadlines.is_idle:
            self._turn_over.set()
        elif not self._turn_over.is_set():
            await self._perform(self._driver.cancel())
        self._stopping.set()

    async def _keep_deadlines(self) -> None:
        while not self._is_stopping():
            self._recorder.show_status(self._deadlines.current_call)
            await trio.sleep(_TICK_SECONDS)
            if self._phase is Phase.WORKING:
                await self._end(self._deadlines.overdue(self._recorder.now()))
                self._warn_of_caps()

    def _warn_of_caps(self) -> None:
        """This is no decision of the judge's: like the caps, it does not depend on it, and counts against nobody."""
        working = [] if self._is_stopping() else self._deadlines.agents_in_calls
        for agent, note in self._wrap_up.due(working, self._recorder.now()).items():
            self._driver.mailbox.add(agent, f"Note from guard: {note}")
            if agent == MAIN:
                self._recorder.note(f"The agent is told: {note}", keep=False)

    async def _observe_background(self) -> None:
        checks: dict[str, BackgroundCheck] = {}
        while not self._is_stopping():
            await trio.sleep(_LOOK_SECONDS)
            for call_id in self._deadlines.awaited_checks:
                if command := self._driver.background_command(call_id):
                    check = checks.setdefault(call_id, BackgroundCheck(command))
                    sign = await trio.to_thread.run_sync(check.look, self._recorder.now(), abandon_on_cancel=True)
                    self._deadlines.observed(call_id, sign, self._recorder.now())

    async def _wind_down(self) -> None:
        finished = self._ending.reason is EndReason.FINISHED
        with trio.move_on_after(_CANCEL_SECONDS):
            await self._turn_over.wait()
        await self._perform(self._driver.close())
        patience = _EXIT_SECONDS_AFTER_RESULT if finished else _EXIT_SECONDS_AFTER_STOP
        with trio.move_on_after(patience), self._alarm.interrupts(_EXIT_SECONDS_AFTER_STOP):
            await self._gone.wait()
        if finished and not self._transport.has_exited:
            self._recorder.note(f"{self._program.title} did not exit after its result, so guard ended it.")
        self._recorder.reaped(await self._transport.sweep())

    def _explained(self, ending: Ending) -> Ending:
        result, stderr = self._deadlines.result, self._transport.stderr_tail
        has_blocked = self._recorder.state.activity.has_blocked
        if ending.reason is EndReason.AGENT_STOPPED and result and result.looped and has_blocked:
            return Ending(EndReason.LOOP, f"The agent kept repeating what guard had blocked. {ending.detail}")
        if ending.reason is EndReason.RATE_LIMITED and ending.resets_at is None:
            ending = ending._replace(resets_at=reset_time(ending.detail, time.time()))
        died = ending.reason is EndReason.AGENT_ERROR and result is None
        if (died or not self._deadlines.started) and not ending.signal and stderr:
            tail = self._recorder.redactor.redact("\n".join(stderr))[-1000:]
            return ending._replace(detail=f"{ending.detail} Its stderr ended with: {one_line(tail, 1000)}")
        return ending


def _is_main_models_answer(event: Event) -> bool:
    if isinstance(event, TurnEnded):
        return event.outcome is Outcome.FINISHED
    return isinstance(event, Text | ToolCall) and event.agent == MAIN
