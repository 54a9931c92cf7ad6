"""A run always ends, with a report, and nothing that it started outlives it."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from guardrun.drivers.scripting.script import Shell, Step
from tests.support.bench import NewBench, wait_until
from tests.support.suite import fault, in_user_namespace, new_work, on_every_agent, on_one_real_agent

# A plain background job, one in its own session, a double fork, and one that ignores TERM.
DAEMONS = """\
exec > /dev/null 2>&1
sleep 600 &
setsid sleep 600 &
(setsid sleep 600 &)
(trap '' TERM; setsid sleep 600 &)
"""
FILES = {"daemons.sh": DAEMONS}
BUSY = [Shell("sh daemons.sh; touch started; sleep 600"), Step(say="Too late.", stall=600)]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets guard adopt orphans")


@pytest.fixture(scope="module")
def as_ordinary_user() -> list[str]:
    """Root becomes a user with no capabilities who can still read this checkout, through a user namespace."""
    return [] if os.geteuid() else in_user_namespace("--map-user=1000", "--map-group=1000")


@linux_only
@on_one_real_agent
def test_nothing_outlives_an_ordinary_users_success(as_ordinary_user: list[str], new_bench: NewBench) -> None:
    bench = new_bench([Shell("sh daemons.sh; id -u > started")], FILES)
    assert bench.run("--yolo", via=as_ordinary_user).ending == (0, "finished")
    assert int(*bench.lines("started")) != 0


@linux_only
@on_every_agent
def test_term_mid_tool_gives_a_report_and_a_clean_workspace(new_bench: NewBench) -> None:
    bench = new_bench(BUSY, FILES)
    running = bench.start("--yolo")
    running.wait_for_file("started")
    running.process.terminate()
    outcome = running.finish()

    assert outcome.ending == (143, "interrupted")
    assert (outcome.folder / "checkpoint.md").exists()
    assert {path.name for path in bench.workspace.iterdir()} == {".git", "daemons.sh", "started"}
    bench.assert_no_trace()


@linux_only
@on_one_real_agent
def test_nothing_outlives_a_killed_guard(new_bench: NewBench) -> None:
    bench = new_bench(BUSY, FILES)
    running = bench.start("--yolo")
    running.wait_for_file("started")
    running.process.kill()
    outcome = running.finish()

    wait_until(lambda: not bench.survivors(), "the keeper had reaped everything")
    bench.assert_no_trace()
    assert outcome.report["status"] == "running"
    assert "died" in bench.guard("replay", outcome.folder).stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP], ids=lambda number: number.name)
def test_a_signal_to_the_whole_group_ends_even_a_deaf_agent(number: signal.Signals, new_bench: NewBench) -> None:
    """A terminal signals the process group, not guard alone."""
    bench = new_bench([Shell("touch started")])
    running = bench.start("--yolo", *fault("step:hang"), start_new_session=True)
    running.wait_for_file("started")
    os.killpg(running.process.pid, number)

    assert running.finish().ending == (128 + number, "interrupted")
    bench.assert_no_trace()


@linux_only
def test_a_signal_during_the_imports_still_gives_a_report(new_bench: NewBench, tmp_path: Path) -> None:
    strike = "event == 'import' and args[0] == 'guardrun.drivers.events' and signal.raise_signal(signal.SIGTERM)"
    (tmp_path / "sitecustomize.py").write_text(f"import signal, sys\nsys.addaudithook(lambda event, args: {strike})")
    bench = new_bench()
    bench.env["PYTHONPATH"] = str(tmp_path)
    outcome = bench.run()
    assert (outcome.ending, outcome.requests) == ((143, "interrupted"), [])


def test_a_signal_ends_the_wait_for_a_prompt_with_a_report(new_bench: NewBench, tmp_path: Path) -> None:
    os.mkfifo(pipe := tmp_path / "prompt")
    running = new_bench().start("--prompt-file", str(pipe), prompt=None)
    with pipe.open("w"):  # Opens once guard is reading.
        running.process.send_signal(signal.SIGINT)
        assert running.finish().ending == (130, "interrupted")


@linux_only
def test_what_was_reaped_is_listed_and_bystanders_are_left_alone(new_bench: NewBench) -> None:
    with subprocess.Popen(["sleep", "600"]) as bystander:
        try:
            outcome = new_bench([Shell("sh daemons.sh")], FILES).run("--yolo")
            assert bystander.poll() is None
        finally:
            bystander.kill()
    assert json.dumps(outcome.report["reaped"]).count("sleep") >= 4


def test_an_agent_that_dies_before_its_handshake_gives_its_last_words(new_bench: NewBench) -> None:
    outcome = new_bench().run(*fault("start:die:libfoo.so is missing"))

    assert outcome.ending == (1, "agent_error")
    assert "libfoo.so is missing" in outcome.report["detail"]
    assert "libfoo.so is missing" in outcome.stderr


def test_exit_0_with_no_result_is_not_green(new_bench: NewBench) -> None:
    assert new_bench(new_work(3)).run("--yolo", *fault("step:exit")).ending == (1, "agent_error")


def test_an_agent_killed_from_outside_still_yields_a_report(new_bench: NewBench) -> None:
    assert new_bench([Shell("kill -KILL $PPID")]).run("--yolo").ending == (1, "agent_error")


def test_an_agent_that_never_reads_its_prompt_meets_the_deadline(new_bench: NewBench) -> None:
    bench = new_bench()
    (bench.rig.root / "prompt").write_text("more than a pipe holds " * 40_000)
    flags = ["--prompt-file", str(bench.rig.root / "prompt"), "--max-minutes", "0.05", *fault("start:hang")]
    assert bench.run(*flags, prompt=None).ending == (2, "timeout")


@pytest.mark.parametrize("action", ["hang", "stop-reading"])
def test_an_agent_that_goes_quiet_after_a_tool_result_is_stalled(action: str, new_bench: NewBench) -> None:
    outcome = new_bench(new_work(9)).run("--yolo", "--stall-minutes", "0.03", *fault(f"step:{action}"))
    assert outcome.ending == (2, "stalled")


def test_an_agent_that_will_not_exit_keeps_its_success(new_bench: NewBench) -> None:
    outcome = new_bench([Step(say="Here it is.")]).run(*fault("result:hang"))
    assert (outcome.ending, outcome.stdout.strip()) == ((0, "finished"), "Here it is.")


@linux_only
@pytest.mark.parametrize(
    ("faults", "ending"),
    [(["result:leave-daemon"], (0, "finished")), (["step:leave-daemon", "step:die:gone"], (1, "agent_error"))],
)
def test_another_process_holding_the_agents_stdout_delays_nothing(
    faults: list[str], ending: tuple[int, str], new_bench: NewBench
) -> None:
    assert new_bench(new_work(1)).run("--yolo", *fault(*faults)).ending == ending


def test_guards_own_stdin_may_stay_open(new_bench: NewBench) -> None:
    reader, writer = os.pipe()
    with open(reader) as stdin, open(writer, "w"):
        assert new_bench([Shell("cat")]).run("--yolo", stdin=stdin).ending == (0, "finished")


def test_caps_hold_when_nobody_is_left_to_read_guards_output(new_bench: NewBench) -> None:
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as broken:
        outcome = new_bench(new_work(9)).run("--yolo", "--json", "--max-steps", "3", stdout=broken, stderr=broken)
    assert outcome.ending == (2, "max_steps")


def test_the_deadline_holds_when_guards_output_pipe_is_full(new_bench: NewBench) -> None:
    reader, writer = os.pipe()
    with open(reader), open(writer, "w") as full:
        os.set_blocking(writer, False)
        os.write(writer, b"x" * 2**20)  # takes what fits
        os.set_blocking(writer, True)
        outcome = new_bench(BUSY[1:]).run("--max-minutes", "0.05", stderr=full)
    assert outcome.ending == (2, "timeout")


@pytest.mark.parametrize("hog", ["agent", "grandchild"])
def test_the_memory_cap_covers_the_whole_tree(hog: str, new_bench: NewBench) -> None:
    grow = Shell(f"""{sys.executable} -c 'import time; ballast = b"x" * 400 * 2**20; time.sleep(600)'""")
    flags = fault("step:grow:400") if hog == "agent" else []
    outcome = new_bench([*new_work(1), grow]).run("--yolo", "--max-memory", "200", *flags)

    assert outcome.ending == (2, "max_memory")
    assert outcome.report["peak_memory_mb"] >= 200
