"""Getting decisions to the model: a refusal answers the call that is held, and advice waits for the next chance."""

from __future__ import annotations

import re
from collections.abc import Sequence

from guardrun.drivers.common.shapes import Json, remember, text
from guardrun.drivers.events import Action, Decision

UNREADABLE_CALL = "guard could not read this request, because it is too large or malformed. Send a smaller one."
_KEPT = 3  # Advice for one agent. Anything older is stale.


class Mailbox:
    def __init__(self) -> None:
        self._advice: dict[str, list[str]] = {}

    def sort(self, decisions: Sequence[Decision], *, holding_call: bool) -> str | None:
        """Queue the advice among these decisions, and return the reason to refuse the held call, if there is one.

        A block that came too late to refuse anything is still worth saying, so it becomes advice.
        """
        reason = None
        for decision in decisions:
            if holding_call and decision.action is not Action.STEER:
                reason = reason or decision.message
            elif decision.action in (Action.STEER, Action.BLOCK):
                waiting = self._advice.get(decision.agent, [])
                remember(self._advice, decision.agent, [*waiting, decision.message][-_KEPT:])
        return reason

    def take(self, agent: str) -> str:
        return "\n\n".join(self._advice.pop(agent, []))


def hook_output(event: str, *, deny: str | None = None, context: str = "") -> Json:
    """The answer to a hook, in the shape that Claude Code introduced and others took up."""
    output: Json = {}
    if deny is not None:
        output |= {"permissionDecision": "deny", "permissionDecisionReason": deny}
    if context:
        output["additionalContext"] = context
    return {"hookSpecificOutput": {"hookEventName": event, **output}} if output else {}


def hook_event(frame: Json) -> str:
    """Which hook is waiting, even if its payload is unreadable."""
    from guardrun.drivers.base import UNREADABLE  # Installed hooks import this module, and have no need of that one.

    found = re.search(r'"hook_event_name":\s*"(\w+)"', text(frame.get("head"))) if UNREADABLE in frame else None
    return found[1] if found else text(frame.get("hook_event_name"))
