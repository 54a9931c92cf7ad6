"""`guard audit`, `guard scan` and `guard panes`."""

from __future__ import annotations

import os
import time
from pathlib import Path
from typing import Annotated

import typer

from guardrun.drivers.common.shapes import Json, number, text
from guardrun.reports.endings import UsageError
from guardrun.reports.plain import counted, one_line
from guardrun.reports.redaction.redactor import Redactor
from guardrun.reports.redaction.variables import secrets_in
from guardrun.supervisor.cli.check import latest_recording, recording_named
from guardrun.supervisor.cli.common import AsJson, ConfigFile, load_config, print_json, warn
from guardrun.supervisor.config import paths as config_paths
from guardrun.supervisor.judge.access.rules.rule import BLOCK, SEVERITIES, STOP
from guardrun.supervisor.state import audit as record
from guardrun.supervisor.state import logs

_SHOWN = 50


def audit(
    severity: Annotated[str, typer.Option(metavar="audit|alert|block", help="This severity and above.")] = "audit",
    session: Annotated[str, typer.Option(metavar="ID", help="One run, session or pane, by part of its id.")] = "",
    limit: Annotated[
        int | None,
        typer.Option("--limit", "-n", metavar="N", min=0, help="The latest N; 0 means all. A listing shows 50."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Export JSON Lines.")] = False,
) -> None:
    """Show what rules and write modes have found, with secrets redacted."""
    if (least := severity.strip().lower()) not in SEVERITIES[1:]:
        raise UsageError(f"--severity must be one of {', '.join(SEVERITIES[1:])}, not {severity!r}.")
    wanted = SEVERITIES[SEVERITIES.index(least) :]
    entries = logs.entries(os.environ, logs.AUDIT)
    found = [each for each in entries if each.get("severity") in wanted and session in text(each.get("session"))]
    shown = found[-(_SHOWN if limit is None and not as_json else limit or len(found)) :]
    for entry in shown:
        print_json(entry, indent=None) if as_json else print(_audit_line(entry))
    if not as_json and not found:
        print("No rule has matched." if not entries else "Nothing in the record fits those options.")
    elif not as_json and len(shown) < len(found):
        print(f"These are the latest {len(shown)} of {len(found)}. --limit shows more.")


def scan(
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="FILE", help="A recording, or a run by id. The default is this project's latest session."
        ),
    ] = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
    as_sarif: Annotated[bool, typer.Option("--sarif", help="Print SARIF 2.1.0.")] = False,
) -> int:
    """Run the security rules on a recorded session, and score it. Exits 2 on a critical finding."""
    from importlib.metadata import version

    from guardrun.supervisor.recorded import scan as scanning

    if as_json and as_sarif:
        raise UsageError("--json and --sarif are two formats. Give one of them.")
    result = scanning.scan(recording_named(file or latest_recording("scan")), load_config(config).settings)
    if as_json or as_sarif:
        print_json(scanning.sarif(result, version("guardrun")) if as_sarif else result)
    else:
        _show_scan(result)
    return 2 if result["critical"] else 0


def panes(
    targets: Annotated[list[str], typer.Argument(metavar="PANE", help="tmux targets, such as %3 or work:0.1.")],
    socket: Annotated[str | None, typer.Option(metavar="PATH", help="The tmux server's socket.")] = None,
    interval: Annotated[float, typer.Option(metavar="SECONDS", help="Between two looks.")] = 0.25,
    config: ConfigFile = None,
) -> None:
    """Watch tmux panes for agents that have no hooks. Advisory: a command may run before it is seen."""
    from guardrun.supervisor.dashboard.panes import Pane, PaneGone, Tmux

    if not 0.01 <= interval <= 3600:
        raise UsageError(f"--interval must be from 0.01 to 3600 seconds, not {interval:g}.")
    policy, state = load_config(config).settings.policy, config_paths.state_folder(os.environ)
    redactor, tmux = Redactor(secrets_in(os.environ)), Tmux(socket)
    watched = {pane.id: pane for pane in (Pane(tmux, target, redactor.redact) for target in targets)}
    if socket is None and os.environ.get("TMUX_PANE") in watched:
        raise UsageError("guard is running in one of those panes, and would read its own alerts. Use another pane.")
    warn(f"Watching {', '.join(watched)}. Ctrl-C ends this.")
    while watched:
        time.sleep(interval)
        for pane in list(watched.values()):
            try:
                hits = pane.look(policy)
            except PaneGone:
                del watched[pane.id]
                continue
            requested = any(hit.severity in (BLOCK, STOP) for hit in hits) and pane.interrupt()
            for hit in hits:
                entry = hit.as_json() | {"interrupt_requested": requested and hit.severity in (BLOCK, STOP)}
                record.record(state, "pane", pane.id, pane.folder, [entry])
                if hit.severity != "audit":
                    print(_audit_line(entry | {"at": time.time(), "source": "pane", "session": pane.id}), flush=True)


def _audit_line(entry: Json) -> str:
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(min(max(number(entry.get("at")) or 0, 0), 2**35)))
    where = one_line(f"{text(entry.get('source'))} {text(entry.get('session'))}", 32)
    notes = " (interrupt requested)" if entry.get("interrupt_requested") else ""
    if entry.get("opinion"):
        notes += f" (second opinion: {one_line(text(entry['opinion']))})"
    return f"{when}  {where}  {_finding(entry)}{notes}"


def _finding(hit: Json) -> str:
    severity, rule, subject = (one_line(text(hit.get(name)), 160) for name in ("severity", "rule", "subject"))
    return f"{severity:<5}  {rule}: {subject}"


def _show_scan(result: Json) -> None:
    from guardrun.reports.log.coverage import warning_of

    findings = result["findings"]
    totals = f"{counted(result['calls'], 'call')}, {counted(len(findings), 'finding')}"
    skipped = (
        f", {counted(result['unreadable_lines'], 'unreadable line')} skipped" if result["unreadable_lines"] else ""
    )
    print(f"{one_line(result['file'], 4096)} ({result['format']}): {totals}{skipped}")
    if warning := warning_of(result["passed_over"]):
        print(f"  {warning}")
    worst_first = sorted(findings, key=lambda hit: -SEVERITIES.index(hit["severity"]))
    for hit in worst_first[:_SHOWN]:
        where = "" if hit["call_index"] is None else f"call {hit['call_index']}"
        print(f"  {where:<9} {_finding(hit)}")
    if len(findings) > _SHOWN:
        print(f"  and {len(findings) - _SHOWN} more. --json lists them.")
    parts = ", ".join(f"{name} {each['points']:g}/{each['weight']}" for name, each in result["categories"].items())
    print(
        f"Score: {result['score']}/100" + (", because a finding is critical" if result["critical"] else f" ({parts})")
    )
