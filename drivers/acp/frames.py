"""The frames that guard sends in the Agent Client Protocol, version 1: JSON-RPC, one message a line."""

from __future__ import annotations

from guardrun.drivers.base import Send
from guardrun.drivers.common.shapes import Json, objs

VERSION = 1
UPDATE, PERMISSION = "session/update", "session/request_permission"
SAYS, THINKS = "agent_message_chunk", "agent_thought_chunk"  # The updates that carry text.


def request(request_id: str, method: str, params: Json) -> Send:
    return Send({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params})


def cancel(session_id: str) -> Send:
    return Send({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": session_id}})


def reply(request_id: object, result: Json | None) -> Send:
    """Without a result, it says that guard has no such method."""
    outcome = {"error": {"code": -32601, "message": "Method not found"}} if result is None else {"result": result}
    return Send({"jsonrpc": "2.0", "id": request_id, **outcome})


def choice(options: object, kind: str | None) -> Json:
    """The answer to a permission request. An option's id is the agent's own, so it is found by its kind."""
    chosen = [option.get("optionId") for option in objs(options) if kind and option.get("kind") == kind]
    return {"outcome": {"outcome": "selected", "optionId": chosen[0]} if chosen else {"outcome": "cancelled"}}
