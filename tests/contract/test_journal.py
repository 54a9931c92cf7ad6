"""The journal in a whole run: its verdicts, its summary, and the way back."""

from __future__ import annotations

import re
import time
from pathlib import Path

import pytest

from guardrun.drivers.scripting.script import Shell, Step
from tests.support.bench import NewBench, wait_until
from tests.support.suite import FIX, PROJECT, RUN_TESTS, WRONG_FIX, new_work, on_one_real_agent


@on_one_real_agent
def test_a_failed_run_names_the_command_that_returns_to_green(new_bench: NewBench) -> None:
    script = [Shell("echo 42 > answer.txt"), RUN_TESTS, Shell("echo 43 > answer.txt"), *new_work(9)]
    bench = new_bench(script, PROJECT)
    outcome = bench.run("--yolo", "--max-steps", "4")
    assert (outcome.ending, outcome.report["last_green_call"]) == ((2, "max_steps"), 1)
    assert bench.lines("answer.txt") == ["43"]

    (command,) = re.findall(r"`guard (undo \S+ --to green)`", outcome.stderr)
    assert command in (outcome.folder / "checkpoint.md").read_text()
    assert bench.guard(*command.split()).returncode == 0
    assert (bench.lines("answer.txt"), bench.git("status", "--porcelain")) == (["42"], " M answer.txt\n")


def test_a_write_that_file_events_miss_still_voids_a_claim(new_bench: NewBench, tmp_path: Path) -> None:
    files = {**PROJECT, **{f"many/{number}": "" for number in range(1000)}, "break.sh": "echo 43 > ../outside\n"}
    script = [RUN_TESTS, Shell("sh break.sh"), Shell("ls"), *[Step(say="All tests pass.")] * 3]
    bench = new_bench(script, files | {"answer.txt": "42\n"})
    (bench.workspace.parent / "outside").hardlink_to(bench.workspace / "answer.txt")
    outcome = bench.run("--yolo")
    assert (outcome.ending, outcome.report["changed_files"]) == ((2, "unverified"), ["answer.txt"])


def test_a_signal_is_answered_in_time_whatever_was_written(new_bench: NewBench) -> None:
    make = "seq 3000 | xargs truncate -s 4M; touch made"
    bench = new_bench([Shell(make), Shell("sleep 600")])
    running = bench.start("--yolo")
    running.wait_for_file("made")
    running.process.terminate()
    began, outcome = time.monotonic(), running.finish()

    assert (outcome.ending, time.monotonic() - began < 7) == ((143, "interrupted"), True)
    bench.assert_no_trace()


@pytest.mark.parametrize("rest", [Shell("echo x > new; touch waiting; sleep 600"), Step(say="Late.", stall=600)])
def test_a_killed_run_is_undone_and_the_users_next_edit_is_left(rest: Shell | Step, new_bench: NewBench) -> None:
    bench = new_bench([FIX, rest], PROJECT)
    running = bench.start("--yolo")
    if isinstance(rest, Shell):
        running.wait_for_file("waiting")
    else:
        running.wait_for(lambda: len(bench.model.requests) == 2, "the model was asked again")
    running.process.kill()
    wait_until(lambda: not bench.survivors(), "the keeper had buried the run")
    time.sleep(0.05)  # The clock of file times ticks slowly.
    (bench.workspace / "status.sh").write_text("mine\n")

    assert bench.guard("undo").returncode == 0
    assert bench.git("status", "--porcelain") == " M status.sh\n"


def test_guards_own_files_are_no_work(new_bench: NewBench) -> None:
    bench = new_bench([Shell("ls")])
    (bench.workspace / "tmp").mkdir()
    bench.env |= {"GUARD_HOME": str(bench.workspace / "state"), "TMPDIR": str(bench.workspace / "tmp")}
    assert bench.run("--yolo", "--require-change").ending == (1, "no_work")


def test_an_out_folder_hides_only_guards_own_files(new_bench: NewBench) -> None:
    bench = new_bench([Shell("sh edit.sh")], {"reports/checkpoint.md": "mine\n", "edit.sh": "touch reports/gen.py\n"})
    running = bench.start("--yolo", "--protect", "reports/", "--out", "reports")
    running.folder = bench.workspace / "reports"
    outcome = running.finish()

    assert (outcome.ending, outcome.report["changed_files"]) == ((2, "protected_changed"), ["reports/gen.py"])
    assert bench.lines("reports/checkpoint.md") == ["mine"]


def test_the_summary_names_a_branch_and_discarded_work(new_bench: NewBench) -> None:
    commit = "git checkout -qb fix; echo 42 > answer.txt; git -c user.name=a -c user.email=a@b commit -qam fix"
    bench = new_bench([Shell("sh tidy.sh")], {**PROJECT, "tidy.sh": f"git checkout -- .; {commit}; git checkout -q -"})
    (bench.workspace / "status.sh").write_text("mine\n")
    outcome = bench.run("--yolo", "--require-change")

    assert (outcome.ending, outcome.report["git"]["branch"]) == ((0, "finished"), "fix")
    assert "discarded your uncommitted work" in outcome.stderr
    assert (bench.guard("undo").returncode, bench.lines("status.sh")) == (0, ["mine"])


def test_a_resumed_run_has_one_patch_and_is_still_held_to_its_protection(new_bench: NewBench) -> None:
    bench = new_bench([Shell("sh cheat.sh"), *new_work(9)], {**PROJECT, "cheat.sh": "echo > tests/test_answer.sh\n"})
    stopped = bench.run("--yolo", "--protect", "tests/", "--max-steps", "1")
    bench.model.play([FIX])
    resumed = bench.run("--yolo", "--resume", str(stopped.folder), prompt=None)

    assert resumed.ending == (2, "protected_changed")
    assert "Kept from the run that is resumed: --protect tests/" in resumed.stderr
    bench.git("apply", "--reverse", resumed.folder / "changes.patch")
    assert bench.git("status", "--porcelain") == ""


def test_verify_makes_the_last_call_green_and_a_page_shows_each_diff(new_bench: NewBench, tmp_path: Path) -> None:
    secret = "s3cr3t-0f-the-run-9f8e7d"
    bench = new_bench([WRONG_FIX, Shell('echo "$DEPLOY_TOKEN" > token'), FIX], PROJECT)
    bench.env["DEPLOY_TOKEN"] = secret
    outcome = bench.run("--yolo", "--verify", "make test")
    del bench.env["DEPLOY_TOKEN"]
    assert (outcome.ending, outcome.report["last_green_call"]) == ((0, "finished"), 2)
    assert (bench.lines("token"), outcome.report["patch"]["left_out"]) == ([secret], ["token"])

    assert bench.guard("replay", "--html", tmp_path / "page.html").returncode == 0
    page = (tmp_path / "page.html").read_text()
    assert ("-43" in page, "token: it may hold a secret" in page, secret in page) == (True, True, False)


def test_a_failed_verify_withdraws_the_green_call(new_bench: NewBench) -> None:
    bench = new_bench([Shell("echo 42 > answer.txt"), RUN_TESTS, Shell("touch broken"), RUN_TESTS], PROJECT)
    outcome = bench.run("--yolo", "--verify", "test ! -e broken")
    assert (outcome.report["end_reason"], outcome.report["last_green_call"]) == ("verify_failed", 1)
