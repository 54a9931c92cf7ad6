"""A report in Markdown of bounded size: a workflow's job summary, and an incident note for a ticket."""

from __future__ import annotations

from collections.abc import Sequence

from guardrun.drivers.common.shapes import Json, count, obj, objs, text
from guardrun.reports.plain import one_line, printable
from guardrun.reports.render import aftermath, alerts, summary
from guardrun.reports.render.markup import code, fenced, prose

_LISTED = 50
_QUOTED = 4000


def job_summary(report: Json) -> str:
    return _joined(_verdict(report), _workspace(report), *_findings(report), _final_message(report))


def incident_note(
    report: Json, name: str, trouble: str, excerpt: Sequence[str], from_user: Sequence[str] = (), *, rejudged: bool
) -> str:
    """`excerpt` is the timeline around the trouble. A recording that guard did not make has only a `name`."""
    task = one_line(text(report.get("task")), 500)
    where = [
        trouble and f"**First sign:** {prose(trouble)}",
        "Marks show what guard would have done." * rejudged,
        fenced("\n".join(excerpt)) if excerpt else "",
    ]
    return _joined(
        _verdict(report) if report else f"## guard: {code(name)}",
        _workspace(report),
        _section("Task", task and fenced(task)),
        _section("From the user", fenced("\n".join(from_user)) if from_user else ""),
        _section("Where it went wrong" if trouble else "How it ended", "\n\n".join(filter(None, where))),
        *(_findings(report) if report else []),
        _final_message(report),
    )


def _final_message(report: Json) -> str:
    answer = printable(text(report.get("final_message"))).strip()
    quoted = answer[:_QUOTED] + ("\n…" if answer[_QUOTED:] else "")
    return _section("Final message", quoted and fenced(quoted))


def _verdict(report: Json) -> str:
    harness, exit_code = obj(report.get("harness")), report.get("exit_code")
    agent = " ".join(filter(None, [text(harness.get("name")), text(harness.get("version"))]))
    about = {"Agent": agent, "Model": report.get("model"), "Run": report.get("run_id"), "At": report.get("started_at")}
    detail = summary.detail(report)
    return _joined(
        f"## guard: {code(summary.outcome(report))}" + ("" if exit_code is None else f" (exit {count(exit_code)})"),
        detail and f"**{'Passed' if exit_code == 0 else 'Failed'}.** {prose(detail)}",
        " · ".join(f"{name} {code(one_line(text(value)))}" for name, value in about.items() if value),
    ).rstrip()


def _workspace(report: Json) -> str:
    lines = [f"- **{label.capitalize()}.** {prose(line)}" for label, line in aftermath.lines(report)]
    return _section("Workspace", _list(lines))


def _findings(report: Json) -> list[str]:
    if not count(report.get("steps")):
        return []
    use = [f"| {gauge.name} | {gauge.used} | {gauge.cap or 'none'} |" for gauge in summary.gauges(report)]
    facts, verification = dict(summary.facts(report)), obj(report.get("verification"))
    checks = [
        f"- Status: {prose(facts['checks']) if 'checks' in facts else 'no check was claimed or run.'}",
        *([f"- Further rounds: {count(verification['rounds'])}"] if verification.get("rounds") else []),
        *(f"- {name.capitalize()}: {prose(facts[name])}" for name in ("tests", "protected") if name in facts),
    ]
    groups = [
        f"- {code(group.detector)}, {group.counts}: {prose(group.message)}" for group in summary.by_detector(report)
    ]
    refused = count(report.get("refusals"))
    changed, notes = report.get("changed_files"), report.get("notes")
    files = [f"- {code(one_line(text(name)))}" for name in changed] if isinstance(changed, list) else []
    remarks = [f"- Note: {prose(one_line(text(note), 400))}" for note in notes] if isinstance(notes, list) else []
    return [
        _section("Use", "\n".join(["| | Used | Cap |", "|---|--:|--:|", *use])),
        _section("Launches", prose(facts.get("launches", ""))),
        _section("Wandering", prose(facts.get("wandered", ""))),
        _section("Verification", "\n".join(checks)),
        _section("Interventions", _list(groups + [f"- Calls refused for want of approval: {refused}"] * bool(refused))),
        _section("Alerts", _list([f"- {code(alert.rule)}: {code(alert.call)}" for alert in alerts.alerts_in(report)])),
        _section("Refused calls", _list([_refusal(call) for call in objs(report.get("refused_calls"))])),
        _section("Changed files", _list(files)),
        _section("Notes", _list(remarks)),
    ]


def _refusal(call: Json) -> str:
    what = one_line(f"{text(call.get('tool'))} {text(call.get('subject'))}")
    flag = one_line(text(call.get("flag")), 2000)
    who = f", refused {by}" if (by := summary.refuser(call)) else ""
    return f"- Call {count(call.get('call_index'))}: {code(what)}{who}" + (flag and f". To allow it: {code(flag)}")


def _list(items: list[str]) -> str:
    return "\n".join(items[:_LISTED] + [f"- and {len(items) - _LISTED:,} more"] * (len(items) > _LISTED))


def _section(title: str, body: str) -> str:
    return body and f"### {title}\n\n{body}"


def _joined(*parts: str) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"
