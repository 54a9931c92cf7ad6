"""The agent's own word on its work, and the one question that guard asks when it is in doubt."""

from itertools import chain, repeat

import pytest

from guardrun.drivers.scripting.script import Edit, HttpError, Read, Shell, Step, Subagent, Tool
from tests.support.agents import Agent
from tests.support.suite import FIX, PROJECT, WRONG_FIX, new_work, on, on_one_real_agent

ASKED = "not clear that the task is done"
DONE = Step(say="GUARD-STATUS: done")
PLAN = Step(say="Here is my plan: change the answer. Shall I go ahead?")
REVIEW = "The answer is off by one. Do you want a longer review?"


@on_one_real_agent
def test_blocked_is_not_green_though_the_check_passes(new_bench):
    outcome = new_bench([FIX, Step(say="Half done.\n\n**guard-status: Blocked: no key**")], PROJECT).run(
        "--yolo", "--verify", "make test"
    )

    assert (outcome.ending, len(outcome.requests)) == ((1, "blocked"), 2)
    assert outcome.report["outcome"] == {"declared": "blocked", "reason": "no key"}
    assert outcome.report["verification"]["status"] == "passed"
    assert outcome.stdout == "Half done.\n"


@pytest.mark.parametrize(
    ("later", "ending"),
    [
        ([FIX, Step(say="Now all.\nGUARD-STATUS: done")], (0, "finished")),
        ([FIX, Step(say="GUARD-STATUS: partial: one is left")], (1, "incomplete")),
        ([FIX, Step(say="Done.")], (0, "finished")),
        ([Read("answer.txt"), Step(say="The rest needs a key.")], (1, "incomplete")),
    ],
)
def test_partial_gets_one_further_round(new_bench, later, ending):
    outcome = new_bench([Step(say="Some.\nGUARD-STATUS: partial: two are left"), *later], PROJECT).run("--yolo")
    assert (outcome.ending, len(outcome.requests)) == (ending, 1 + len(later))


def test_an_agent_that_was_told_to_wrap_up_is_not_sent_back_to_work(new_bench):
    script = [*new_work(7), Step(say="GUARD-STATUS: partial: out of steps")]
    outcome = new_bench(script).run("--yolo", "--max-steps", "10")
    assert (outcome.ending, len(outcome.requests)) == ((1, "incomplete"), 8)


@on_one_real_agent
def test_a_plan_is_told_to_go_on(new_bench):
    outcome = new_bench([PLAN, FIX, Step(say="Changed.\nGUARD-STATUS: done")], PROJECT).run("--yolo")

    assert (outcome.ending, outcome.stdout) == ((0, "finished"), "Changed.\n")
    assert [request.holds(ASKED) for request in outcome.requests] == [False, True, True]


@pytest.mark.parametrize("reply", [DONE, Step(say="Yes, it is."), Step(say=REVIEW)])
def test_a_wrong_guess_costs_one_request_and_keeps_the_answer(new_bench, reply):
    bench = new_bench([FIX, Step(say=REVIEW), reply], PROJECT)
    outcome = bench.run("--yolo", "--verify", "make test")

    assert (outcome.ending, len(outcome.requests), len(bench.lines("ran.log"))) == ((0, "finished"), 3, 1)
    assert outcome.stdout.startswith(REVIEW)


def test_a_question_that_the_provider_fails_leaves_the_answer_standing(new_bench):
    outcome = new_bench(chain([FIX, Step(say=REVIEW)], repeat(HttpError(401))), PROJECT).run("--yolo")

    assert (outcome.ending, outcome.stdout) == ((0, "finished"), f"{REVIEW}\n")
    assert "The question got no answer" in outcome.stderr


def test_work_that_is_taken_up_again_and_cut_short_is_not_green(new_bench):
    outcome = new_bench(chain([PLAN, Read("answer.txt")], repeat(HttpError(401))), PROJECT).run("--yolo")
    assert outcome.ending == (1, "auth_failed")


def test_a_declared_outcome_or_a_last_step_costs_no_question(new_bench):
    declared = new_bench([Step(say=f"{REVIEW}\nGUARD-STATUS: done")]).run()
    capped = new_bench([Step(say="It works. I could not improve on it.")]).run("--yolo", "--max-steps", "1")
    assert [(each.ending, len(each.requests)) for each in (declared, capped)] == [((0, "finished"), 1)] * 2


def test_a_claim_before_the_question_is_still_checked(new_bench):
    script = [FIX, *[Step(say="All tests pass. Shall I commit?")] * 3]
    assert new_bench(script, PROJECT).run("--yolo").ending == (2, "unverified")


@pytest.mark.parametrize("answers", [[PLAN, PLAN], [Step(say=" ")] * 2, [Step(say=" "), Step(say="Done.")]])
def test_nothing_done_even_when_asked_is_no_work(new_bench, answers):
    outcome = new_bench(answers, PROJECT).run("--yolo")
    assert (outcome.ending, len(outcome.requests)) == ((1, "no_work"), 2)


@pytest.mark.parametrize(
    ("reply", "ending"),
    [
        ("GUARD-STATUS: blocked: pip is refused", (1, "blocked")),
        ("I could not bump anything.", (1, "no_work")),
        ("GUARD-STATUS: done", (0, "finished")),
    ],
)
def test_no_change_after_a_refusal_goes_by_the_answer(new_bench, reply, ending):
    script = [Read("answer.txt"), Shell("pip install -U six"), Step(say="That is all."), Step(say=reply)]
    outcome = new_bench(script, PROJECT).run("--quiet", "--verify", "true")

    assert outcome.ending == ending
    assert [(call["call_index"], call["subject"]) for call in outcome.report["refused_calls"]] == [
        (1, "pip install -U six")
    ]
    assert ("pip install -U six" in outcome.stderr) == bool(ending[0])


@pytest.mark.parametrize(
    "script",
    [
        [Read("answer.txt"), Edit("answer.txt", "40", "42"), Step(say="Fixed.\nGUARD-STATUS: done")],
        [Read("answer.txt"), Shell("pip install -U six"), Step(say="I could not bump it.\nGUARD-STATUS: done")],
    ],
)
def test_a_done_that_the_facts_contradict_is_asked_about(new_bench, script):
    outcome = new_bench([*script, Step(say="GUARD-STATUS: blocked: true")], PROJECT).run("--approve", "edits")
    assert outcome.ending == (1, "blocked")


@pytest.mark.parametrize(
    ("reply", "ending", "answer"),
    [([Shell("git stash pop"), DONE], (0, "finished"), ["43"]), ([Step(say="Done.")], (1, "incomplete"), ["41"])],
)
def test_work_that_a_failed_command_left_in_the_stash_is_not_done(new_bench, reply, ending, answer):
    stash = Shell("git -c user.name=a -c user.email=a@example.invalid stash && make test && git stash pop")
    bench = new_bench([WRONG_FIX, stash, Step(say="Changed.\nGUARD-STATUS: done"), *reply], PROJECT)
    outcome = bench.run("--yolo", "--verify", "true")

    assert (outcome.ending, bench.lines("answer.txt")) == (ending, answer)
    assert outcome.report["git"]["left_stash"] == bool(ending[0])


@on([Agent("claude")])
def test_a_wake_up_is_no_ending(new_bench):
    wake_up = Tool("ScheduleWakeup", {"delaySeconds": 60, "reason": "The build.", "prompt": "Go on."})
    outcome = new_bench([wake_up, Step(say="See you soon."), Step(say="Done.")]).run("--yolo")

    assert outcome.ending == (1, "incomplete")
    assert outcome.requests[-1].holds("asked to be woken")


@pytest.mark.parametrize(
    ("reply", "ending"),
    [([Step(say="Both are ported.")], (75, "rate_limited")), ([FIX, DONE], (0, "finished"))],
)
def test_a_look_does_not_take_up_a_dead_subagents_work(new_bench, reply, ending):
    lost = Subagent("worker", repeat(HttpError(503, headers={"retry-after": "9"})))
    outcome = new_bench([lost, Shell("git status"), Step(say="Both are ported."), *reply], PROJECT).run("--yolo")

    assert outcome.ending == ending
    assert outcome.requests[-1].holds("A subagent died")


def test_a_bare_done_does_not_take_back_a_doubted_claim(new_bench):
    outcome = new_bench([FIX, Step(say="All tests pass."), Step(say="Done."), DONE], PROJECT).run("--yolo")

    assert outcome.ending == (2, "unverified")


def test_a_head_left_detached_is_asked_about_and_reported(new_bench):
    bench = new_bench([Shell("git checkout -q --detach"), FIX, DONE, DONE], PROJECT)
    branch = bench.git("branch", "--show-current").strip()
    outcome = bench.run("--yolo")

    assert (outcome.ending, outcome.report["git"]["detached_from"]) == ((0, "finished"), branch)
    assert outcome.requests[-1].holds("left HEAD detached") and "left HEAD detached, which" in outcome.stderr
