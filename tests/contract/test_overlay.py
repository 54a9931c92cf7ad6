"""An overlay home is private, keeps the user's own set-up in effect, and is gone even if guard is killed."""

from __future__ import annotations

import json
import os
import sys
from importlib import import_module
from pathlib import Path

import pytest
import tomlkit

from guardrun.drivers.registry import PROGRAMS
from guardrun.drivers.scripting.script import Shell, Step
from guardrun.reports.log.recording import latest_session
from tests.support.agents import Agent
from tests.support.bench import Bench, NewBench, wait_until
from tests.support.suite import CHECK_STATUS, PROJECT, in_user_namespace, on_agents_where


def add_users_hook(bench: Bench, agent: Agent, command: str) -> Path:
    """Registered where `guard install` would put one. Returns the agent's own folder."""
    dialect = import_module(f"guardrun.drivers.{PROGRAMS[agent.program].harness}.installed").DIALECT
    site = next(site for site in dialect.sites if site.program == agent.program)
    handler, path = site.handler(dialect.call_event, command), Path(site.home(bench.env), site.file_name)
    if path.suffix == ".toml":
        bench.configure(path, f"{path.read_text()}\n{tomlkit.dumps({'hooks': [handler]})}")
    else:
        hooks = {dialect.call_event: [{"hooks": [handler]}]}
        bench.configure(path, json.dumps(json.loads(path.read_text()) | {"hooks": hooks}))
    return path.parent


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets guard adopt orphans")
@on_agents_where(lambda can: can.overlay_home)
def test_an_ordinary_users_home_serves_the_run_and_survives_a_killed_guard(agent: Agent, new_bench: NewBench) -> None:
    bench = new_bench([*[CHECK_STATUS] * 4, Shell("id -u > user; touch started; sleep 600"), Step(stall=600)], PROJECT)
    folder = add_users_hook(bench, agent, f"cat > /dev/null; echo called >> {bench.workspace}/hook.log")
    bench.configure(folder / "login.json", "{}")
    scratch = Path(bench.env["TMPDIR"])

    running = bench.start(
        "--yolo", via=[] if os.geteuid() else in_user_namespace("--map-user=1000", "--map-group=1000")
    )
    running.wait_for_file("started")
    (login,) = scratch.glob("guard-*/**/login.json")
    assert login.resolve() == folder / "login.json"
    assert [path for path in login.parents if scratch in path.parents and path.stat().st_mode & 0o077] == []
    running.process.kill()
    running.finish()

    wait_until(lambda: not bench.survivors() and not list(scratch.glob("guard-*")), "the keeper had cleaned up")
    bench.assert_no_trace()
    assert bench.lines("user") != ["0"]
    assert len(bench.lines("ran.log")) == 3 and len(bench.lines("hook.log")) >= 4

    transcript = latest_session(bench.workspace, bench.env)
    assert transcript and transcript.is_relative_to(folder)
    checked = json.loads(bench.guard("check", "--json", transcript).stdout)
    assert "block" in [entry["action"] for entry in checked["interventions"]]
    assert CHECK_STATUS.command in bench.guard("replay", transcript).stdout
