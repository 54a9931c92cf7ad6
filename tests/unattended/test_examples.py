"""The command of each example in docs/examples really runs, and the published schema fits the report."""

from __future__ import annotations

import re
import shlex
import shutil
import subprocess
from collections.abc import Callable

import pytest
import yaml
from jsonschema import Draft202012Validator

from guardrun.reports.endings import Ending, EndReason
from guardrun.reports.report import Report
from tests.support.agents import CHECKOUT
from tests.support.bench import GUARD, PATIENCE_S, NewBench
from tests.support.schema import SCHEMA, VALIDATOR
from tests.support.suite import FIX, PROJECT, RUN_TESTS

EXAMPLES = CHECKOUT / "docs" / "examples"


def cron_command() -> str:
    line = next(line for line in (EXAMPLES / "crontab").read_text().splitlines() if "guard run" in line)
    assert "%" not in line, "cron reads % as a newline"
    return line.split(maxsplit=5)[5]


def systemd_command() -> str:
    unit = (EXAMPLES / "guard-nightly.service").read_text().replace("\\\n", "")
    return re.findall(r"ExecStart=(.*)", unit)[0].replace("%h", "$HOME")


def kubernetes_command() -> str:
    job = yaml.safe_load((EXAMPLES / "cronjob.yaml").read_text())["spec"]["jobTemplate"]["spec"]
    (rule,), pod = job["podFailurePolicy"]["rules"], job["template"]["spec"]
    assert (pod["restartPolicy"], rule["action"], rule["onExitCodes"]["operator"]) == ("Never", "FailJob", "NotIn")
    assert rule["onExitCodes"]["values"] == [Ending(EndReason.RATE_LIMITED, "").exit_code]
    return shlex.join(["guard", *pod["containers"][0]["args"]])


@pytest.mark.parametrize("command", [cron_command, systemd_command, kubernetes_command])
def test_the_command_does_the_job(new_bench: NewBench, command: Callable[[], str]) -> None:
    bench = new_bench([FIX, RUN_TESTS], PROJECT)
    home = bench.rig.home
    (home / "project").symlink_to(bench.workspace)
    (home / "nightly.md").write_text("Make the tests pass.")
    (home / "guard").symlink_to(GUARD)
    (home / "claude").symlink_to(bench.rig.agent_path)
    env = bench.env | {"PATH": f"{home}:/usr/bin:/bin"}
    done = subprocess.run(
        command(), shell=True, cwd=bench.workspace, env=env, capture_output=True, text=True, timeout=PATIENCE_S
    )
    assert (done.returncode, bench.lines("answer.txt"), bench.lines("ran.log")) == (0, ["42"], ["ran"] * 2), done.stderr
    assert (done.stdout + done.stderr == "") == (command is cron_command)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_accepts_the_units() -> None:
    done = subprocess.run(["systemd-analyze", "verify", *EXAMPLES.glob("guard-*")], capture_output=True, text=True)
    assert done.returncode == 0 and "guard-nightly" not in done.stderr, done.stderr


def test_the_schema_allows_additions_and_refuses_a_failure_that_exits_0() -> None:
    Draft202012Validator.check_schema(SCHEMA)
    report = Report(run_id="run", started_at="2026-01-01T00:00:00Z")
    stored = report.ended(Ending(EndReason.LOOP, "It looped.")).as_json()
    assert SCHEMA["properties"].keys() <= stored.keys()
    assert VALIDATOR.is_valid(stored | {"added": {"later": 1}})
    for wrong in ({"exit_code": 0}, {"status": "running"}, {"steps": None}, {"interventions": [{"action": "nudge"}]}):
        assert not VALIDATOR.is_valid(stored | wrong)
