"""The tools of `guard mcp`. The judge sees each call to one as it sees any other, so it is the judge that answers."""

from __future__ import annotations

import re

from guardrun.drivers.events import ToolCall

SERVER = "guard"
STATUS, SUGGEST, SET_MODE = "guard_status", "guard_suggest", "guard_set_mode"


def request_in(call: ToolCall) -> str | None:
    """Which of them this is, however the agent joins the server's name to it."""
    if "guard_" not in call.tool:
        return None
    found = re.fullmatch(rf"(?:(?:mcp_+)?{SERVER}[_.]+)?({STATUS}|{SUGGEST}|{SET_MODE})", call.tool)
    return found[1] if found else None


def mode_wanted(call: ToolCall) -> str:
    return str(call.args.get("mode", "")).strip().lower()[:100]
