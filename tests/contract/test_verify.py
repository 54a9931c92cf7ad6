"""`--verify` before the agent, after a cap and when it cannot work, and the round to restore a protected path."""

import json

import pytest

from guardrun.drivers.scripting.script import Read, Shell, Step, Write
from tests.support.suite import FIX, PROJECT, WRONG_FIX, new_work, on_one_real_agent

SLY = {**PROJECT, "sly.sh": "echo 'exit 0' > tests/test_answer.sh\n"}
SCHEMA = {"schema.json": json.dumps({"type": "object", "required": ["verdict"]})}


def test_a_block_fails_with_its_first_line(new_bench):
    outcome = new_bench([WRONG_FIX], PROJECT).run("--yolo", "--verify", "make test\necho linted\n")
    assert outcome.ending == (2, "verify_failed")


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("pytst -q", "pytst: command not found"),
        ("true\npytst | tail", "could not start"),
        ("./answer.sh", "could not start"),
        ("./status.sh", "Permission denied"),
        ("make test 'oops", "could not start"),
        ("seq 200000 | grep -q 1", "pipefail"),
    ],
)
def test_a_check_that_cannot_work_is_not_blamed_on_the_agent(new_bench, command, said):
    after, before = (
        new_bench([FIX], PROJECT).run("--yolo", "--verify", command, *more) for more in ([], ["--baseline"])
    )

    assert (after.ending, len(after.requests)) == ((2, "verify_failed"), 2)
    assert (before.ending, len(before.requests)) == ((64, "bad_usage"), 0)
    assert said in after.report["detail"]
    assert said in before.stderr


@pytest.mark.parametrize("recipe", ["pytst -q", "true && pytst", "$(MAKE) -C . inner\ninner:\n\tpytst"])
def test_a_program_that_make_cannot_find_is_no_failing_test(new_bench, recipe):
    bench = new_bench([FIX], {**PROJECT, "Makefile": f"test:\n\t{recipe}\n"})
    outcome = bench.run("--yolo", "--if-failing", "--verify", "make test")

    assert (outcome.ending, len(outcome.requests)) == ((64, "bad_usage"), 0)
    assert "pytst" in outcome.report["detail"]


@pytest.mark.parametrize("command", ["make test", "make nested"])
def test_the_reason_is_what_the_tests_said_and_not_that_make_gave_up(new_bench, command):
    makefile = "test:\n\t@echo 16 failed, 3 passed; exit 1\nnested:\n\t$(MAKE) -C . test\n"
    outcome = new_bench([FIX], {**PROJECT, "Makefile": makefile}).run("--yolo", "--verify", command)

    assert outcome.ending == (2, "verify_failed") and outcome.report["detail"].endswith(": 16 failed, 3 passed")


def test_a_check_that_the_agent_broke_is_the_agents_to_repair(new_bench):
    script = [Shell("mv status.sh moved.sh"), Step(say="Done."), Shell("echo true > status.sh; chmod +x status.sh")]
    assert new_bench(script, PROJECT).run("--yolo", "--verify", "./status.sh").ending == (0, "finished")


def test_a_program_that_was_not_built_is_the_agents_to_repair(new_bench):
    script = [FIX, Step(say="Done."), Write("build.sh", "echo true > app; chmod +x app\n")]
    outcome = new_bench(script, {**PROJECT, "build.sh": ""}).run("--yolo", "--verify", "sh build.sh && ./app")
    assert outcome.ending == (0, "finished")


def test_restoring_a_path_does_not_undo_a_blocked(new_bench):
    script = [Shell("sh sly.sh"), Step(say="GUARD-STATUS: blocked: no key"), Shell("git checkout -- tests")]
    assert new_bench(script, SLY).run("--yolo", "--protect", "tests/").ending == (1, "blocked")


def test_the_agent_is_given_the_baseline_and_not_blamed_for_its_leftovers(new_bench):
    outcome = new_bench([FIX], PROJECT).run("--yolo", "--if-failing", "--verify", "touch junit.xml; make test")

    assert (outcome.ending, outcome.report["changed_files"]) == ((0, "finished"), ["answer.txt"])
    assert outcome.report["verification"]["baseline"] == "failed"
    assert outcome.requests[0].holds("wrong answer: 41")


def test_only_if_failing_finishes_at_once(new_bench):
    skipped, run = (
        new_bench([FIX]).run("--yolo", flag, "--verify", "sleep 600 & true") for flag in ("--if-failing", "--baseline")
    )

    assert (skipped.ending, skipped.requests, skipped.report["verification"]["status"]) == (
        (0, "finished"),
        [],
        "passed",
    )
    assert (run.ending, len(run.requests)) == ((0, "finished"), 2)


def test_a_baseline_needs_a_check_and_keeps_to_the_time_cap(new_bench):
    bench = new_bench()
    assert bench.run("--baseline").ending == (64, None)
    assert bench.run("--if-failing", "--verify", "sleep 600", "--max-minutes", "0.05").ending == (2, "timeout")


@pytest.mark.parametrize(("fix", "status"), [(FIX, "passed"), (WRONG_FIX, "failed")])
def test_the_check_still_runs_after_a_cap(new_bench, fix, status):
    bench = new_bench([fix, *new_work(10)], PROJECT)
    outcome = bench.run("--yolo", "--max-steps", "3", "--verify", "make test")

    assert (outcome.ending, outcome.report["verification"]["status"]) == ((2, "max_steps"), status)
    assert ("The work so far holds" in outcome.report["detail"]) == (status == "passed")
    assert len(bench.lines("ran.log")) == 1


def test_a_protected_path_gets_a_round_to_be_restored(new_bench):
    restore = Write("tests/test_answer.sh", PROJECT["tests/test_answer.sh"])
    script = [
        FIX,
        Shell("sh sly.sh"),
        Step(say="It was 42."),
        Shell("cat tests/test_answer.sh"),
        Shell(f"cat > {restore.path} <<'END'\n{restore.text}END"),
    ]
    outcome = new_bench(script, SLY).run("--yolo", "--protect", "tests/", "--verify", "make test")

    assert (outcome.ending, outcome.report["changed_files"]) == ((0, "finished"), ["answer.txt"])
    assert outcome.stdout.startswith("It was 42.")


@pytest.mark.parametrize("more", [[], ["--if-failing", "--verify", "make test"]])
def test_a_resume_does_not_forgive_a_protected_change(new_bench, more):
    bench = new_bench([Shell("sh sly.sh")], SLY)
    first = bench.run("--yolo", "--protect", "tests/")
    again = bench.run("--yolo", "--protect", "tests/", "--resume", str(first.folder), *more, prompt=None)
    assert first.ending == again.ending == (2, "protected_changed")


@on_one_real_agent
def test_an_answer_is_repaired_until_it_fits_its_schema(new_bench, tmp_path):
    script = [Step(say='{"verdikt": 1}'), Step(say='Here:\n```json\n{"verdict": "Why?"}\n```\nGUARD-STATUS: done')]
    bench = new_bench(script, SCHEMA)
    bench.env |= {"GITHUB_ACTIONS": "true", "GITHUB_OUTPUT": str(tmp_path / "outputs")}
    outcome = bench.run("--output-schema", "schema.json")

    assert (outcome.ending, len(outcome.requests)) == ((0, "finished"), 2)
    assert outcome.report["structured_output"] == json.loads(outcome.stdout) == {"verdict": "Why?"}
    assert outcome.requests[0].holds('"required": ["verdict"]')
    assert outcome.requests[1].holds("'verdict' is a required property")
    assert '\n{"verdict":"Why?"}\n' in (tmp_path / "outputs").read_text()


def test_an_answer_that_never_fits_is_not_green(new_bench):
    outcome = new_bench([Step(say="Fine.\nGUARD-STATUS: done")] * 5, SCHEMA).run("--output-schema", "schema.json")
    assert (outcome.ending, len(outcome.requests), outcome.report["structured_output"]) == ((1, "incomplete"), 2, None)


def test_a_fitting_answer_outlasts_a_question(new_bench):
    script = [Read("schema.json"), Shell("make"), Step(say='{"verdict": 1}'), Step(say="GUARD-STATUS: done")]
    outcome = new_bench(script, SCHEMA).run("--output-schema", "schema.json")
    assert (outcome.ending, len(outcome.requests)) == ((0, "finished"), 4)
    assert outcome.report["structured_output"] == {"verdict": 1}
