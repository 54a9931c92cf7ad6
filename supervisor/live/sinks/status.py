"""The live status line: use against the caps, and the current tool."""

from __future__ import annotations

from collections.abc import Callable

from guardrun.drivers.events import ToolCall
from guardrun.reports.plain import clock, dollars, one_line, short_count, subject
from guardrun.supervisor.live.context import Context


def status_line(context: Context, call: ToolCall | None) -> str:
    settings, report = context.job.settings, context.record.report
    parts = [
        f"step {_against(report.steps, settings.max_steps, str)}",
        f"{_against(context.meter.tokens, settings.max_tokens, short_count)} tokens",
        _against(context.record.now(), settings.max_minutes * 60, clock),
    ]
    if report.usage.cost_usd is not None:
        parts.append(_against(report.usage.cost_usd, settings.max_cost, dollars))
    waiting_for = "the model" if report.session_id else context.agent.program.title
    return " · ".join(
        [
            *parts,
            f"{one_line(call.tool, 40)} {subject(call, 80, report.workspace)}"
            if call
            else f"waiting for {waiting_for}",
        ]
    )


def _against(used: float, cap: float, shown: Callable[[float], str]) -> str:
    return f"{shown(used)}/{shown(cap)}" if cap else shown(used)
