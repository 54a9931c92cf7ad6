"""The live status line: use against the caps, and the current tool."""

from __future__ import annotations

from collections.abc import Callable

from guardrun.drivers.events import ToolCall
from guardrun.reports.plain import clock, dollars, one_line, short_count, subject
from guardrun.supervisor.live.state import RunState


def status_line(state: RunState, now: float, call: ToolCall | None) -> str:
    settings, totals = state.spec.settings, state.totals
    parts = [
        f"step {_against(totals.steps, settings.max_steps, str)}",
        f"{_against(totals.tokens, settings.max_tokens, short_count)} tokens",
        _against(now, settings.max_minutes * 60, clock),
    ]
    if totals.usage.cost_usd is not None:
        parts.append(_against(totals.usage.cost_usd, settings.max_cost, dollars))
    if call:
        parts.append(f"{one_line(call.tool, 40)} {subject(call, 80, str(state.spec.workspace))}")
    elif state.agent and not totals.session_id:
        parts.append(f"waiting for {state.agent.program.title}")
    else:
        parts.append("waiting for the model")
    return " · ".join(parts)


def _against(used: float, cap: float, shown: Callable[[float], str]) -> str:
    return f"{shown(used)}/{shown(cap)}" if cap else shown(used)
