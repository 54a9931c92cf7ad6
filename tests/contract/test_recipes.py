"""Each recipe of the manual, run word for word."""

from __future__ import annotations

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from guardrun.drivers.scripting.script import Request, Shell, Step, Write
from tests.support.bench import GUARD, PATIENCE_S, Bench, NewBench
from tests.support.machines import require_confinement
from tests.support.suite import CHECK_STATUS, COMMIT, FIX, PROJECT, RUN_TESTS, WRONG_FIX

PAGE = (Path(__file__).parents[2] / "docs/recipes.md").read_text()
RECIPES = dict(re.findall(r"(?ms)^## ([^\n]+)\n\n```sh\n(.*?)^```", PAGE))
GREEN = PROJECT | {"answer.txt": "42\n"}


@pytest.fixture(autouse=True)
def confinable() -> None:
    require_confinement()


def follow(title: str, bench: Bench, *, shell_flags: str = "-ec", code: int = 0) -> subprocess.CompletedProcess[str]:
    rig = bench.rig
    agent = {"GUARD_HARNESS": rig.harness, "GUARD_AGENT_PATH": str(rig.agent_path), "GUARD_MODEL": rig.model_name}
    env = bench.env | agent | {"PATH": f"{GUARD.parent}{os.pathsep}{bench.env['PATH']}"}
    command = ["sh", shell_flags, RECIPES[title]]
    done = subprocess.run(command, cwd=bench.workspace, env=env, capture_output=True, text=True, timeout=PATIENCE_S)
    assert done.returncode == code, done.stderr
    bench.assert_no_trace()
    return done


def test_every_recipe_is_tested() -> None:
    assert [title for title in RECIPES if f'"{title}"' not in Path(__file__).read_text()] == []
    assert len(RECIPES) == PAGE.count("```sh")


def test_nightly(new_bench: NewBench) -> None:
    bench = new_bench([RUN_TESTS, FIX, RUN_TESTS], PROJECT)
    done = follow("Fix the failing tests nightly", bench)

    assert (done.stdout, done.stderr, bench.lines("answer.txt")) == ("", "", ["41"])
    bench.git("merge", bench.git("branch", "--list", "guard/*").strip())
    requests = len(bench.model.requests)
    follow("Fix the failing tests nightly", bench)
    assert (bench.lines("answer.txt"), len(bench.model.requests)) == (["42"], requests)


def test_bump(new_bench: NewBench) -> None:
    bench = new_bench([Write("requirements.txt", "httpx==0.28\n"), RUN_TESTS], GREEN)
    assert "requirements.txt" in follow("Bump dependencies", bench).stdout


def test_a_bump_that_fails_does_not_exit_0(new_bench: NewBench) -> None:
    bench = new_bench([Write("answer.txt", "41\n")], GREEN)
    assert "verify_failed" in follow("Bump dependencies", bench, shell_flags="-c", code=2).stderr


def test_review(new_bench: NewBench) -> None:
    verdict = {"verdict": "request_changes", "problems": ["The answer is off by one."]}
    bench = new_bench([Shell("git diff main...HEAD"), Step(say=f"Here it is: {json.dumps(verdict)}")], GREEN)
    propose = f"git branch -M main && git switch -c change && echo 43 > answer.txt && {COMMIT} -am Change"
    subprocess.run(["sh", "-c", propose], cwd=bench.workspace, env=bench.env, check=True)

    assert json.loads(follow("Review a pull request with a JSON verdict", bench).stdout) == verdict
    assert bench.model.requests[-1].holds("+43")


def test_backlog(new_bench: NewBench) -> None:
    def work(request: Request) -> Shell | Step:
        return Step(say="Done.") if request.holds("work.txt") else Shell("echo done > work.txt")

    shown = follow("Work through a backlog", new_bench([work] * 4, GREEN)).stdout
    assert shown.split()[-2:] == ["guard/export-json", "guard/fix-dates"]


def test_recovering(new_bench: NewBench) -> None:
    bench = new_bench([FIX, RUN_TESTS, WRONG_FIX, *[CHECK_STATUS] * 9], PROJECT)
    assert bench.run("--yolo").ending == (2, "loop")

    shown = follow("Find out why a run failed, and get the good state back", bench).stdout
    assert "the first of 8 identical calls" in shown and "+42" in shown and shown.endswith("1 passed\n")
