"""A report in a few lines. It takes the stored JSON, so it serves a run that just ended and one read back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from guardrun.drivers.common.shapes import Json, count, number, obj, objs, text
from guardrun.drivers.events import Decision
from guardrun.reports.plain import clock, counted, dollars, listed, one_line, short_count
from guardrun.reports.wandering import described, stretches_in

TOKEN_FIELDS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_FLAGS_SHOWN = 5
_TEST_CHANGES = {
    "deleted_tests": "deleted",
    "new_skips": "new skips in",
    "changed_config": "config changed in",
    "changed_tests": "changed",
    "changed_verify_files": "the check uses the changed",
}


class Gauge(NamedTuple):
    name: str
    used: str
    cap: str  # Empty if there is none.
    fraction: float | None


class DetectorGroup(NamedTuple):
    detector: str
    counts: str  # Such as "1 steer, 4 blocks".
    message: str  # Of the first block or stop, if there was one.
    refused: bool  # Whether it really blocked or stopped anything.


def outcome(report: Json) -> str:
    """The end reason, or `running` or `died`."""
    return one_line(text(report.get("end_reason")) or text(report.get("status")) or "unknown")


def verdict(report: Json) -> str:
    if report.get("status") == "died":
        return "died: guard itself was killed before it could record an ending."
    if report.get("status") == "running":
        return "running"
    return f"{outcome(report)} (exit {count(report.get('exit_code'))}): {detail(report)}"


def detail(report: Json) -> str:
    return one_line(text(report.get("detail")), 2000)


def label(decision: Decision) -> str:
    return f"{'' if decision.enforced else 'would '}{decision.action.value} ({decision.detector})"


def said(decision: Decision) -> str:
    return one_line(decision.gist, 600)


def gist(intervention: Json, width: int = 600) -> str:
    """A stored intervention for a person. One that has only its message is shown as the model read it."""
    grounds = f"{text(intervention.get('evidence'))} {text(intervention.get('advice'))}".strip()
    return one_line(grounds or text(intervention.get("message")), width)


def total_tokens(report: Json) -> int | None:
    usage = obj(report.get("usage"))
    return None if usage.get("input_tokens") is None else sum(count(usage.get(name)) for name in TOKEN_FIELDS)


def facts(report: Json) -> list[tuple[str, str]]:
    """Labelled lines, leaving out those with nothing to say."""
    verification = obj(report.get("verification"))
    status = text(verification.get("status"))
    lines = {
        "launches": launches(report),
        "used": _used(report) if count(report.get("steps")) else "",
        "guard": _interventions(report),
        "wandered": described(stretches_in(report)),
        "checks": ""
        if status == "not_claimed" and not verification.get("preexisting_failures")
        else ": ".join(filter(None, [status, text(verification.get("detail"))])),
        "refused": _refused(report),
        "changed": listed(report.get("changed_files")),
        "protected": listed(report.get("protected_changes")),
        "tests": changes_to_tests(report),
        "reaped": listed([process.get("command") for process in objs(report.get("reaped"))]),
        "resets": text(report.get("resets_at")),
    }
    return [(name, one_line(line, 2000 if name == "tests" else 400)) for name, line in lines.items() if line]


def launches(report: Json) -> str:
    """Nothing for a run with only one."""
    entries = objs(report.get("launches"))
    return ", then ".join(map(_launch, entries)) if len(entries) > 1 else ""


def _launch(entry: Json) -> str:
    agent = ":".join(filter(None, [text(entry.get("harness")), text(entry.get("model"))]))
    return f"{agent} ({text(entry.get('end_reason')) or 'running'}, {counted(count(entry.get('steps')), 'step')})"


def changes_to_tests(report: Json) -> str:
    tests = obj(report.get("test_changes"))
    return "; ".join(f"{what} {listed(tests[key])}" for key, what in _TEST_CHANGES.items() if tests.get(key))


def flags_to_allow(report: Json) -> list[str]:
    """The flags that would have let refused calls run, those that were wanted most often first."""
    wanted = Counter(text(call.get("flag")) for call in objs(report.get("refused_calls")) if call.get("flag"))
    return [one_line(flag, 2000) for flag, _ in wanted.most_common(_FLAGS_SHOWN)]


def gauges(report: Json) -> list[Gauge]:
    """Use against the caps."""
    usage, caps = obj(report.get("usage")), obj(report.get("caps"))
    estimate = "about " if usage.get("cost_estimated") else ""

    def gauge(name: str, used: float | None, cap: float | None, shown: Callable[[float], str], lead: str = "") -> Gauge:
        fraction = used / cap if cap and used is not None else None
        return Gauge(name, "unknown" if used is None else lead + shown(used), shown(cap) if cap else "", fraction)

    steps = gauge("Steps", number(report.get("steps")), number(caps.get("max_steps")), "{:,.0f}".format)
    if steps.cap and (beyond := count(report.get("steps")) - count(caps.get("max_steps"))) > 0:
        steps = steps._replace(used=steps.cap, cap=f"{steps.cap}, and {beyond:,} cut off")  # It had been sent already.
    return [
        steps,
        gauge("Time", number(report.get("duration_s")), 60 * (number(caps.get("max_minutes")) or 0), clock),
        gauge("Tokens", total_tokens(report), number(caps.get("max_tokens")), short_count),
        gauge("Cost", number(usage.get("cost_usd")), number(caps.get("max_cost")), dollars, estimate),
        gauge("Memory", number(report.get("peak_memory_mb")), number(caps.get("max_memory")), "{:,.0f} MB".format),
    ]


def by_detector(report: Json) -> list[DetectorGroup]:
    """Those that refused a call come first."""
    grouped: dict[str, list[Json]] = {}
    for item in objs(report.get("interventions")):
        grouped.setdefault(one_line(text(item.get("detector")), 60), []).append(item)
    groups = []
    for detector, items in grouped.items():
        firm = [item for item in items if item.get("action") != "steer"]
        refused = any(item.get("enforced", True) for item in firm)
        groups.append(DetectorGroup(detector, _tally(items), gist((firm or items)[0]), refused))
    return sorted(groups, key=lambda group: not group.refused)


def _refused(report: Json) -> str:
    groups: dict[str, list[str]] = {}
    for call in objs(report.get("refused_calls")):
        shown = f"#{count(call.get('call_index'))} {text(call.get('tool'))} {text(call.get('subject'))}"
        groups.setdefault(refuser(call), []).append(shown)
    most = 4 if len(groups) == 1 else 2
    return "; ".join(f"{who}: {listed(calls, most, 70)}".removeprefix(": ") for who, calls in groups.items())


def refuser(call: Json) -> str:
    """Who refused it. Older reports do not say."""
    return {"guard": "by guard", "agent": "by the agent's own settings"}.get(text(call.get("by")), "")


def _tally(interventions: list[Json]) -> str:
    actions = Counter(one_line(text(item.get("action")), 20) for item in interventions)
    observed = interventions and not any(item.get("enforced", True) for item in interventions)
    return ", ".join(counted(n, action) for action, n in actions.items()) + (" (observed only)" if observed else "")


def _used(report: Json) -> str:
    usage = obj(report.get("usage"))
    parts = [counted(count(report.get("steps")), "step"), counted(count(report.get("tool_calls")), "call")]
    if (tokens := total_tokens(report)) is not None:
        parts.append(f"{short_count(tokens)} tokens")
    if (cost := number(usage.get("cost_usd"))) is not None:
        parts.append(dollars(cost) + (" (estimated)" if usage.get("cost_estimated") else ""))
    return ", ".join([*parts, clock(number(report.get("duration_s")) or 0)])


def _interventions(report: Json) -> str:
    parts = [tally] if (tally := _tally(objs(report.get("interventions")))) else []
    for key, noun in (("refusals", "refused call"), ("resumes", "resume"), ("unreadable_lines", "unreadable line")):
        if count(report.get(key)):
            parts.append(counted(count(report.get(key)), noun))
    return ", ".join(parts)
