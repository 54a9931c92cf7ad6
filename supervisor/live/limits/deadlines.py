"""When one launch of an agent is over: by its result, by a failure, or by a deadline. Time is an input."""

from __future__ import annotations

import math
import re
import signal

from guardrun.drivers.common.failures import is_unpaid
from guardrun.drivers.common.shapes import remember
from guardrun.drivers.events import (
    MAIN,
    CommandEnded,
    Cost,
    Event,
    Kind,
    Outcome,
    Pending,
    QuotaSpent,
    Retry,
    StepStarted,
    Text,
    ToolCall,
    ToolResult,
    TurnEnded,
    TurnStarted,
    Unguarded,
    Unrecognised,
    Usage,
    Waiting,
)
from guardrun.reports.endings import Ending, EndReason
from guardrun.reports.plain import clock, counted, one_line, subject
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.programs import RUNNING
from guardrun.supervisor.live.limits.background import CheckSign
from guardrun.supervisor.live.limits.lost_subagents import LostSubagents

_SETTLE_SECONDS = 10.0  # After a result, for the agent to say that it is idle or to start another turn.
_AUTH_RETRIES = 2
_KEEPS_WATCHING = r"(?:--|\S*:)?(?:watch(?:All)?|serve)(?:=true)?|--continuous|--looponfail"


class LaunchDeadlines:
    def __init__(self, settings: Settings, agent: str, now: float) -> None:
        self.result: TurnEnded | None = None  # Of the latest turn, until another begins.
        self._settings = settings
        self._agent = agent
        self.started = False
        self._heard_at = now
        self._pending = Pending()
        self._delegation = LostSubagents()
        self._running: dict[str, tuple[float, ToolCall]] = {}
        self._finite_checks: dict[str, None] = {}  # The calls that run a check which ends by itself.
        # The calls whose check may still be running: what each was last seen to do, and since when.
        self._background_checks: dict[str, tuple[CheckSign, float]] = {}
        self._retry: tuple[float, Retry] | None = None  # Since when, and the latest.
        self._retried_again = False
        self._auth_retries = 0

    @property
    def is_idle(self) -> bool:
        return self.result is not None and not self._pending.subagents

    @property
    def current_call(self) -> ToolCall | None:
        return next((call for _, call in reversed(self._running.values())), None)

    @property
    def agents_in_calls(self) -> list[str]:
        """Their models are sure to be asked again, so advice can still reach them."""
        return [call.agent for _, call in self._running.values()]

    @property
    def awaited_checks(self) -> list[str]:
        """The calls whose checks the run is waiting for, now that the agent has answered."""
        return list(self._background_checks) if self.is_idle else []

    def observed(self, call_id: str, sign: CheckSign, now: float) -> None:
        if call_id in self._background_checks and self._background_checks[call_id][0] is not sign:
            self._background_checks[call_id] = (sign, now)

    def expect(self, analysis: CallAnalysis) -> None:
        """Take in what a call is going to run, in case it goes into the background."""
        self._finite_checks.pop(analysis.call.id, None)
        if _is_finite_check(analysis):
            remember(self._finite_checks, analysis.call.id, None)

    def note(self, event: Event, now: float) -> Ending | None:
        """Take in an event, and return the ending if it is one."""
        if isinstance(event, Unrecognised | Cost):
            return None  # Chatter must not keep a stalled run alive.
        self.started, self._heard_at = True, now
        self._delegation.note(event)
        if isinstance(event, Text | ToolCall | Usage):
            self._retry, self._auth_retries = None, 0
        match event:
            case Unguarded():
                return Ending(EndReason.UNGUARDED, event.detail)
            case QuotaSpent():
                return Ending(EndReason.RATE_LIMITED, f"The quota is spent: {event.detail}", resets_at=event.resets_at)
            case Retry():
                return self._retrying(event, now)
            case TurnEnded() if event.outcome is not Outcome.FINISHED:
                self.result = event
                return self._failure(event.outcome, event.detail)
        self._follow(event, now)
        return self._finished() if self.result and not any(self._pending) else None

    def _follow(self, event: Event, now: float) -> None:
        match event:
            case TurnEnded():
                self.result = event
                self._moved_on(MAIN)
            case Pending():
                self._pending = event
                if not event.commands:
                    self._background_checks.clear()
            case CommandEnded():
                self._running.pop(event.id, None)  # It can end before its call's result comes.
                self._background_checks.pop(event.id, None)
            case TurnStarted() | StepStarted() | ToolCall() | ToolResult() | Waiting():
                self._working(event, now)

    @property
    def seconds_to_start(self) -> float:
        return self._settings.startup_seconds or math.inf

    def failure_to_start(self, now: float) -> Ending:
        return Ending(EndReason.STALLED, f"{self._agent} did not start within {clock(now - self._heard_at)}.")

    def overdue(self, now: float) -> Ending | None:
        settings, silence = self._settings, now - self._heard_at
        if not self.started:
            return self.failure_to_start(now) if silence > self.seconds_to_start else None
        if self.is_idle:
            return self._finished() if silence > self._time_to_settle(now) else None
        # After a single retry the next attempt may be going well, on an agent that shows nothing until it is done.
        budget = settings.retry_minutes if self._retried_again else max(settings.retry_minutes, settings.stall_minutes)
        if self._retry and settings.retry_minutes and now - self._retry[0] > _seconds(budget):
            cause = Outcome.RATE_LIMITED if self._retry[1].cause is Outcome.AGENT_STOPPED else self._retry[1].cause
            return self._failure(cause, f"still failing after {clock(now - self._retry[0])}: {self._retry[1].detail}")
        # A subagent shows its own steps and calls, so the call that started it is not what the run waits for.
        tools = [(since, call) for since, call in self._running.values() if call.kind is not Kind.SUBAGENT]
        for since, call in tools:
            if now - since > _seconds(settings.tool_minutes):
                what = f"{call.tool} `{subject(call, 80)}`"
                return Ending(
                    EndReason.STALLED, f"{what} was still running after {clock(now - since)} (--tool-minutes)."
                )
        if not tools and not self._retry and silence > _seconds(settings.stall_minutes):
            return Ending(EndReason.STALLED, f"The model was silent for {clock(silence)} (--stall-minutes).")
        return None

    def exited(self, code: int | None) -> Ending:
        if self.result and self._pending.subagents:
            left = counted(self._pending.subagents, "subagent")
            return Ending(EndReason.INCOMPLETE, f"{self._agent} exited with {left} still at work.")
        if self.result:
            return self._finished()
        if self._retry:
            return self._failure(self._retry[1].cause, self._retry[1].detail)
        how = f"was killed by {_signal_name(-code)}" if code and code < 0 else f"exited with status {code}"
        return Ending(
            EndReason.AGENT_ERROR, f"{self._agent} {how} before its {'result' if self.started else 'handshake'}."
        )

    def _working(self, event: TurnStarted | StepStarted | ToolCall | ToolResult | Waiting, now: float) -> None:
        match event:
            case TurnStarted():
                self.result = None
            case StepStarted():
                self.result = None if event.agent == MAIN else self.result
                self._moved_on(event.agent)
            case ToolCall():
                remember(self._running, event.id, (now, event))
            case Waiting():
                remember(
                    self._running, f"waiting:{event.agent}", (now, ToolCall("", "wait", Kind.WAIT, {}, event.agent))
                )
            case ToolResult() if self._running.pop(event.id, None) and event.background:
                if event.id in self._finite_checks:
                    remember(self._background_checks, event.id, (CheckSign.WORKING, now))

    def _moved_on(self, agent: str) -> None:
        """A result can be lost or never sent, but an agent that asks its model again waits for no tool."""
        self._running = {key: running for key, running in self._running.items() if running[1].agent != agent}

    def _time_to_settle(self, now: float) -> float:
        if not self._pending.commands:
            return _SETTLE_SECONDS
        # A test run will end and be reported on. A development server never will.
        may_end = any(now - since <= self._patience(sign) for sign, since in self._background_checks.values())
        return _seconds(self._settings.tool_minutes) if may_end else self._settings.background_seconds

    def _patience(self, sign: CheckSign) -> float:
        grace = self._settings.background_seconds
        silent = _seconds(self._settings.stall_minutes)
        return {
            CheckSign.WORKING: math.inf,
            CheckSign.SILENT: silent,
            CheckSign.CONCLUDED: 2 * grace,
            CheckSign.OVER: grace,
        }[sign]

    def _retrying(self, retry: Retry, now: float) -> Ending | None:
        self._retried_again = self._retry is not None
        self._retry = (self._retry[0] if self._retry else now, retry)
        if retry.cause is Outcome.AUTH_FAILED:
            self._auth_retries += 1
        return self._failure(retry.cause, retry.detail) if self._auth_retries >= _AUTH_RETRIES else None

    def _finished(self) -> Ending:
        if lost := self._delegation.dropped:
            return self._failure(lost.cause, f"a subagent died, and nothing took up its work: {lost.detail}")
        return Ending(EndReason.FINISHED, f"{self._agent} finished.")

    def _failure(self, outcome: Outcome, detail: str) -> Ending:
        detail = one_line(detail, 600).rstrip(".") or "it gave no cause"
        match outcome:
            case Outcome.AUTH_FAILED if is_unpaid(detail):
                sentence = f"The account that {self._agent} uses has no credit: {detail}. Add some, or use another key."
            case Outcome.AUTH_FAILED:
                sentence = f"{self._agent} could not sign in: {detail}. Check its key or login."
            case Outcome.RATE_LIMITED:
                sentence = f"The model provider is not taking requests: {detail}. Try again later."
            case Outcome.AGENT_STOPPED:
                sentence = f"{detail}."
            case _:
                sentence = f"{self._agent} failed: {detail}."
        return Ending(EndReason(outcome.value), sentence)


def _is_finite_check(analysis: CallAnalysis) -> bool:
    """Whether a call ends with a check that will end, unlike `tsc --watch`, or `npm run build && npm start`."""
    programs = [command for command in analysis.direct_commands if command.effect in RUNNING]
    watches = any(re.fullmatch(_KEEPS_WATCHING, word) for command in programs for word in command.argv)
    return bool(programs and programs[-1].checks) and not watches


def _seconds(minutes: float) -> float:
    return minutes * 60 or math.inf


def _signal_name(number: int) -> str:
    return next((known.name for known in signal.Signals if known == number), f"signal {number}")
