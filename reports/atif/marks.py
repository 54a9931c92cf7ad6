"""What guard adds to a trajectory, under `extra.guard`, so that it is judged as its source was. These names are stored.

ATIF groups what happened by step and by agent. A mark gives each thing its place in the order of events, and its time.
"""

from __future__ import annotations

from guardrun.drivers import events
from guardrun.drivers.common.shapes import Json, count, obj, text
from guardrun.drivers.events import Event, Fact, Outcome
from guardrun.reports.log.records import fact_in, fact_record

KEY = "guard"
VERSION = 1
CALL_FLAGS = ("escapes", "defers")
RESULT_FLAGS = ("background", "refused", "refused_by_guard")

_OUTCOMES = {outcome.value: outcome for outcome in Outcome}
_OF_AN_AGENT: dict[str, type[events.StepStarted | events.SubagentEnded]] = {
    "step_started": events.StepStarted,
    "subagent_ended": events.SubagentEnded,
}


def mark_on(holder: Json) -> Json:
    return obj(obj(holder.get("extra")).get(KEY))


def event_record(event: Event) -> Json | None:
    """For what the judge heeds and ATIF has no field for."""
    if isinstance(event, Fact):
        return fact_record(event)
    for name, kind in _OF_AN_AGENT.items():
        if isinstance(event, kind):
            return {"event": name, "agent": event.agent}
    match event:
        case events.Waiting():
            return {"event": "waiting", "agent": event.agent, "polls": event.polls}
        case events.TurnStarted():
            return {"event": "turn_started"}
        case events.SubagentStarted():
            return {"event": "subagent_started", "agent": event.agent, "parent": event.parent}
        case events.ContextFill():
            return {"event": "context", "agent": event.agent, "size": event.tokens, "limit": event.compacts_at}
        case events.Retry():
            return {"event": "retry", "outcome": event.cause.value, "detail": event.detail}
        case events.TurnEnded():
            ending = {"outcome": event.outcome.value, "text": event.final_message, "detail": event.detail}
            return {"event": "turn_ended", **ending, "looped": event.looped}
    return None


def event_in(record: Json) -> Event | None:
    name, agent, detail = (text(record.get(field)) for field in ("event", "agent", "detail"))
    outcome = _OUTCOMES.get(text(record.get("outcome")), Outcome.AGENT_ERROR)
    if name in _OF_AN_AGENT:
        return _OF_AN_AGENT[name](agent)
    match name:
        case "waiting":
            return events.Waiting(agent, record.get("polls") is True)
        case "turn_started":
            return events.TurnStarted()
        case "subagent_started":
            return events.SubagentStarted(agent, text(record.get("parent")))
        case "context":
            return events.ContextFill(count(record.get("size")), count(record.get("limit")) or None, agent)
        case "retry":
            return events.Retry(outcome, detail)
        case "turn_ended":
            return events.TurnEnded(outcome, text(record.get("text")), detail, record.get("looped") is True)
    return fact_in(record)
