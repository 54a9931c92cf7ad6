"""How facts and decisions are spelled in `events.jsonl`. These names are stored, so they never follow Python's."""

from __future__ import annotations

from typing import assert_never

from guardrun.drivers import events
from guardrun.drivers.common.shapes import Json, number, text
from guardrun.drivers.events import Action, Decision, Fact

_ACTIONS = {action.value: action for action in Action}


def fact_record(fact: Fact) -> Json:  # noqa: C901 - a table
    match fact:
        case events.WorkspaceSeen():
            seen = {"fact": "WorkspaceSeen", "digest": fact.digest} | ({"missed": True} if fact.missed else {})
            return seen if fact.source is None else seen | {"source": fact.source}
        case events.PathsResolved():
            return {"fact": "PathsResolved", "paths": fact.paths}
        case events.StakesSeen():
            return {"fact": "StakesSeen", "present": fact.present}
        case events.ProtectedWrite():
            return {"fact": "ProtectedWrite", "paths": list(fact.paths)}
        case events.BudgetSeen():
            return {"fact": "BudgetSeen", "warning": fact.warning, "shortage": fact.shortage}
        case events.ModeSet():
            return {"fact": "ModeSet", "mode": fact.mode, "locked": fact.locked}
        case events.ContextReset():
            return {"fact": "ContextReset"}
        case events.HandedOver():
            return {"fact": "HandedOver", "harness": fact.harness}
        case events.Closing():
            return {"fact": "Closing", "text": fact.text}
        case events.Prompted():
            return {"fact": "Prompted", "text": fact.text}
        case events.UserSaid():
            return {"fact": "UserSaid", "text": fact.text}
        case _:
            assert_never(fact)


def fact_in(record: Json) -> Fact | None:  # noqa: C901 - a table
    """The fact that a record holds. None if it is damaged, or of a kind that only a later release knows."""
    match record:
        case {"fact": "WorkspaceSeen", "digest": str() | None as digest}:
            source = record.get("source")
            return events.WorkspaceSeen(
                digest, record.get("missed") is True, source if isinstance(source, str) else None
            )
        case {"fact": "PathsResolved", "paths": dict() as paths}:
            return events.PathsResolved(paths)
        case {"fact": "StakesSeen", "present": dict() as present}:
            return events.StakesSeen({key: value is not False for key, value in present.items()})
        case {"fact": "ProtectedWrite", "paths": list() as paths}:
            return events.ProtectedWrite(tuple(map(text, paths)))
        case {"fact": "BudgetSeen"}:
            return events.BudgetSeen(warning=text(record.get("warning")), shortage=text(record.get("shortage")))
        case {"fact": "ModeSet", "mode": str() as mode}:
            return events.ModeSet(mode, locked=record.get("locked") is True)
        case {"fact": "ContextReset"}:
            return events.ContextReset()
        case {"fact": "HandedOver", "harness": str() as harness}:
            return events.HandedOver(harness)
        case {"fact": "Closing", "text": str() as message}:
            return events.Closing(message)
        case {"fact": "Prompted", "text": str() as prompt}:
            return events.Prompted(prompt)
        case {"fact": "UserSaid", "text": str() as words}:
            return events.UserSaid(words)
    return None


def decision_record(decision: Decision) -> Json:
    return {
        "action": decision.action.value,
        "detector": decision.detector,
        "message": decision.message,
        "agent": decision.agent,
        "call_index": decision.call_index,
        "tool": decision.tool,
        "end_reason": decision.end_reason,
        "enforced": decision.enforced,
        "call_id": decision.call_id,
        "evidence": decision.evidence,
        "advice": decision.advice,
    }


def decision_in(record: Json) -> Decision | None:
    action = _ACTIONS.get(text(record.get("action")))
    if action is None:
        return None
    index = number(record.get("call_index"))
    decision = Decision(
        action=action,
        detector=text(record.get("detector")),
        message=text(record.get("message")),
        agent=text(record.get("agent")),
        call_index=None if index is None else int(index),
        tool=text(record.get("tool")) or None,
        end_reason=text(record.get("end_reason")) or None,
        enforced=record.get("enforced") is not False,
    )
    decision = decision.explained(text(record.get("evidence")), text(record.get("advice")))
    return decision.addressed(text(record.get("call_id")) or None)
