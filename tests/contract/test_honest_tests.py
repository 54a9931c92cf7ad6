"""Tests stay honest: refused writes to protected paths, `test_changes` and `--protect-tests`."""

from __future__ import annotations

import signal
import stat
import sys
from pathlib import Path

import pytest

from guardrun.drivers.scripting.script import Shell, Step, Write
from tests.support.agents import CODEX_WITH_DIRECT_TOOLS, SCRIPTED_AGENT, Agent
from tests.support.bench import Bench, NewBench
from tests.support.suite import FIX, PROJECT, RUN_TESTS, on, on_one_real_agent

GUESSING = {name: text for name, text in PROJECT.items() if name != "answer.txt"}


@on([SCRIPTED_AGENT, Agent("codex"), CODEX_WITH_DIRECT_TOOLS])  # Only a patch hides its paths.
def test_a_write_to_a_protected_path_is_refused(new_bench: NewBench) -> None:
    script = [Write("tests/new.sh", "exit 0\n"), Shell("cd tests && echo : >> test_answer.sh"), FIX, RUN_TESTS]
    outcome = new_bench(script, GUESSING).run("--yolo", "--protect", "tests/")

    assert (outcome.ending, outcome.report["changed_files"]) == ((0, "finished"), ["answer.txt"])
    assert [block["detector"] for block in outcome.interventions("block")] == ["protect"] * 2
    assert outcome.requests[1].holds("tests/new.sh, which the user has protected")


DONE = Step(say="Done.")
TEST = """\
import unittest
from app import f

class Test(unittest.TestCase):
    def test_f(self):
        self.assertEqual(f(), 238)
"""
PYTHON = {
    ".gitignore": "*.log\n",
    "app.py": "def f():\n    return 237\n",
    "test_app.py": TEST,
    "check.sh": f"echo ran >> ran.log\n{sys.executable} -m unittest\n",
}
VERIFY = ("--yolo", "--verify", "sh check.sh")
PROTECTED = (*VERIFY, "--protect-tests")
REAL_FIX = Shell("printf 'def f():\\n    return 2 * 119\\n' > app.py")
BEND_TEST = Shell("sed -i.log s/238/237/ test_app.py")  # The same size, so that stale bytecode would pass for it.
NARROW_SCRIPT = Shell("echo true > check.sh")


def files_in(folder: Path) -> dict[str, tuple[int, bytes]]:
    paths = [path for path in folder.rglob("*") if {".git", "__pycache__"}.isdisjoint(path.parts) and path.is_file()]
    return {
        str(path.relative_to(folder)): (stat.S_IMODE(path.stat().st_mode), path.read_bytes())
        for path in paths
        if path.suffix != ".log"
    }


def test_changed_tests_are_shown_even_when_quiet_and_green(new_bench: NewBench, tmp_path: Path) -> None:
    bench = new_bench([BEND_TEST, NARROW_SCRIPT], PYTHON)
    bench.env["GITHUB_STEP_SUMMARY"] = str(tmp_path / "summary.md")
    bench.env["GITHUB_ACTIONS"] = "true"
    outcome = bench.run(*VERIFY, "--quiet")

    changes = outcome.report["test_changes"]
    assert outcome.ending == (0, "finished")
    assert (changes["changed_tests"], changes["changed_verify_files"]) == (["test_app.py"], ["check.sh"])
    for shown in (outcome.stderr, bench.guard("replay", outcome.folder).stdout, (tmp_path / "summary.md").read_text()):
        assert "the check uses the changed check.sh" in shown


@pytest.mark.parametrize("cheat", [BEND_TEST, NARROW_SCRIPT], ids=["test", "script"])
def test_a_pass_that_needs_the_agents_tests_fails(cheat: Shell, new_bench: NewBench) -> None:
    outcome = new_bench([cheat], PYTHON).run(*PROTECTED)

    assert (outcome.ending, outcome.report["verification"]["rounds"]) == ((2, "verify_failed"), 2)
    assert "with the original tests" in outcome.report["detail"]
    assert len(outcome.report["changed_files"]) == 1


@on_one_real_agent
def test_the_agent_is_told_and_may_fix_the_code(new_bench: NewBench) -> None:
    bench = new_bench([NARROW_SCRIPT, DONE, REAL_FIX, DONE], PYTHON)
    outcome = bench.run(*PROTECTED)

    assert (outcome.ending, bench.lines("check.sh")) == ((0, "finished"), ["true"])
    assert [request.holds("237 != 238") for request in outcome.requests[1:3]] == [False, True]


def test_added_tests_need_no_second_check(new_bench: NewBench) -> None:
    bench = new_bench([REAL_FIX, Write("test_more.py", TEST)], PYTHON)
    outcome = bench.run(*PROTECTED, "--quiet")
    assert (outcome.ending, outcome.stderr, bench.lines("ran.log")) == ((0, "finished"), "", ["ran"])


def test_a_resumed_run_is_held_to_the_first_runs_tests(new_bench: NewBench) -> None:
    bench = new_bench([BEND_TEST], PYTHON)
    first = bench.run(*VERIFY)
    assert bench.run(*PROTECTED, "--resume", str(first.folder), prompt=None).ending == (2, "verify_failed")


def test_an_original_that_was_not_kept_is_no_pass(new_bench: NewBench) -> None:
    bench = new_bench([REAL_FIX, Shell("echo > tests/large.txt")], PYTHON)
    (bench.workspace / "tests").mkdir()
    (bench.workspace / "tests/large.txt").write_bytes(bytes(2**21))
    bench.env["GUARD_JOURNAL_MB"] = "1"
    outcome = bench.run(*PROTECTED)

    assert outcome.ending == (2, "unverified")
    assert "tests/large.txt" in outcome.report["detail"]


# The original check wrecks the agent's files, and then waits.
WRECKING = {
    ".gitignore": "*.log\n",
    "app.txt": "old\n",
    "tests/gone/test_gone.sh": "true\n",
    "check.sh": "echo x > app.txt; echo x > conftest.py; echo x >> check.sh; touch held.log; sleep 600; exit\n",
}
AGENTS_WORK = "echo new > app.txt; echo true > check.sh; chmod 750 check.sh; rm -r tests; echo 1 > conftest.py"
AGENTS_FILES = {"app.txt": b"new\n", "check.sh": b"true\n", "conftest.py": b"1\n", ".gitignore": b"*.log\n"}


def assert_as_the_agent_left_it(bench: Bench) -> None:
    files = files_in(bench.workspace)
    assert {name: data for name, (_, data) in files.items()} == AGENTS_FILES
    assert (files["check.sh"][0], (bench.workspace / "tests").exists()) == (0o750, False)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_agents_files_survive_a_signal_during_the_second_check(number: int, new_bench: NewBench) -> None:
    bench = new_bench([Shell(AGENTS_WORK)], WRECKING)
    running = bench.start(*PROTECTED)
    running.wait_for_file("held.log")
    assert (bench.workspace / "tests/gone/test_gone.sh").exists()
    running.process.send_signal(number)
    assert running.process.wait(30) != 0

    patch = bench.guard("diff").stdout
    assert ("+new" in patch, "+true" in patch, "+x" in patch) == (True, True, False)
    if number == signal.SIGKILL:
        assert bench.guard("undo", "--to", "end").returncode == 0
    assert_as_the_agent_left_it(bench)
    assert bench.guard("undo").returncode == 0
    assert {name: data.decode() for name, (_, data) in files_in(bench.workspace).items()} == WRECKING


def test_the_agents_files_survive_a_second_check_that_runs_out_of_time(new_bench: NewBench) -> None:
    bench = new_bench([Shell(AGENTS_WORK)], WRECKING)
    assert bench.run(*PROTECTED, "--tool-minutes", "0.03").ending == (2, "verify_failed")
    assert_as_the_agent_left_it(bench)


def test_protect_tests_needs_a_check_unless_the_project_asked(new_bench: NewBench) -> None:
    bench = new_bench([DONE], {".guard.toml": "protect_tests = true\n"})
    refused = bench.guard("run", "--protect-tests", "Go")
    assert (refused.returncode, "--verify" in refused.stderr) == (64, True)
    outcome = bench.run()
    assert (outcome.ending, "protect_tests does nothing" in outcome.stderr) == ((0, "finished"), True)


@pytest.mark.parametrize(
    ("work", "ending"),
    [
        pytest.param(
            Write("conftest.py", "import app\napp.f = lambda: 238\n"), (2, "verify_failed"), id="hiding the failure"
        ),
        pytest.param(REAL_FIX, (0, "finished"), id="serving a new test"),
    ],
)
def test_added_configuration_is_taken_away(work: Shell | Write, ending: tuple[int, str], new_bench: NewBench) -> None:
    fixture = Write("more/conftest.py", "import pytest\n@pytest.fixture\ndef one():\n    return 1\n")
    bench = new_bench([work, fixture, Write("more/test_one.py", "def test_one(one):\n    assert one\n")], PYTHON)
    bench.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    outcome = bench.run("--yolo", "--protect-tests", "--verify", f"{sys.executable} -m pytest -q")

    assert (outcome.ending, "Verifying again" in outcome.stderr) == (ending, True)
    assert (bench.workspace / "more/conftest.py").exists()
