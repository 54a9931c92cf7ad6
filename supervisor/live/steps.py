"""What a run does next, and whether it is green. Both are pure functions of where the run stands."""

from __future__ import annotations

from dataclasses import dataclass

from guardrun.reports.endings import STOPPED_BY_GUARD, Ending, EndReason
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.live.workspace.stock import Stock

MAX_FOLLOW_UPS = 2
_NO_REQUEST = "The agent ended without asking its model anything. Was the prompt a slash command?"
_NO_CHANGE = "The agent changed no file, and --require-change asks for a change."


@dataclass(frozen=True)
class Assessment:
    """What a check, or else the gate, made of work that the agent called finished."""

    status: str  # With `detail`, as the report's `verification` has them.
    detail: str
    ending: Ending  # Of the run, if nothing more is done.
    follow_up: str | None = None  # A prompt that may get the agent to mend it.


@dataclass(frozen=True)
class Standing:
    launch: Ending  # How the latest launch ended.
    stock: Stock  # Of the workspace, once every process so far had ended.
    assessment: Assessment | None = None  # Of that launch's work.
    alarm: Ending | None = None
    exhausted: Ending | None = None  # The cap that forbids another step.
    hindrance: str | None = None  # Why the agent could do nothing, if it could not.
    steps: int = 0
    has_session: bool = False  # The agent has saved one that can go on.
    follow_ups: int = 0
    resumes: int = 0


@dataclass(frozen=True)
class Assess:
    """Check the work."""


@dataclass(frozen=True)
class FollowUp:
    """Launch the agent again, in the same session."""

    prompt: str


@dataclass(frozen=True)
class Resume:
    """Launch the agent again, after it was stopped."""

    in_fresh_session: bool


@dataclass(frozen=True)
class End:
    """Start nothing more. The ending is only a proposal until it has passed `conclude`."""

    ending: Ending


NextStep = Assess | FollowUp | Resume | End


def next_step(standing: Standing, settings: Settings) -> NextStep:
    if standing.alarm or standing.stock.protected_changes:
        return End(standing.launch)
    if standing.launch.reason is not EndReason.FINISHED:
        return _after_stop(standing, settings)
    if standing.assessment is None:
        cause = _cause_of_no_work(standing, settings)
        return End(Ending(EndReason.NO_WORK, cause)) if cause else Assess()
    if standing.assessment.follow_up is None or standing.follow_ups >= MAX_FOLLOW_UPS:
        return End(standing.assessment.ending)
    return End(standing.exhausted) if standing.exhausted else FollowUp(standing.assessment.follow_up)


def conclude(proposed: Ending, standing: Standing, settings: Settings) -> Ending:
    """How the run ends. Every green run passes here, after its last process has ended."""
    if proposed.reason is EndReason.FINISHED and standing.alarm:  # A check that the alarm cut short proves nothing.
        return standing.alarm
    changed = standing.stock.protected_changes
    if changed and proposed.exit_code < STOPPED_BY_GUARD:
        names = ", ".join(changed[:5]) + (" and more" if changed[5:] else "")
        return Ending(EndReason.PROTECTED_CHANGED, f"Protected paths changed: {names}. Nothing was rolled back.")
    if proposed.reason is not EndReason.FINISHED:
        return proposed
    depends_on_changes = settings.protect or settings.require_change
    if standing.assessment is None or (depends_on_changes and not standing.stock.is_complete):
        return Ending(EndReason.GUARD_ERROR, "The agent finished, but guard could not check its work.")
    if standing.assessment.ending.reason is EndReason.FINISHED and _lacks_required_change(standing, settings):
        return Ending(EndReason.NO_WORK, "--verify took the agent's change back, and --require-change asks for one.")
    return standing.assessment.ending


def _after_stop(standing: Standing, settings: Settings) -> Resume | End:
    reason = standing.launch.reason
    may_resume = standing.resumes < settings.auto_resume and not standing.exhausted
    if not may_resume or reason not in (EndReason.LOOP, EndReason.STALLED):
        return End(standing.launch)
    # The context that looped would only loop again.
    return Resume(in_fresh_session=reason is EndReason.LOOP or not standing.has_session)


def _cause_of_no_work(standing: Standing, settings: Settings) -> str | None:
    if not standing.steps:
        return _NO_REQUEST
    if standing.hindrance and not standing.stock.has_work:
        return standing.hindrance
    return _NO_CHANGE if _lacks_required_change(standing, settings) else None


def _lacks_required_change(standing: Standing, settings: Settings) -> bool:
    return settings.require_change and standing.stock.is_complete and not standing.stock.has_work
