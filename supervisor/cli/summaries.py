"""`guard report` and `guard digest`."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Annotated

import typer

from guardrun.drivers.common.shapes import Json
from guardrun.reports.endings import UsageError
from guardrun.reports.plain import counted
from guardrun.supervisor import notify as notifications
from guardrun.supervisor.cli.common import AsJson, load_config, print_json, warn
from guardrun.supervisor.cli.stored import Days, days_ago, print_table, stored
from guardrun.supervisor.state import aggregate
from guardrun.supervisor.state.digest import false_positives, markdown, weekly

_TRY_LATER = 75


def report(
    folders: Annotated[
        list[Path] | None, typer.Argument(metavar="DIR", help="Run folders, in place of this machine's state.")
    ] = None,
    days: Days = 30,
    as_json: AsJson = False,
) -> None:
    """Count endings and interventions by detector, with no id, path or command, to share with others."""
    if folders:
        samples, unreadable = aggregate.from_folders(folders)
        if unreadable:
            warn(f"{counted(unreadable, 'report')} could not be read.")
    else:
        with stored() as db:
            samples = aggregate.from_state(db, days_ago(days))
    totals = aggregate.aggregate(samples)
    if as_json:
        print_json(totals)
    else:
        _show(totals)


def digest(
    md: Annotated[Path | None, typer.Option("--md", metavar="FILE", help="Write it there too, as Markdown.")] = None,
    notify: Annotated[bool, typer.Option("--notify", help="Send it to your webhook or desktop.")] = False,
    as_json: AsJson = False,
) -> int:
    """Write the last seven days as a Markdown note, or send it to your webhook."""
    settings = load_config().settings
    channels = notifications.senders(settings.webhook_url, settings.desktop_notifications) if notify else {}
    if notify and not channels:
        raise UsageError("--notify has nowhere to send to. Set webhook_url or desktop_notifications.")
    with stored() as db:
        week = weekly(db, time.time())
    if md:
        try:
            md.write_text(markdown(week), encoding="utf-8")
        except OSError as error:
            raise UsageError(f"cannot write {md}: {error.strerror}. Check the path.") from None
    if as_json:
        print_json(week)
    else:
        print(markdown(week), end="")
    notice = notifications.Notice("digest", "weekly", markdown(week).removeprefix("# "))
    failures = [f"the {name} failed: {why}." for name, send in channels.items() if (why := send(notice))]
    for failure in failures:
        warn(failure)
    return _TRY_LATER if failures else 0


def _show(totals: Json) -> None:
    facts = [
        *((key.capitalize(), f"{totals[key]:,}") for key in ("sessions", "calls", "requests")),
        *((label, _listed(totals[key])) for label, key in (("Agents", "harnesses"), ("Endings", "endings"))),
        ("False positives", false_positives(totals["feedback"])),
    ]
    print_table(("", ""), facts)
    if totals["detectors"]:
        keys = ("sessions", "steer", "block", "stop", "false_positives", "true_positives")
        rows = ((name, *(figures[key] for key in keys)) for name, figures in totals["detectors"].items())
        print()
        print_table(("DETECTOR", "SESSIONS", "STEERS", "BLOCKS", "STOPS", "FP", "TP"), rows)
    if totals["patterns"]:
        print("\nAcross sessions")
    for each in totals["patterns"]:
        same = f", {each['same_call']} of them on the same call" if each["same_call"] > 1 else ""
        print(f"  {each['detector']} on {each['harness']}'s {each['tool']} in {each['sessions']} sessions{same}")


def _listed(counts: dict[str, int]) -> str | None:
    return ", ".join(f"{name} {times}" for name, times in counts.items()) or None
