"""What a run does next, and whether it is green. Both are pure functions of where the run stands."""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from guardrun.reports.endings import STOPPED_BY_GUARD, Ending, EndReason
from guardrun.reports.plain import one_line
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.judge.gate.outcome import BLOCKED, PARTIAL
from guardrun.supervisor.live.workspace.stock import Stock

MAX_FOLLOW_UPS = 2
_CAPS_ON_THE_MODEL = (EndReason.MAX_STEPS, EndReason.MAX_TOKENS, EndReason.MAX_COST, EndReason.BUDGET)
_OUT_OF_QUOTA = (EndReason.RATE_LIMITED, EndReason.BUDGET)
_AGENTS_OWN_TROUBLE = (
    *_OUT_OF_QUOTA,
    *(EndReason.AUTH_FAILED, EndReason.LOOP, EndReason.STALLED, EndReason.AGENT_UNAVAILABLE),
)
# A stated time may lack its seconds, and clocks differ. So waits in vain double, and pass a minute in all.
_SECONDS_PAST_RESET, _SHORTEST_WAIT, _MAX_WAITS_IN_VAIN, _STALE_SECONDS = 1, 5, 4, 90
_SECONDS_TO_GO_ON = 10  # What must be left of the time cap after a wait.
_NO_REQUEST = "The agent ended without asking its model anything."
_WHY_NO_REQUEST = "Was the prompt a slash command, or did a hook of yours refuse it?"
_NO_CHANGE = "The agent changed no file, and --require-change asks for a change."


class Assessment(NamedTuple):
    """What a check, or else the gate, made of work that the agent called finished."""

    status: str  # With `detail`, as the report's `verification` has them.
    detail: str
    ending: Ending  # Of the run, if nothing more is done.
    follow_up: str | None = None  # A prompt that may get the agent to mend it.
    is_agents_fault: bool = True  # If it is a failure. Otherwise no agent could make the check pass.


class Doubt(NamedTuple):
    """Why an answer may not be the end of the work."""

    about: str  # For the model.
    ending: Ending | None = None  # If it stays in doubt. A mere guess has none.


class Heard(NamedTuple):
    """What the agent's latest answer comes to."""

    declared: str | None = None
    reason: str = ""
    doubt: Doubt | None = None
    misfit: str | None = None  # Why it does not fit --output-schema.


class Round(Enum):
    """Why the agent is launched again. All but a repair and a steer happen once at most."""

    REPAIR = auto()
    RESTORE = auto()
    QUESTION = auto()
    FINISH = auto()
    SCHEMA = auto()
    STEER = auto()


class QuotaTiming(NamedTuple):
    now: float = 0  # Unix time.
    elapsed: float = 0  # Seconds, of the run.
    waited: float = 0  # Those spent waiting for a quota.
    waits_in_vain: int = 0  # Since the agent last got anything done.


class Standing(NamedTuple):
    """Steps, rounds and resumes are those of the current agent."""

    launch: Ending  # How the latest launch ended.
    stock: Stock  # Of the workspace, once every process so far had ended.
    assessment: Assessment | None = None  # Of that launch's work.
    alarm: Ending | None = None
    exhausted: Ending | None = None  # The cap that forbids another step.
    hindrance: str | None = None  # Why the agent could do nothing, if it could not.
    steps: int = 0
    has_session: bool = False  # The agent has saved one that can go on.
    answer: str = ""
    heard: Heard = Heard()
    rounds: tuple[Round, ...] = ()  # So far.
    has_users_words: bool = False  # They came too late for the latest launch.
    is_wrapping_up: bool = False  # It was told that a cap is near.
    resumes: int = 0
    has_fallback: bool = False
    timing: QuotaTiming = QuotaTiming()


# The steps are no tuples, which would be equal to each other.
@dataclass(frozen=True)
class Assess:
    """Check the work."""


@dataclass(frozen=True)
class FollowUp:
    """Launch the agent again, in the same session."""

    round: Round


@dataclass(frozen=True)
class Resume:
    """Launch the agent again, after it was stopped."""

    in_fresh_session: bool


@dataclass(frozen=True)
class Wait:
    """Launch the agent again, once its quota has returned."""

    after: Ending
    seconds: float


@dataclass(frozen=True)
class HandOver:
    """Give the task to the next fallback."""

    after: Ending


@dataclass(frozen=True)
class End:
    """Start nothing more. The ending is only a proposal until it has passed `conclude`."""

    ending: Ending


NextStep = Assess | FollowUp | Resume | Wait | HandOver | End


def next_step(standing: Standing, settings: Settings) -> NextStep:
    if standing.alarm:
        return End(standing.alarm if standing.alarm.signal and standing.assessment else standing.launch)
    step = _for_this_agent(standing, settings)
    is_capped = standing.exhausted and standing.exhausted.reason is not EndReason.BUDGET  # That is one agent's.
    if not isinstance(step, End) or is_capped or standing.stock.protected_changes:
        return step
    if seconds := _seconds_to_wait(step.ending, standing.timing, settings):
        return Wait(step.ending, seconds)
    failure = _failure_to_hand_over(step.ending, standing) if standing.has_fallback else None
    return HandOver(failure) if failure else step


def _seconds_to_wait(ending: Ending, timing: QuotaTiming, settings: Settings) -> float | None:
    if ending.reason not in _OUT_OF_QUOTA or ending.resets_at is None or timing.waits_in_vain >= _MAX_WAITS_IN_VAIN:
        return None
    until_reset = ending.resets_at - timing.now
    seconds = max(until_reset + _SECONDS_PAST_RESET, _SHORTEST_WAIT * 2.0**timing.waits_in_vain)
    allowed = settings.wait_for_quota * 60 - timing.waited
    under_cap = (settings.max_minutes * 60 or math.inf) - timing.elapsed - _SECONDS_TO_GO_ON
    return seconds if until_reset > -_STALE_SECONDS and seconds <= min(allowed, under_cap) else None


def _failure_to_hand_over(ending: Ending, standing: Standing) -> Ending | None:
    if ending.reason in _AGENTS_OWN_TROUBLE:
        return ending
    assessment = standing.assessment
    if standing.launch.reason is not EndReason.FINISHED or assessment is None or standing.heard.declared == BLOCKED:
        return None
    has_failed = assessment.ending.reason is not EndReason.FINISHED and assessment.is_agents_fault
    return assessment.ending if has_failed else None


def _for_this_agent(standing: Standing, settings: Settings) -> NextStep:
    if standing.stock.protected_changes:
        is_agents_doing = standing.launch.reason is EndReason.FINISHED and standing.assessment is None
        return _once(Round.RESTORE, standing) if is_agents_doing else End(standing.launch)
    if standing.launch.reason is not EndReason.FINISHED:
        return _after_stop(standing, settings)
    if standing.has_users_words and standing.steps and not standing.exhausted:
        return FollowUp(Round.STEER)
    if standing.assessment is None:
        return _before_assessment(standing, settings)
    return _after_assessment(standing, standing.assessment, settings)


def conclude(proposed: Ending, standing: Standing, settings: Settings) -> Ending:
    """How the run ends. Every green run passes here, after its last process has ended."""
    if proposed.reason is EndReason.FINISHED and standing.alarm:  # A check that the alarm cut short proves nothing.
        return standing.alarm
    changed = standing.stock.protected_changes
    if changed and proposed.exit_code < STOPPED_BY_GUARD:
        names = ", ".join(changed[:5]) + (" and more" if changed[5:] else "")
        return Ending(EndReason.PROTECTED_CHANGED, f"Protected paths changed: {names}. Nothing was rolled back.")
    if proposed.reason in _CAPS_ON_THE_MODEL and settings.verify and standing.assessment:
        holds = "The work so far holds" if standing.assessment.status == "passed" else "The work is not shown to hold"
        return proposed._replace(detail=f"{proposed.detail} {holds}: {standing.assessment.detail}")
    if proposed.reason is not EndReason.FINISHED:
        return proposed
    depends_on_changes = settings.protect or settings.require_change
    if standing.assessment is None or (depends_on_changes and not standing.stock.is_complete):
        return Ending(EndReason.GUARD_ERROR, "The agent finished, but guard could not check its work.")
    if unfinished := _by_its_own_word(standing.heard):
        return unfinished
    if standing.assessment.ending.reason is EndReason.FINISHED and _lacks_required_change(standing, settings):
        return Ending(EndReason.NO_WORK, "--verify took the agent's change back, and --require-change asks for one.")
    return standing.assessment.ending


def _before_assessment(standing: Standing, settings: Settings) -> NextStep:
    heard = standing.heard
    if not standing.steps:
        why = f"It said: {one_line(standing.answer, 400)}" if standing.answer.strip() else _WHY_NO_REQUEST
        return End(Ending(EndReason.NO_WORK, f"{_NO_REQUEST} {why}"))
    if heard.declared == BLOCKED:
        return Assess()
    if standing.hindrance and not standing.stock.has_work:
        return End(Ending(EndReason.NO_WORK, standing.hindrance))
    if _lacks_required_change(standing, settings) and heard.declared != PARTIAL:
        return (
            FollowUp(Round.QUESTION) if _should_ask(standing, settings) else End(Ending(EndReason.NO_WORK, _NO_CHANGE))
        )
    return Assess()


def _after_assessment(standing: Standing, assessment: Assessment, settings: Settings) -> NextStep:
    heard = standing.heard
    if heard.declared == BLOCKED or (heard.declared == PARTIAL and standing.is_wrapping_up):
        return End(standing.launch)
    if heard.declared == PARTIAL:
        return _once(Round.FINISH, standing)
    if assessment.ending.reason is not EndReason.FINISHED:
        if assessment.follow_up is None or standing.rounds.count(Round.REPAIR) >= MAX_FOLLOW_UPS:
            return End(assessment.ending)
        return End(standing.exhausted) if standing.exhausted else FollowUp(Round.REPAIR)
    if _should_ask(standing, settings):
        return FollowUp(Round.QUESTION)
    if heard.doubt and heard.doubt.ending and _weighs_doubts(settings):
        return End(heard.doubt.ending)
    return _once(Round.SCHEMA, standing) if heard.misfit else End(assessment.ending)


def _once(round_: Round, standing: Standing) -> FollowUp | End:
    """Without that round, it is `conclude` that says what is wrong."""
    return End(standing.launch) if round_ in standing.rounds or standing.exhausted else FollowUp(round_)


def _should_ask(standing: Standing, settings: Settings) -> bool:
    doubt = standing.heard.doubt
    if doubt is None or Round.QUESTION in standing.rounds or standing.exhausted:
        return False
    # So near a cap, a question on a mere guess could be what fails the run.
    return _weighs_doubts(settings) and (doubt.ending is not None or not standing.is_wrapping_up)


def _weighs_doubts(settings: Settings) -> bool:
    return settings.gate and not settings.observe


def _by_its_own_word(heard: Heard) -> Ending | None:
    reason = heard.reason.rstrip(".") or "it gave no reason"
    if heard.declared == BLOCKED:
        return Ending(EndReason.BLOCKED, f"The agent says that it is blocked: {reason}.")
    if heard.declared == PARTIAL:
        return Ending(EndReason.INCOMPLETE, f"The agent says that the work is only partly done: {reason}.")
    if heard.misfit:
        return Ending(EndReason.INCOMPLETE, f"The answer does not fit --output-schema: {heard.misfit}.")
    return None


def _after_stop(standing: Standing, settings: Settings) -> NextStep:
    reason = standing.launch.reason
    if reason in _CAPS_ON_THE_MODEL and settings.verify and standing.steps and standing.assessment is None:
        return Assess()  # It costs no request, and the work may well hold.
    may_resume = standing.resumes < settings.auto_resume and not standing.exhausted
    if not may_resume or reason not in (EndReason.LOOP, EndReason.STALLED):
        return End(standing.launch)
    # The context that looped would only loop again.
    return Resume(in_fresh_session=reason is EndReason.LOOP or not standing.has_session)


def _lacks_required_change(standing: Standing, settings: Settings) -> bool:
    return settings.require_change and standing.stock.is_complete and not standing.stock.has_work
