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
from tests.support.batch import by_task, result_in, task_file, verdicts
from tests.support.bench import GUARD, PATIENCE_S, Bench, NewBench
from tests.support.machines import require_confinement
from tests.support.schema import SCHEMA, VALIDATOR
from tests.support.suite import FIX, PROJECT, RUN_TESTS

EXAMPLES = CHECKOUT / "docs" / "examples"


def with_guard_and_agent(bench: Bench) -> dict[str, str]:
    home = bench.rig.home
    (home / "guard").symlink_to(GUARD)
    (home / "claude").symlink_to(bench.rig.agent_path)
    return bench.env | {"PATH": f"{home}:/usr/bin:/bin"}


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
    require_confinement()
    bench = new_bench([FIX, RUN_TESTS], PROJECT)
    home = bench.rig.home
    (home / "project").symlink_to(bench.workspace)
    (home / "nightly.md").write_text("Make the tests pass.")
    env = with_guard_and_agent(bench)
    done = subprocess.run(
        command(), shell=True, cwd=bench.workspace, env=env, capture_output=True, text=True, timeout=PATIENCE_S
    )
    assert (done.returncode, bench.lines("answer.txt"), bench.lines("ran.log")) == (0, ["42"], ["ran"] * 2), done.stderr
    assert (done.stdout + done.stderr == "") == (command is cron_command)


def matrix_commands(results: str) -> tuple[list[tuple[str, dict[str, str]]], str]:
    jobs = yaml.safe_load((EXAMPLES / "batch-matrix.yml").read_text())["jobs"]
    steps = {step.get("id"): step for job in jobs.values() for step in job["steps"]}
    numbers = jobs["shard"]["strategy"]["matrix"]["shard"]
    assert steps["batch"]["env"]["SHARD"] == "${{ matrix.shard }}/${{ strategy.job-total }}"
    shards = [
        (steps["batch"]["run"], {"SHARD": f"{number}/{len(numbers)}", "RUNNER_TEMP": f"{results}/runner-{number}"})
        for number in numbers
    ]
    download = "".join(f"mv runner-{number}/batch shards/shard-{number} && " for number in numbers)
    return shards, f"cd {results} && RUNNER_TEMP=$PWD && mkdir shards && {download}{steps['merge']['run']}"


def indexed_job_commands(results: str) -> tuple[list[tuple[str, dict[str, str]]], str]:
    source = (EXAMPLES / "batch-job.yaml").read_text()
    job = yaml.safe_load(source)["spec"]
    (container,) = job["template"]["spec"]["containers"]
    (script,), env = container["args"], {each["name"]: each["value"] for each in container["env"]}
    assert "$(" not in script, "Kubernetes reads that as a variable of its own"
    assert (job["completionMode"], container["command"][-2:]) == ("Indexed", ["sh", "-c"])
    assert job["podFailurePolicy"]["rules"][-1]["onExitCodes"]["values"] == [75]
    indices = map(str, range(job["completions"]))
    shards = [(script, env | {"RESULTS": results, "JOB_COMPLETION_INDEX": index}) for index in indices]
    return shards, re.findall("guard batch-merge .*", source)[0].replace(env["RESULTS"], results)


@pytest.mark.parametrize("commands", [matrix_commands, indexed_job_commands])
def test_shards_divide_the_tasks_and_the_total_and_are_merged(new_bench: NewBench, commands: Callable) -> None:
    bench = new_bench(by_task())
    results, tasks = bench.rig.root / "results", ["b", "a"]
    task_file(bench.workspace / "tasks.toml", {task: {} for task in tasks}, approve="all")
    env = with_guard_and_agent(bench)
    shards, merge = commands(str(results))
    running = [subprocess.Popen(script, shell=True, cwd=bench.workspace, env=env | own) for script, own in shards]
    assert [process.wait(PATIENCE_S) for process in running] == [0] * len(shards)
    assert subprocess.run(merge, shell=True, env=env, timeout=PATIENCE_S).returncode == 0

    merged = result_in(results / "merged")
    assert list(verdicts(merged).items()) == [(task, "finished") for task in tasks]
    assert (merged["totals"], len(bench.model.requests)) == ({"max_cost": 60}, 2 * len(tasks))
    for row in merged["tasks"]:
        assert bench.git("show", f"{row['branch']}:{row['id']}.txt") == f"{row['id']}\n"
        assert row["run_id"] in (results / "merged" / row["post_mortem"]).read_text()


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
