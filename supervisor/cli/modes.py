"""`guard mode` and `guard mcp`."""

from __future__ import annotations

import os
import time
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from guardrun.reports.endings import UsageError
from guardrun.reports.plain import one_line
from guardrun.supervisor.cli.common import AsJson, load_config, print_json
from guardrun.supervisor.config import paths as config_paths
from guardrun.supervisor.judge.access.modes.catalogue import mode_named, modes_of, unknown_mode
from guardrun.supervisor.state import database
from guardrun.supervisor.state import modes as choices


def mode(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Without one, the modes are shown.")] = None,
    lock: Annotated[bool, typer.Option("--lock", help="Do not let the agent change it.")] = False,
    clear: Annotated[bool, typer.Option("--clear", help="Go back to the mode in the settings.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show or set the write mode of this project's hooked sessions, running or yet to start."""
    if (name is not None and clear) or (lock and name is None):
        raise UsageError("give a mode's name, with or without --lock, or else --clear alone.")
    policy, state = load_config().settings.policy, config_paths.state_folder(os.environ)
    project, wanted = str(config_paths.project_root(Path.cwd().resolve())), (name or "").strip().lower()
    if name is not None and (problem := unknown_mode(wanted, policy)):
        raise UsageError(problem)
    try:
        with (database.writing if wanted or clear else database.reading)(state) as db:
            if wanted or clear:
                choices.choose(db, project, None if clear else choices.Choice(wanted, lock, time.time()))
            choice = choices.chosen(db, project)
    except database.StateError as error:
        raise UsageError(str(error)) from None
    current = mode_named(choice.mode if choice else policy.mode, policy)
    locked = choice.locked if choice else policy.lock_mode
    if as_json:
        modes = {
            each.name: {"writable": each.writable, "strategy": each.strategy} for each in modes_of(policy).values()
        }
        print_json({"project": project, "mode": current.name, "locked": locked, "modes": modes})
        return
    print(one_line(f"{current.summary}{' The agent cannot change it.' if locked else ''}", 2000))
    print(one_line(f"This is for hooked sessions in {project}. `guard run` takes --mode.", 4200))
    if wanted or clear:
        return
    for each in modes_of(policy).values():
        print(f"{'*' if each == current else ' '} {each.name:<10} {one_line(each.scope, 1000)}")


def mcp() -> None:
    """Serve guard's MCP tools on stdin and stdout. Agents run this: see `guard install --mcp`."""
    require_mcp()
    from guardrun.supervisor.mcp.server import server

    server(config_paths.state_folder(os.environ), Path.cwd().resolve()).run()


def require_mcp() -> None:
    if find_spec("mcp") is None:
        raise UsageError("the MCP server needs an extra. Run `pip install '.[mcp]'` in guard's clone.")
