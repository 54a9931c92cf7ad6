"""One launch of the agent, from its spawn until nothing of it is left."""

from __future__ import annotations

import time
import uuid
from collections.abc import Sequence

import trio

from guardrun.drivers.base import EXIT, STDOUT, UNREADABLE, Follow, FollowFolder, LaunchRequest
from guardrun.drivers.common.resets import reset_time
from guardrun.drivers.common.shapes import Json
from guardrun.drivers.events import Action, Decision, Event, SubagentFailed, ToolCall, ToolResult, TurnEnded
from guardrun.reports.endings import Ending, EndReason
from guardrun.reports.plain import one_line
from guardrun.reports.redaction.scrubbing import Rejoiner
from guardrun.supervisor.live.context import Context
from guardrun.supervisor.live.limits.deadlines import LaunchDeadlines
from guardrun.supervisor.live.process.processes import Child
from guardrun.supervisor.live.sinks.status import status_line
from guardrun.supervisor.live.transport.channels import Channels

_TICK_SECONDS = 0.2
# With the keeper's second for TERM, these keep a stop well inside the 7.5 s that CI gives a cancelled step.
_CANCEL_SECONDS = 1.5
_EXIT_SECONDS_AFTER_STOP = 1.0
_EXIT_SECONDS_AFTER_RESULT = 5.0


class AgentLaunch:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._record = context.record
        self._driver = context.agent.program.driver()
        self._channels = Channels(context.processes, self._deliver, context.record.sent, context.record.redactor.add)
        self._rejoiner = Rejoiner(context.record.redactor, self._driver.fragment)
        self._watch = LaunchDeadlines(context.job.settings, context.agent.program.title, context.record.now())
        self._ending: Ending | None = None
        self._over = trio.Event()
        self._turn_over = trio.Event()

    async def run(self, prompt: str, session_id: str | None) -> Ending:
        """With a `session_id`, the prompt goes on in that session."""
        context = self._context
        launch = self._driver.launch(self._task(prompt, session_id))
        self._record.log.mark(self._record.now(), "launch", program=context.agent.program.name)
        async with trio.open_nursery() as nursery:
            child = await self._channels.open(launch, context.job.workspace, nursery)
            nursery.start_soon(self._keep_deadlines)
            with context.alarm.interrupts():
                await self._over.wait()
            self._end(context.alarm.ending)
            ending = self._ending
            assert ending, "only an ending or the alarm ends the wait"
            await self._wind_down(child, ending)
            for frame in self._rejoiner.finish():
                self._handle(STDOUT, frame)
            nursery.cancel_scope.cancel()
        child.close()
        return self._explained(ending)

    def _task(self, prompt: str, session_id: str | None) -> LaunchRequest:
        context, settings = self._context, self._context.job.settings
        return LaunchRequest(
            prompt=prompt,
            executable=context.agent.executable,
            cwd=str(context.job.workspace),
            env=context.env,
            scratch=str(context.processes.scratch),
            hook_command=self._channels.hooks.command,
            session_id=session_id or str(uuid.uuid4()),
            resume=session_id is not None,
            model=settings.model or None,
            agent_args=settings.agent_args,
            read_only=settings.permissions().read_only,
            approves_all=settings.approve == "all",
            caps_cost=bool(settings.max_cost),
        )

    def _deliver(self, channel: str, frame: Json) -> None:
        for piece in self._rejoiner.feed(frame):
            self._handle(channel, piece)
        if channel == EXIT:
            self._turn_over.set()
            self._end(self._watch.exited(frame["code"]))

    def _handle(self, channel: str, frame: Json) -> None:
        record, referee, now = self._record, self._context.referee, self._record.now()
        frame, encoded = record.scrubber.scrub(frame)
        record.report.unreadable_lines += UNREADABLE in frame
        received = self._driver.receive(channel, frame)
        events = [referee.refusals.mark(event) for event in received]
        self._note_setbacks(events)
        decisions = [] if self._ending else referee.prepare_for(events, now)
        record.log.frame(now, "out", channel, encoded)
        if not self._ending:
            decisions += [decision for event in events for decision in referee.consider(event, now)]
        self._end(self._ending_in(events, decisions, now))
        if self._ending and any(isinstance(event, ToolCall) for event in events):
            decisions.append(Decision(Action.STOP, self._ending.reason, f"guard ended the run. {self._ending.detail}"))
        self._respond(decisions)

    def _respond(self, decisions: Sequence[Decision]) -> None:
        restore = self._record.redactor.restore
        commands = self._driver.respond([each._replace(message=restore(each.message)) for each in decisions])
        self._channels.perform(
            command._replace(path=restore(command.path)) if isinstance(command, Follow | FollowFolder) else command
            for command in commands
        )

    def _note_setbacks(self, events: Sequence[Event]) -> None:
        """The agent tells only its model, and the user would take the missing work for guard's doing."""
        for event in () if self._ending else events:
            if isinstance(event, SubagentFailed):
                self._record.note(f"A subagent failed, so its work may be missing: {one_line(event.detail)}")
            elif isinstance(event, ToolResult) and event.refused and not event.refused_by_guard:
                self._record.note(
                    f"{self._context.agent.program.title} itself refused a call: {one_line(event.output)}"
                )

    def _ending_in(self, events: Sequence[Event], decisions: Sequence[Decision], now: float) -> Ending | None:
        endings = [
            Ending(EndReason(stop.end_reason or "loop"), stop.evidence)
            for stop in decisions
            if stop.action is Action.STOP
        ]
        for analysis in self._context.referee.analyses.values():
            self._watch.expect(analysis)
        for event in events:
            found = self._context.meter.count(event, stopping=self._ending is not None), self._watch.note(event, now)
            endings += filter(None, found)
            if isinstance(event, TurnEnded) and self._ending:
                self._turn_over.set()
            elif isinstance(event, TurnEnded):
                self._record.report.final_message = event.final_message
        return next(iter(endings), None)

    def _end(self, ending: Ending | None) -> None:
        """The first ending stands. From then on no call is judged, and every call is refused."""
        if ending and not self._ending:
            self._ending = ending
            self._record.log.mark(self._record.now(), "stopping", end_reason=ending.reason)
            if self._watch.is_idle:
                self._turn_over.set()
            elif not self._turn_over.is_set():
                self._channels.perform(self._driver.cancel())
            self._over.set()

    async def _keep_deadlines(self) -> None:
        while not self._ending:
            self._record.console.status(status_line(self._context, self._watch.current_call))
            self._record.log.flush()
            await trio.sleep(_TICK_SECONDS)
            self._end(self._watch.overdue(self._record.now()))

    async def _wind_down(self, child: Child, ending: Ending) -> None:
        finished = ending.reason == "finished"
        with trio.move_on_after(_CANCEL_SECONDS):
            await self._turn_over.wait()
        self._channels.perform(self._driver.close())
        patience = _EXIT_SECONDS_AFTER_RESULT if finished else _EXIT_SECONDS_AFTER_STOP
        with trio.move_on_after(patience), self._context.alarm.interrupts(_EXIT_SECONDS_AFTER_STOP):
            await self._channels.gone.wait()
        if finished and not child.exited.is_set():
            self._record.note(f"{self._context.agent.program.title} did not exit after its result, so guard ended it.")
        self._record.reaped(await self._context.processes.sweep())

    def _explained(self, ending: Ending) -> Ending:
        result = self._watch.result
        if ending.reason == "agent_stopped" and result and result.looped and self._record.report.has_blocked:
            return Ending(EndReason.LOOP, f"The agent kept repeating what guard had blocked. {ending.detail}")
        if ending.reason == "rate_limited" and ending.resets_at is None:
            ending = ending._replace(resets_at=reset_time(ending.detail, time.time()))
        died = ending.reason == "agent_error" and result is None
        if (died or not self._watch.started) and not ending.signal and self._channels.stderr_tail:
            tail = self._record.redactor.redact("\n".join(self._channels.stderr_tail))[-1000:]
            return ending._replace(detail=f"{ending.detail} Its stderr ended with: {one_line(tail, 1000)}")
        return ending
