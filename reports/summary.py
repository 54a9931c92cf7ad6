"""A report in a few lines. It takes the stored JSON, so it serves a run that just ended and one read back."""

from __future__ import annotations

import re
from collections import Counter

from guardrun.drivers.events import Decision
from guardrun.drivers.shapes import Json, count, number, obj, objs, text
from guardrun.reports.plain import clock, counted, dollars, one_line, short_count

TOKEN_FIELDS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_TEST_CHANGES = {"deleted_tests": "deleted", "new_skips": "new skips in", "changed_config": "config changed in"}


def outcome(report: Json) -> str:
    """The end reason, or `running` or `died`."""
    return one_line(text(report.get("end_reason")) or text(report.get("status")) or "unknown")


def verdict(report: Json) -> str:
    if report.get("status") == "died":
        return "died: guard itself was killed before it could record an ending."
    if report.get("status") == "running":
        return "running"
    return f"{outcome(report)} (exit {count(report.get('exit_code'))}): {gist(text(report.get('detail')), 2000)}"


def label(decision: Decision) -> str:
    return f"{'' if decision.enforced else 'would '}{decision.action.value} ({decision.detector})"


def gist(message: str, width: int = 600) -> str:
    """A message to the agent, without the opening that tells the agent who is speaking."""
    return one_line(re.sub(r"^\w+ (?:by|from) guard: ", "", message), width)


def total_tokens(report: Json) -> int | None:
    usage = obj(report.get("usage"))
    return None if usage.get("input_tokens") is None else sum(count(usage.get(name)) for name in TOKEN_FIELDS)


def facts(report: Json) -> list[tuple[str, str]]:
    """Labelled lines, leaving out those with nothing to say."""
    verification, tests = obj(report.get("verification")), obj(report.get("test_changes"))
    status = text(verification.get("status"))
    lines = {
        "used": _used(report) if count(report.get("steps")) else "",
        "guard": _interventions(report),
        "checks": ""
        if status == "not_claimed"
        else ": ".join(filter(None, [status, text(verification.get("detail"))])),
        "changed": _names(report.get("changed_files")),
        "protected": _names(report.get("protected_changes")),
        "tests": "; ".join(f"{what} {_names(tests[key])}" for key, what in _TEST_CHANGES.items() if tests.get(key)),
        "reaped": _names([process.get("command") for process in objs(report.get("reaped"))]),
        "resets": text(report.get("resets_at")),
    }
    return [(name, one_line(line, 400)) for name, line in lines.items() if line]


def _used(report: Json) -> str:
    usage = obj(report.get("usage"))
    parts = [counted(count(report.get("steps")), "step"), counted(count(report.get("tool_calls")), "call")]
    if (tokens := total_tokens(report)) is not None:
        parts.append(f"{short_count(tokens)} tokens")
    if (cost := number(usage.get("cost_usd"))) is not None:
        parts.append(dollars(cost) + (" (estimated)" if usage.get("cost_estimated") else ""))
    return ", ".join([*parts, clock(number(report.get("duration_s")) or 0)])


def _interventions(report: Json) -> str:
    interventions = objs(report.get("interventions"))
    parts = [counted(n, action) for action, n in Counter(text(item.get("action")) for item in interventions).items()]
    if interventions and not any(item.get("enforced", True) for item in interventions):
        parts[-1] += " (observed only)"
    for key, noun in (("refusals", "refused call"), ("resumes", "resume"), ("unreadable_lines", "unreadable line")):
        if count(report.get(key)):
            parts.append(counted(count(report.get(key)), noun))
    return ", ".join(parts)


def _names(names: object, shown: int = 5) -> str:
    listed = [one_line(text(name), 60) for name in names] if isinstance(names, list) else []
    return ", ".join(listed[:shown]) + (f" and {len(listed) - shown} more" if len(listed) > shown else "")
