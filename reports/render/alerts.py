"""The alerts of a run, as its summaries list them."""

from __future__ import annotations

from typing import NamedTuple

from guardrun.drivers.common.shapes import Json, count, objs, text
from guardrun.reports.plain import counted, one_line

_SHOWN = 8


class Alert(NamedTuple):
    rule: str
    call: str  # Its number, and its command or what was found in its result.
    may_lose_work: bool


def alerts_in(report: Json) -> list[Alert]:
    """Those that may have lost work come first. Of the same rule on the same words, only the first is kept."""
    refused = {count(call.get("call_index")) for call in objs(report.get("refused_calls"))}
    found: dict[tuple[str, str, bool], Alert] = {}
    for hit in objs(report.get("rule_hits")):
        if hit.get("severity") != "alert" or hit.get("category") == "interceptor":
            continue
        rule, subject = one_line(text(hit.get("rule")), 60), one_line(text(hit.get("subject")), 160)
        index = hit.get("call_index")
        ran = index is None or count(index) not in refused
        number = "" if index is None else f"#{count(index)} "
        call = f"{number}{'' if ran else '(refused) '}{one_line(text(hit.get('tool')), 40)} {subject}".strip()
        found.setdefault((rule, subject, ran), Alert(rule, call, ran and hit.get("category") == "destructive"))
    return sorted(found.values(), key=lambda alert: not alert.may_lose_work)


def lines(report: Json) -> list[tuple[str, str]]:
    """Labelled lines for a terminal."""
    alerts = alerts_in(report)
    shown = [f"{alert.rule}: {alert.call}" for alert in alerts[:_SHOWN]]
    if rest := len(alerts[_SHOWN:]):
        shown.append(f"and {counted(rest, 'more alert')}, under rule_hits in report.json")
    return [("alert", line) for line in shown]


def may_have_lost_work(report: Json) -> bool:
    return any(alert.may_lose_work for alert in alerts_in(report))
