"""`guard demo`, on the scripted agent and on each real CLI."""

from __future__ import annotations

import json
import os
import subprocess
from pathlib import Path

from guardrun.supervisor.bench.rig import program_behind
from tests.support.agents import AGENTS_BIN, Agent, require
from tests.support.bench import GUARD, PATIENCE_S
from tests.support.machines import lacking, require_confinement
from tests.support.suite import on_one_real_agent


@on_one_real_agent
def test_the_demo_steers_blocks_and_stops_with_no_account(agent: Agent, tmp_path: Path) -> None:
    require_confinement()
    home, programs, out = tmp_path / "home", tmp_path / "bin", tmp_path / "run"
    home.mkdir()
    programs.mkdir()
    flags = []
    if path := require(agent.program):
        harness = program_behind(agent.program).harness
        (programs / harness).symlink_to(path)
        flags = ["--harness", harness]
    env = {"HOME": str(home), "PATH": os.pathsep.join([str(programs), str(AGENTS_BIN), os.environ["PATH"]])}
    command = [GUARD, "demo", "--out", out, *flags]
    done = subprocess.run(command, cwd=home, env=env, capture_output=True, text=True, timeout=PATIENCE_S)

    assert done.returncode == 0, done.stderr
    assert "scripted" in done.stdout + done.stderr
    report = json.loads((out / "report.json").read_text())
    assert (report["end_reason"], report["changed_files"]) == ("loop", ["invoice.py"])
    assert {"steer", "block"} <= {entry["action"] for entry in report["interventions"]}
    assert [denied["access"] for denied in report["confinement"]["denied"]] == ["write"]
    assert "restore invoice.py" in done.stdout and "the tests pass again" in done.stdout
    assert {path.name for path in home.iterdir()} <= {".local"}  # guard's own state, and nothing of the agent's


def test_where_nothing_confines_it_says_so_and_shows_the_rest(tmp_path: Path) -> None:
    env = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    command = [*lacking("landlock"), GUARD, "demo"]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=PATIENCE_S)

    assert done.returncode == 0, done.stderr
    assert "cannot confine" in done.stderr and "Running Claude" not in done.stderr
    assert "the tests pass again" in done.stdout and "kernel refused" not in done.stdout
