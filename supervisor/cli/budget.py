"""`guard budget`."""

from __future__ import annotations

import os
import time

from guardrun.drivers.common.shapes import Json
from guardrun.drivers.registry import HARNESSES
from guardrun.supervisor.cli.common import AsJson, Harnesses, load_config, print_json, warn
from guardrun.supervisor.cli.stored import local_time, print_table, state_errors, stored
from guardrun.supervisor.config import paths as config_paths
from guardrun.supervisor.state.outlook import outlook
from guardrun.supervisor.state.usage_endpoint import refresh


def budget(harness: Harnesses = None, as_json: AsJson = False) -> None:
    """Show each agent's use of its 5-hour and weekly windows, and when they will run out."""
    rows = current_windows(harness)
    if as_json:
        print_json(rows)
        return
    print_windows(rows)
    if not any(row["enforced"] for row in rows):
        print("No budget is enforced. Set budget_plan, budget_five_hour or budget_weekly in your settings.")


def current_windows(named: list[str] | None = None) -> list[Json]:
    from guardrun.supervisor.hooks.install.programs import harnesses

    settings, names = load_config().settings, harnesses(named or (), HARNESSES)
    with state_errors():
        for name in names:
            if problem := refresh(config_paths.state_folder(os.environ), settings, name, os.environ):
                warn(f"{problem}. guard goes by its own counts.")
    with stored() as db:
        return outlook(db, settings, names, time.time())


def print_windows(rows: list[Json]) -> None:
    if rows:
        print_table(("AGENT", "WINDOW", "USED", "FIGURE", "PER HOUR", "RUNS OUT", "STATE"), map(_cells, rows))


def _cells(row: Json) -> tuple[object, ...]:
    if row["used_percent"] is None:
        used = f"{row['requests']:,}"
    else:
        used = f"{row['used_percent']:.0f}%" + (f" {row['requests']:,}/{row['limit']:,}" if row["limit"] else "")
    pace, state = f"{row['requests_per_hour']:g}", row["state"] if row["enforced"] else None
    return row["harness"], row["window"], used, row["accuracy"], pace, local_time(row["runs_out_at"]), state
