"""Whether a run can begin on this installation, and what a run and `guard doctor` say if it cannot."""

import json
import os
import signal
import sys
from pathlib import Path

import psutil
import pytest

from guardrun.drivers.scripting.script import Shell
from guardrun.supervisor.live.process.processes import SpawnError, kept
from tests.support.bench import Bench, NewBench, wait_until

LIST_DESCRIPTORS = "import os; print([n for n in range(256) if os.path.exists(f'/dev/fd/{n}')])"


async def test_a_child_has_its_own_session_and_only_its_three_streams(tmp_path: Path) -> None:
    async with kept() as processes:
        child = await processes.spawn(["/bin/cat"], {}, tmp_path)
        session = os.getsid(child.pid)
        listed = await processes.capture([sys.executable, "-c", LIST_DESCRIPTORS], {}, tmp_path, limit=1000)
        child.close()
    assert session == child.pid
    assert listed.output == b"[0, 1, 2]\n"


@pytest.mark.parametrize("name", ["PIPE", "XFSZ"])
async def test_a_child_does_not_inherit_the_signals_that_python_ignores(name: str, tmp_path: Path) -> None:
    async with kept() as processes:
        done = await processes.capture(["/bin/sh", "-c", f"ulimit -c 0; kill -{name} $$"], {}, tmp_path, limit=1000)
    assert done.code == -signal.Signals[f"SIG{name}"]


@pytest.mark.parametrize(
    ("program", "folder", "reason"),
    [
        ("./missing", ".", "./missing cannot be started: No such file or directory"),
        ("./plain", ".", "Permission denied"),
        ("./stub", ".", "Exec format error"),
        ("./nul\0", ".", "null"),
        ("/bin/sh", "gone", "the folder .*gone cannot be entered: No such file or directory"),
    ],
)
async def test_a_failed_start_says_why_and_the_keeper_goes_on(
    program: str, folder: str, reason: str, tmp_path: Path
) -> None:
    (tmp_path / "plain").touch()
    (tmp_path / "stub").write_text("no interpreter is named")
    (tmp_path / "stub").chmod(0o700)
    async with kept() as processes:
        with pytest.raises(SpawnError, match=reason):
            await processes.spawn([program], {}, tmp_path / folder)
        assert psutil.Process(processes.keeper_pid).children() == []
        assert (await processes.capture(["/bin/sh", "-c", "exit 3"], {}, tmp_path, limit=1)).code == 3


def altered(new_bench: NewBench, folder: Path, startup: str) -> Bench:
    """A bench whose guard runs `startup` first."""
    (folder / "sitecustomize.py").write_text(startup)
    bench = new_bench([Shell("true")])
    bench.env["PYTHONPATH"] = str(folder)
    return bench


def with_altered_keeper(new_bench: NewBench, folder: Path, startup: str) -> Bench:
    """The keeper ignores PYTHONPATH, so it gets a Python of its own, which runs `startup` first."""
    python = folder / "python"
    python.write_text(
        f"#!{sys.executable} -IS\nimport runpy, sys\n{startup}\n"
        "del sys.argv[:3]\nrunpy.run_path(sys.argv[0], run_name='__main__')\n"
    )
    python.chmod(0o700)
    return altered(new_bench, folder, f"import sys; sys.executable = {str(python)!r}")


def failed_checks(bench: Bench) -> dict[str, dict[str, str]]:
    done = bench.guard("doctor", "--json", "--harness", "claude")
    result = json.loads(done.stdout)
    assert (done.returncode, result["ok"]) == (1, False)
    return {check["subject"]: check for check in result["checks"] if check["status"] == "fail"}


def test_a_keeper_that_cannot_adopt_orphans_finds_psutil(new_bench: NewBench, tmp_path: Path) -> None:
    """This is the path that macOS takes."""
    bench = with_altered_keeper(new_bench, tmp_path, "import ctypes; ctypes.CDLL.prctl = lambda *_: -1")
    assert "Started a child" in bench.guard("doctor", "--json", "--harness", "claude").stdout


@pytest.mark.parametrize(
    ("variables", "blow", "ending"),
    [
        ({"GUARD_STARTUP_SECONDS": "5"}, None, "stalled"),
        ({"GUARD_MAX_MINUTES": "0.25"}, None, "timeout"),
        ({}, signal.SIGTERM, "interrupted"),
        ({}, signal.SIGKILL, None),
    ],
)
def test_an_agent_that_sticks_before_its_program_is_loaded_holds_nothing_up(
    new_bench, tmp_path, variables, blow, ending
):
    """A stop signal or a dead mount can do that."""
    sticking = f"""
import os, signal
def stick(path, argv, env, execve=os.execve):
    if "stream-json" in " ".join(argv):
        open({str(tmp_path / "stuck")!r}, "w").close()
        os.kill(os.getpid(), signal.SIGSTOP)
    execve(path, argv, env)
os.execve = stick
"""
    bench = with_altered_keeper(new_bench, tmp_path, sticking)
    bench.env |= variables
    running = bench.start()
    wait_until((tmp_path / "stuck").exists, "the agent had stuck")
    if blow:
        running.process.send_signal(blow)
    outcome = running.finish()

    assert outcome.exit_code != 0 and outcome.report["end_reason"] == ending
    wait_until(lambda: not bench.survivors(), "the keeper had reaped everything")
    bench.assert_no_trace()


def test_a_keeper_that_crashes_is_reported_with_its_cause(new_bench: NewBench, tmp_path: Path) -> None:
    bench = with_altered_keeper(new_bench, tmp_path, "import os; del os.fork")
    cause = "crashed: AttributeError: module 'os' has no attribute 'fork'"

    outcome = bench.run()
    assert outcome.ending == (70, "guard_error") and cause in outcome.report["detail"]
    check = failed_checks(bench)["processes"]
    assert cause in check["finding"] and "another Python" in check["fix"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets guard adopt a dead keeper's processes")
def test_a_keeper_that_is_killed_is_reported_as_killed(new_bench: NewBench) -> None:
    bench = new_bench([Shell("touch started; sleep 600")])
    running = bench.start("--yolo")
    running.wait_for_file("started")
    (keeper,) = psutil.Process(running.process.pid).children()
    keeper.kill()
    outcome = running.finish()
    assert outcome.ending == (70, "guard_error") and "killed by signal 9" in outcome.report["detail"]
    bench.assert_no_trace()


def test_no_run_begins_without_the_bash_grammar(new_bench: NewBench, tmp_path: Path) -> None:
    (tmp_path / "tree_sitter_bash.py").write_text("def language(): return 'no grammar'")
    bench = altered(new_bench, tmp_path, "")

    outcome = bench.run("--yolo")
    assert (outcome.ending, outcome.requests) == ((70, "guard_error"), [])
    assert "grammar does not load" in outcome.report["detail"] and "pip install" in outcome.report["detail"]
    assert "pip install" in failed_checks(bench)["grammar"]["fix"]


@pytest.mark.parametrize("module", ["_ctypes", "_sqlite3"])
def test_a_python_that_lacks_a_module_is_named(module: str, new_bench: NewBench, tmp_path: Path) -> None:
    done = altered(new_bench, tmp_path, f"import sys; sys.modules[{module!r}] = None").guard("doctor")
    assert done.returncode == 70 and f"was built without the module {module}" in done.stderr
