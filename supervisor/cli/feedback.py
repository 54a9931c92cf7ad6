"""`guard status`, `blocks`, `feedback` and `calibrate`: what guard did, and whether it was right."""

from __future__ import annotations

import time
from enum import StrEnum
from typing import Annotated

import typer

from guardrun.reports.endings import UsageError
from guardrun.reports.plain import one_line
from guardrun.supervisor.cli.budget import current_windows, print_windows
from guardrun.supervisor.cli.common import AsJson, load_config, print_json, terminal
from guardrun.supervisor.cli.stored import Days, days_ago, local_time, print_table, stored
from guardrun.supervisor.judge.judge import SPEAKERS
from guardrun.supervisor.state import calibration, digest, statistics

_LARGEST_ID = 2**63 - 1


class Verdict(StrEnum):
    FALSE_POSITIVE = statistics.FALSE_POSITIVE
    TRUE_POSITIVE = statistics.TRUE_POSITIVE


class Marked(StrEnum):
    FALSE_POSITIVE = statistics.FALSE_POSITIVE
    TRUE_POSITIVE = statistics.TRUE_POSITIVE
    UNMARKED = statistics.UNMARKED


def status(days: Days = 7, as_json: AsJson = False) -> None:
    """Show at a glance how often guard has stepped in lately, how often wrongly, and the budgets."""
    with stored() as db:
        summary = statistics.summary(db, days_ago(days), time.time())
    windows = current_windows()
    if as_json:
        print_json(summary | {"budget": windows})
        return
    if summary["sessions"]:
        print(f"Since {local_time(summary['since'])}")
        print_table(("", ""), digest.facts(summary))
    else:
        print(f"No session since {local_time(summary['since'])}. `guard install` guards those that you start yourself.")
    if windows:
        print()
        print_windows(windows)


def blocks(
    detector: Annotated[str | None, typer.Option(metavar="NAME", help="Only this detector's.")] = None,
    session: Annotated[str | None, typer.Option(metavar="ID", help="Any part of a session's or run's id.")] = None,
    verdict: Annotated[Marked | None, typer.Option(case_sensitive=False, help="Only those marked so.")] = None,
    steers: Annotated[bool, typer.Option("--all", help="Steers too.")] = False,
    limit: Annotated[int, typer.Option("--limit", "-n", min=0, metavar="N", help="How many; 0 means all.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List blocks and stops, newest first, with the ids that `guard feedback` takes."""
    from rich.padding import Padding
    from rich.text import Text

    name = detector and detector.strip().lower().replace("-", "_")
    with stored() as db:
        found = statistics.interventions(
            db,
            actions=() if steers else statistics.REFUSING,
            detector=name,
            session=session,
            verdict=verdict and verdict.value,
            limit=min(limit, _LARGEST_ID),
        )
    if not found and name and name not in (known := sorted(SPEAKERS)):
        raise UsageError(f"no detector is called {detector!r}. They are {', '.join(known)}.")
    if as_json:
        print_json(found)
        return
    console = terminal()
    for each in found:
        action = f"{'' if each['enforced'] else 'would '}{each['action']} ({each['detector']})"
        where = f"  {local_time(each['at'])}  {each['harness']} {one_line(each['session'], 44)}"
        style = "yellow" if each["action"] == "steer" else "red"
        marked = f"  {each['verdict']}" if each["verdict"] else ""
        console.print(Text.assemble((f"{each['id']:<5} ", "bold"), (action, style), (marked, "cyan"), (where, "dim")))
        console.print(Padding(Text(one_line(each["message"], 400)), (0, 0, 0, 6), expand=False))
    if not found:
        print("Nothing matches." if detector or session or verdict else "guard has blocked nothing yet.")


def feedback(
    verdict: Annotated[Verdict, typer.Argument(metavar="fp|tp", case_sensitive=False, help="Wrong, or right.")],
    ids: Annotated[list[int], typer.Argument(metavar="ID", help="From `guard blocks`.")],
    as_json: AsJson = False,
) -> None:
    """Mark blocks as false positives (fp) or true positives (tp)."""
    marked = []
    with stored(write=True) as db:
        for number in ids:
            if not 0 < number <= _LARGEST_ID or not (found := statistics.give_verdict(db, number, verdict.value)):
                raise UsageError(f"no block has the id {number}, so none was marked. `guard blocks` lists them.")
            marked.append(found)
    if as_json:
        print_json(marked)
        return
    for each in marked:
        print(f"Marked {each['id']} ({each['detector']}) as a {verdict.name.lower().replace('_', ' ')}.")


def calibrate(as_json: AsJson = False) -> None:
    """Suggest thresholds from your feedback, as TOML. It changes nothing."""
    with stored() as db:
        interventions = statistics.interventions(db)
    found = calibration.suggestions(interventions, load_config().settings.tuning)
    if as_json:
        print_json([each._asdict() for each in found])
    else:
        print(calibration.as_toml(found))
