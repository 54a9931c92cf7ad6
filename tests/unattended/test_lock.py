"""`--lock`, and many runs in one state folder."""

from __future__ import annotations

import json

from guardrun.drivers.scripting.script import Shell
from tests.support.bench import NewBench
from tests.support.schema import valid_report

HOLD = Shell("touch holding; while [ ! -e release ]; do sleep 0.1; done")


def test_an_overlapping_run_exits_75_and_leaves_the_holder_alone(new_bench: NewBench) -> None:
    bench = new_bench([HOLD])
    holder = bench.start("--yolo", "--lock", "nightly")
    holder.wait_for_file("holding")

    overlapping = bench.start("--lock", "nightly", "--quiet").finish()
    assert (overlapping.ending, overlapping.requests) == ((75, "locked"), [])
    assert "--lock nightly" in overlapping.stderr
    same_folder = bench.guard("run", "Again.", "--lock", "nightly", "--out", holder.folder, "--json")
    assert (same_folder.returncode, valid_report(same_folder.stdout)["end_reason"]) == (75, "locked")
    assert valid_report((holder.folder / "report.json").read_bytes())["status"] == "running"
    assert bench.start("--lock", "weekly").finish().ending == (0, "finished")

    (bench.workspace / "release").touch()
    assert holder.finish().ending == (0, "finished")
    assert bench.run("--lock", "nightly").ending == (0, "finished")


def test_a_killed_run_holds_no_lock(new_bench: NewBench) -> None:
    bench = new_bench([HOLD])
    holder = bench.start("--yolo", "--lock", "nightly")
    holder.wait_for_file("holding")
    holder.process.kill()
    holder.process.wait()
    assert bench.start("--lock", "nightly").finish().ending == (0, "finished")


def test_a_lock_name_is_no_path(new_bench: NewBench) -> None:
    refused = new_bench().guard("run", "Go.", "--lock", "../nightly")
    assert refused.returncode == 64 and "--lock takes a name" in refused.stderr


def test_runs_share_a_state_folder(new_bench: NewBench) -> None:
    bench = new_bench()
    outcomes = [run.finish() for run in [bench.start("--quiet") for _ in range(4)]]
    assert [(outcome.ending, outcome.stdout, outcome.stderr) for outcome in outcomes] == [((0, "finished"), "", "")] * 4
    listed = json.loads(bench.guard("runs", "--json").stdout)
    assert sorted(run["run_id"] for run in listed) == sorted(outcome.report["run_id"] for outcome in outcomes)
