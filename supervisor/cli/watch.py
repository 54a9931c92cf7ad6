"""`guard watch` and `guard ps`: the agents that are running now."""

from __future__ import annotations

import os
import sys
import time

from guardrun.reports.endings import UsageError
from guardrun.reports.plain import clock, one_line
from guardrun.supervisor.cli.common import AsJson, load_config, print_json, warn
from guardrun.supervisor.cli.stored import print_table, stored
from guardrun.supervisor.config import paths as config_paths


def watch() -> None:
    """Show every agent's health, guard's interventions and the budgets, live."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()) or os.environ.get("TERM") == "dumb":
        raise UsageError("watch needs a terminal. In a script, use `guard ps --json` or `guard check --json`.")
    from guardrun.supervisor.dashboard.app import Dashboard
    from guardrun.supervisor.dashboard.board import Board

    dashboard = Dashboard(Board(load_config().settings, os.environ))
    dashboard.run()
    if dashboard.return_code:
        raise RuntimeError("the dashboard failed, as shown above. No agent was affected.")


def ps(as_json: AsJson = False) -> None:
    """List your running agents, each with its folder and session, and whether it is guarded."""
    from guardrun.supervisor.dashboard.wording import home_relative
    from guardrun.supervisor.discovery import known
    from guardrun.supervisor.discovery.agents import identified
    from guardrun.supervisor.discovery.processes import Scanner

    now = time.time()
    try:
        with stored() as db:
            hooked = known.hooked_sessions(db)
    except UsageError as error:
        warn(f"{error} Until then, hooked sessions show as unguarded.")
        hooked = []
    agents = identified(
        Scanner().agents(), known.Runs(config_paths.state_folder(os.environ)).recent(now), hooked, os.environ
    )
    if as_json:
        print_json([agent.as_json() for agent in agents])
        return
    if not agents:
        print("No agent is running. Start one with `guard run`, or start your own after `guard install`.")
        return
    rows = (
        (
            *(agent.pid, one_line(agent.harness), agent.guarded_by or "no"),
            agent.started and clock(max(now - agent.started, 0)),
            agent.session_id and _short(agent.session_id, guessed=agent.guessed),
            one_line(home_relative(agent.folder), 4096),
        )
        for agent in agents
    )
    print_table(("PID", "AGENT", "GUARDED", "TIME", "SESSION", "FOLDER"), rows)
    if any(agent.guessed for agent in agents):
        print("A session with ? was matched by its folder and times.")


def _short(session_id: str, *, guessed: bool) -> str:
    start = one_line(session_id.removeprefix("session_"))[:18]
    return f"{start}?" if guessed else start
