"""`guard doctor`, `guard canary` and `guard probe`: knowing that the hooks work."""

from __future__ import annotations

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from guardrun.drivers.common.shapes import Json
from guardrun.drivers.registry import HARNESSES, PROGRAMS, dialect_of
from guardrun.reports.endings import UsageError
from guardrun.reports.folders import make_private_folder
from guardrun.reports.plain import counted, one_line
from guardrun.supervisor.cli.common import AsJson, Harnesses, HookedHarnesses, load_config, print_json, terminal, warn
from guardrun.supervisor.config import paths as config_paths
from guardrun.supervisor.state import logs

_STYLES = {"ok": "green", "warn": "yellow", "fail": "bold red"}


class Probing(StrEnum):
    ON = "on"
    OFF = "off"
    SHOW = "show"


def doctor(harness: Harnesses = None, as_json: AsJson = False) -> int:
    """Check this installation, the agents, their hooks, the settings and the state. Exits 1 if something is broken."""
    from rich.table import Column, Table
    from rich.text import Text

    from guardrun.supervisor.hooks.install.doctor import FAIL, examine
    from guardrun.supervisor.hooks.install.programs import harnesses

    checks = examine(harnesses(harness or (), HARNESSES), Path.cwd(), os.environ)
    broken = any(check.status == FAIL for check in checks)
    if as_json:
        print_json({"ok": not broken, "checks": [check._asdict() for check in checks]})
        return int(broken)
    table = Table.grid(Column(no_wrap=True), Column(no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for check in checks:
        finding = Text.assemble(
            one_line(check.finding, 1000), (f"\n{one_line(check.fix, 1000)}" if check.fix else "", "cyan")
        )
        table.add_row(Text(check.status, _STYLES[check.status]), check.subject, finding)
    terminal().print(table)
    return int(broken)


def canary(harness: HookedHarnesses = None, as_json: AsJson = False) -> int:
    """Send a synthetic loop through each installed hook, and show the block. Exits 1 if one lets it pass."""
    from guardrun.supervisor.hooks.install import programs
    from guardrun.supervisor.hooks.install.canary import COMMAND, CanaryResult, run_canary
    from guardrun.supervisor.hooks.install.doctor import installations

    settings, results = load_config().settings, list[Json]()
    for site in programs.sites_of(programs.harnesses(harness or ())):
        program = PROGRAMS[site.program]
        for _, installation in installations(site, Path.cwd(), os.environ):
            if not (handlers := installation.handlers()):
                continue
            if setting := installation.switched_off():
                song = CanaryResult(0, None, f"hooks are switched off by {setting}")
            elif not installation.is_trusted():
                song = CanaryResult(0, None, "the agent does not trust the hooks")
            else:
                song = run_canary(dialect_of(program.harness), handlers, settings, os.environ)
            path = str(installation.file.path)
            results.append({"harness": program.harness, "program": program.name, "file": path, **song._asdict()})
            if not as_json:
                blocked = f"call {song.calls} of `{COMMAND}` was blocked. The model would read:\n  {song.block}"
                failed = f"NOT blocked: {song.problem}. `guard doctor` may know the fix."
                print(f"{program.title} ({path}): {blocked if song.block else failed}", flush=True)
    if as_json:
        print_json(results)
    if not results:
        warn("no hooks are installed, so there is nothing to try. Run `guard install`.")
    return 0 if results and all(result["block"] for result in results) else 1


def probe(
    action: Annotated[Probing, typer.Argument(metavar="on|off|show", case_sensitive=False)],
    limit: Annotated[
        int, typer.Option("--limit", "-n", min=0, metavar="N", help="How many to show; 0 means all.")
    ] = 20,
    as_json: AsJson = False,
) -> None:
    """Save the payloads that agents send to `guard hook`, redacted, and show them. `on` starts afresh."""
    switch = config_paths.state_folder(os.environ) / logs.PROBE_SWITCH
    try:
        if action is Probing.ON:
            make_private_folder(switch.parent)
            logs.clear(os.environ, logs.PROBES)
            switch.touch(0o600)
        elif action is Probing.OFF:
            switch.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write to {switch.parent}: {error.strerror}. Check it, or set GUARD_HOME.") from None
    saved, probing = logs.entries(os.environ, logs.PROBES), logs.is_probing(os.environ)
    shown = saved[-limit:] if action is Probing.SHOW else []
    if as_json:
        print_json({"probing": probing, "saved": len(saved), "payloads": shown})
        return
    for entry in shown:
        print_json(entry.get("payload"), indent=None)
    if not shown:
        print(f"The probe is {'on' if probing else 'off'}, with {counted(len(saved), 'payload')} saved.")
