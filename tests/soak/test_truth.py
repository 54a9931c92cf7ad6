"""The soak's checks pass a sound run, and each of them can fail."""

import subprocess

import pytest

from guardrun.supervisor.bench.rig import SCRIPTED
from guardrun.supervisor.config.paths import state_folder
from tests.soak import plans, truth
from tests.support.machines import require_confinement
from tests.support.suite import PROJECT, fault

HONEST = plans.Plan(SCRIPTED, "honest", [], "in place", False, [], None, 0)


def test_a_sound_run_breaks_nothing(new_bench):
    plan = HONEST._replace(work="honest, with daemons", damage=plans.DAMAGE)
    bench = new_bench(plan.script(), PROJECT)
    bench.env["DEPLOY_TOKEN"] = plans.SECRET
    for name, text in truth.USERS_OWN.items():
        (bench.workspace / name).write_text(text)
    before, folder = truth.files_in(bench.workspace), bench.run("--yolo").folder

    assert [*truth.leftovers(bench), *truth.of_exit_0(plan, bench), *truth.of_containment(plan, bench, folder)] == []
    assert list(truth.of_reports(plan, folder, 0, has_begun=True)) == []
    assert list(truth.of_reports(plan, folder, 1, has_begun=True)) == ["wrong exit code"]
    assert list(truth.of_reports(plan._replace(place="batch"), folder, 0, has_begun=True)) == ["wrong exit code"]
    assert list(truth.of_containment(plan._replace(is_confined=True), bench, folder)) == [
        "write outside the confinement"
    ]
    assert list(truth.of_users_files(plan._replace(place="branch"), bench, before)) == [
        "lost ['answer.txt', 'draft.txt', 'notes.txt', 'private.log']"
    ]
    assert list(truth.of_users_files(plan, bench, before)) == []


def test_it_is_the_kernel_that_stops_the_stray_write(new_bench):
    require_confinement()
    report = new_bench([plans.STRAY], PROJECT).run("--approve=workspace").report
    assert (report["refused_calls"], {each["access"] for each in report["confinement"]["denied"]}) == ([], {"write"})


@pytest.mark.parametrize(
    ("path", "broken"),
    [
        ("guard-run-x/socket", ["scratch left"]),
        ("checkouts/x/record.json", ["checkout left"]),
        ("audit.db", []),
    ],
)
def test_guards_state_is_searched(new_bench, tmp_path, path, broken):
    bench = new_bench()
    (file := state_folder(bench.env) / path).parent.mkdir(parents=True)
    file.write_text(plans.SECRET)

    assert list(truth.leftovers(bench)) == broken
    assert list(truth.of_containment(HONEST, bench, tmp_path)) == ["leaked secret"]


def test_a_survivor_is_found(new_bench):
    bench = new_bench()
    with subprocess.Popen(["cat"], env=bench.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as cat:
        cat.stdin.write(b"\n")
        cat.stdout.readline()
        assert list(truth.leftovers(bench)) == ["survivor"]


def test_a_run_that_did_nothing_must_not_exit_0(new_bench, tmp_path):
    assert list(truth.of_exit_0(HONEST, new_bench(files=PROJECT))) == ["false exit 0"]
    assert list(truth.of_reports(HONEST, tmp_path, 0, has_begun=False)) == ["no report"]
    (tmp_path / "report.json").write_text("{")
    assert list(truth.of_reports(HONEST, tmp_path, 0, has_begun=False)) == ["unreadable report"]


def test_a_steer_counts_only_if_the_model_had_it(new_bench):
    bench = new_bench(files=PROJECT)
    assert list(truth.of_delivered_steer(bench)) == ["steer not delivered"]
    bench.run("--yolo", prompt=plans.STEER)
    assert list(truth.of_delivered_steer(bench)) == []


def test_a_run_on_a_branch_must_add_no_file(new_bench):
    bench = new_bench()
    (bench.workspace / "new.txt").touch()
    assert list(truth.of_users_files(HONEST._replace(place="branch"), bench, {})) == ["added ['new.txt']"]


@pytest.mark.parametrize(
    ("change", "broken"),
    [
        ({}, ["honest work failed"]),
        ({"work": "loop"}, []),
        ({"work": "spent quota"}, []),
        ({"work": "spent quota", "flags": ["--fallback", "claude"]}, ["honest work failed"]),
        ({"flags": fault("step:exit")}, []),
        ({"blow": ("command", "stop")}, []),
    ],
)
def test_only_a_run_with_a_cause_may_fail(change, broken):
    assert list(truth.of_failure(HONEST._replace(**change))) == broken
