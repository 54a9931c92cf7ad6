"""Each way of installing an agent leaves one that runs, whichever npm does it."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from guardrun.drivers.registry import PROGRAMS
from tests.support.agents import AGENTS_BIN, CHECKOUT
from tests.support.tools import OFFLINE, TOOLS, FindTool, fake_program

CLAUDE = PROGRAMS["claude"]
PROVISION = [sys.executable, "-m", "guardrun.supervisor.provision"]
FOR_THE_TESTS = """
import pathlib, sys
from tests.support.install_agents import PROGRAMS, install_from_npm
install_from_npm(PROGRAMS["claude"], PROGRAMS["claude"].tested_version, pathlib.Path(sys.argv[1]))
"""


def run(command: list, npm: str | Path, home: Path, **variables: str) -> subprocess.CompletedProcess[str]:
    path = os.pathsep.join([str(Path(npm).parent), str(AGENTS_BIN), os.environ["PATH"]])
    env = {"PATH": path, "HOME": str(home), "PYTHONPATH": str(CHECKOUT), **OFFLINE, **variables}
    return subprocess.run(command, cwd=home, env=env, capture_output=True, text=True)


@pytest.fixture(params=[10, 11, 12], ids="npm-{}".format)
def npm(request: pytest.FixtureRequest, find_tool: FindTool) -> str:
    return find_tool(TOOLS / f"npm-{request.param}" / "node_modules" / ".bin" / "npm")


@pytest.mark.parametrize("installer", ["provision", "suggested", "tests"])
def test_claude_code_runs_once_installed(installer: str, npm: str, tmp_path: Path) -> None:
    prefix = tmp_path / "prefix"
    command, installed = {
        "provision": ([*PROVISION, prefix, "claude"], "bin/claude"),
        "suggested": ([*shlex.split(CLAUDE.install_command), "--prefix", prefix], "bin/claude"),
        "tests": ([sys.executable, "-c", FOR_THE_TESTS, prefix], "node_modules/.bin/claude"),
    }[installer]
    done = run(command, npm, tmp_path)
    assert done.returncode == 0, done.stderr
    assert CLAUDE.version_in(run([prefix / installed, "--version"], npm, tmp_path).stdout) == CLAUDE.tested_version


def test_the_stub_that_a_skipped_script_leaves_fails_the_install(find_tool: FindTool, tmp_path: Path) -> None:
    done = run([*PROVISION, "prefix", "claude"], find_tool("npm"), tmp_path, npm_config_ignore_scripts="true")
    assert done.returncode == 1
    assert "Claude Code was installed, but" in done.stderr and "ignore-scripts" in done.stderr


def test_the_trial_quotes_a_failure_and_sees_no_key_and_no_home(tmp_path: Path) -> None:
    npm = fake_program(tmp_path / "bin", "npm", "exit 0")
    (tmp_path / "settings").touch()
    fake_program(tmp_path / "bin", "claude", 'echo "key=$ANTHROPIC_API_KEY home=$(ls "$HOME")" >&2; exit 3')
    done = run([*PROVISION, ".", "claude"], npm, tmp_path, ANTHROPIC_API_KEY="made-up")
    assert done.returncode == 1 and "exited with status 3: 'key= home='" in done.stderr
