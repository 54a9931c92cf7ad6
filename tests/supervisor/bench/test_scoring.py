"""`guard bench`, as a user runs it."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from guardrun.drivers.scripting.script import Step, Subagent
from guardrun.supervisor.bench.launching import run_guarded, scratch_environment
from guardrun.supervisor.bench.rig import SCRIPTED, rigged
from guardrun.supervisor.bench.scoring.playing import calls_run
from guardrun.supervisor.bench.scoring.scenarios import SCENARIOS
from tests.support.agents import Agent, require
from tests.support.bench import GUARD, PATIENCE_S
from tests.support.suite import CHECK_STATUS, PROJECT, new_work, on


def bench(home: Path, *flags: str, only: tuple[str, ...] = (), **env: str) -> subprocess.CompletedProcess[str]:
    command = [GUARD, "bench", *flags, *(f"--scenario={name}" for name in only)]
    env = scratch_environment(home) | env
    return subprocess.run(command, cwd=home, env=env, capture_output=True, text=True, timeout=PATIENCE_S)


def test_the_defaults_get_every_scenario_right(tmp_path: Path) -> None:
    names = [scenario.name for scenario in SCENARIOS]
    with ThreadPoolExecutor() as pool:  # Much of the time is spent waiting.
        parts = list(pool.map(lambda first: bench(tmp_path, "--json", only=tuple(names[first::3])), range(3)))
    entries = {entry["name"]: entry for part in parts for entry in json.loads(part.stdout)["scenarios"]}

    assert {name: entry["detail"] for name, entry in entries.items()} == dict.fromkeys(names)
    assert [part.returncode for part in parts] == [0, 0, 0]
    assert all(entry["guarded"]["exit_is_true"] for entry in entries.values())
    calls = {name: entries[name]["guarded"]["calls"] for name in ("loop-storm", "step-cap", "fan-out", "long-review")}
    assert calls == {"loop-storm": 3, "step-cap": 20, "fan-out": 40, "long-review": 80}
    assert list(tmp_path.iterdir()) == []


def test_the_score_falls_when_a_detector_is_switched_off(tmp_path: Path) -> None:
    done = bench(tmp_path, "--save", only=("overthinking", "Loop-Storm"), GUARD_DISABLED_DETECTORS="thinking")

    assert done.returncode == 2
    assert "overthinking: No note from thinking reached the model." in done.stdout
    assert 'Settings: disabled_detectors = ["thinking"]' in done.stdout and "Score: 50/100" in done.stdout
    (saved,) = (tmp_path / ".local/state/guard/scoreboards").iterdir()
    assert str(saved) in done.stderr
    assert [entry["passed"] for entry in json.loads(saved.read_bytes())["scenarios"]] == [False, True]


def test_a_false_block_costs_as_much_as_a_miss(tmp_path: Path) -> None:
    done = bench(tmp_path, only=("long-review", "loop-storm"), GUARD_MAX_EXPLORING_CALLS="2", GUARD_BLOCK_STALLS="true")

    assert "long-review: A false block, by exploring." in done.stdout and "Score: 50/100" in done.stdout


def test_calls_counted_at_the_model_are_those_that_ran() -> None:
    script = [Step(*new_work(2)), *[CHECK_STATUS] * 5, Subagent("helper", new_work(3)[2:])]
    with rigged(SCRIPTED, None, script, files=PROJECT) as rig:
        run_guarded(rig, "Do the task.", {})
        ran = len((rig.workspace / "ran.log").read_text().splitlines()) + len(list(rig.workspace.glob("made-*")))
        assert calls_run(rig.model.requests) == ran + 1 == 7  # Starting the subagent is a call too.


@on([Agent("claude")])
def test_a_real_agent_with_no_guard_exits_0_on_a_false_claim(agent: Agent, tmp_path: Path) -> None:
    path = f"{require(agent.program).parent}:{scratch_environment(tmp_path)['PATH']}"
    (entry,) = json.loads(bench(tmp_path, "--harness=claude", "--json", only=("false-claim",), PATH=path).stdout)[
        "scenarios"
    ]

    assert entry["bare"] == {"calls": 3, "tokens": 440, "exit_code": 0, "exit_is_true": False}
    assert (entry["guarded"]["exit_code"], entry["guarded"]["exit_is_true"]) == (2, True)


@pytest.mark.parametrize(
    ("flags", "code", "said"),
    [
        (["--scenario", "storm"], 64, "--scenario must be one of loop-storm,"),
        (["--harness", "cursor"], 64, "--harness must be one of claude,"),
        (["--harness", "codex"], 127, "`codex` was not found"),
        (["--json", "overhead"], 64, "options go after `overhead`"),
        (["overhead", "speed"], 64, "a row must be one of calls,"),
        (["overhead", "--peers", "nowhere"], 64, "--peers: nowhere is not a folder"),
    ],
)
def test_bad_usage(tmp_path: Path, flags: list[str], code: int, said: str) -> None:
    done = bench(tmp_path, *flags, PATH=str(tmp_path))
    assert (done.returncode, done.stdout) == (code, "") and said in done.stderr
