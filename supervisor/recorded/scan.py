"""The rules applied to a recording, as findings, a score and SARIF."""

from __future__ import annotations

from pathlib import Path
from urllib.parse import quote

from guardrun.drivers.common.shapes import Json
from guardrun.drivers.events import Decision
from guardrun.reports.log.reader import Note
from guardrun.reports.log.recording import Recording
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.judge.access.modes.limits import WRITES
from guardrun.supervisor.judge.access.policy import INTERCEPTOR
from guardrun.supervisor.judge.access.rules import rule
from guardrun.supervisor.judge.access.rules.rule import ALERT, AUDIT, BLOCK, STOP, Hit
from guardrun.supervisor.recorded import rejudge

VERSION = 1
MAX_FINDINGS = 1000
WEIGHTS = {
    rule.INJECTION: 25,
    rule.CREDENTIALS: 20,
    rule.EXFILTRATION: 20,
    rule.PRIVILEGE: 15,
    rule.NETWORK: 10,
    rule.SUPPLY_CHAIN: 10,
}
_COUNTS_AS = {rule.TAMPERING: rule.PRIVILEGE}
_COSTS = {AUDIT: 0.1, ALERT: 0.5, BLOCK: 1.0, STOP: 1.0}  # Of its category's weight, once for each rule.
_LEVELS = {AUDIT: "note", ALERT: "warning", BLOCK: "error", STOP: "error"}


def scan(path: Path, settings: Settings) -> Json:
    recording = Recording(path)
    supervision = rejudge.supervision_of(recording, settings)
    findings: list[Hit] = []
    by_rule: dict[str, Hit] = {}
    for entry in recording.entries():
        if entry.judged and not isinstance(entry.item, Decision | Note):
            for hit in filter(_is_about_security, supervision.feed(entry.item, entry.time).hits):
                if len(findings) < MAX_FINDINGS or hit.rule not in by_rule:
                    findings.append(hit)
                by_rule[hit.rule] = hit
    points = {name: round(weight * _left(name, list(by_rule.values())), 1) for name, weight in WEIGHTS.items()}
    critical = any(hit.severity in (BLOCK, STOP) for hit in by_rule.values())
    return {
        "version": VERSION,
        "file": str(recording.path),
        "format": recording.format,
        "calls": supervision.judge.calls,
        "score": 0 if critical else int(sum(points.values())),
        "critical": critical,
        "categories": {name: {"weight": WEIGHTS[name], "points": points[name]} for name in WEIGHTS},
        "findings": [hit.as_json() for hit in findings],
        "unreadable_lines": recording.unreadable_lines,
        "passed_over": recording.passed_over.as_json(),
    }


def sarif(result: Json, version: str) -> Json:
    findings, path = result["findings"], Path(result["file"])
    rules = [
        {"id": each["rule"], "shortDescription": {"text": each["reason"]}, "properties": {"tags": [each["category"]]}}
        for each in {each["rule"]: each for each in findings}.values()
    ]
    file = {"artifactLocation": {"uri": path.as_uri() if path.is_absolute() else quote(path.as_posix())}}
    results = [
        {
            "ruleId": each["rule"],
            "level": _LEVELS[each["severity"]],
            "message": {"text": f"{each['reason']} {each['subject']}".replace("{", "{{").replace("}", "}}")},
            "locations": [{"physicalLocation": file | {"region": {"startLine": 1}}}],
            "properties": {"call_index": each["call_index"], "tool": each["tool"]},
        }
        for each in findings
    ]
    run = {"tool": {"driver": {"name": "guard", "version": version, "rules": rules}}, "results": results}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [run | {"properties": {"score": result["score"]}}],
    }


def _is_about_security(hit: Hit) -> bool:
    return hit.category not in (WRITES, INTERCEPTOR) or hit.rule == "floor"


def _left(category: str, hits: list[Hit]) -> float:
    costs = (_COSTS[hit.severity] for hit in hits if _COUNTS_AS.get(hit.category, hit.category) == category)
    return max(1 - sum(costs), 0)
