"""Failures are told apart by the agent's error events, never by its exit code, its prose or a tool's output."""

from __future__ import annotations

from datetime import datetime
from itertools import chain, repeat

from guardrun.drivers.scripting.script import HttpError, Read, Shell, Step, Subagent, Write
from tests.support.agents import Agent
from tests.support.bench import NewBench
from tests.support.suite import fault, on, on_every_agent, on_every_driver


@on_every_agent
def test_bad_credentials_end_the_run_by_the_second_retry(new_bench: NewBench) -> None:
    outcome = new_bench(repeat(HttpError(401))).run("--yolo")

    assert outcome.ending == (1, "auth_failed")
    assert len(outcome.requests) <= 3


@on_every_driver
def test_a_rejected_request_is_not_green(new_bench: NewBench) -> None:
    outcome = new_bench(repeat(HttpError(400))).run("--yolo")

    assert outcome.ending == (1, "agent_error")
    assert "Scripted HTTP 400" in outcome.report["detail"]


@on_every_driver
def test_a_spent_quota_keeps_the_partial_work_and_never_resumes(agent: Agent, new_bench: NewBench) -> None:
    bench = new_bench(chain([Write("half.txt", "half done\n")], repeat(HttpError(429, quota_spent=True))))
    outcome = bench.run("--yolo", "--auto-resume", "2")

    assert outcome.ending == (75, "rate_limited")
    assert (outcome.report["resumes"], outcome.report["changed_files"]) == (0, ["half.txt"])
    assert bench.lines("half.txt") == ["half done"]
    assert "+half done" in (outcome.folder / "changes.patch").read_text()
    if agent.program == "codex":  # The only scripted provider that names a time, which is an hour on.
        started, resets = (datetime.fromisoformat(outcome.report[key]) for key in ("started_at", "resets_at"))
        assert 58 <= (resets - started).total_seconds() / 60 <= 63


@on_every_driver
def test_a_subagents_spent_quota_overrules_the_parents_success(new_bench: NewBench) -> None:
    def worker(name: str) -> Subagent:
        return Subagent(name, repeat(HttpError(429, quota_spent=True)))

    outcome = new_bench([worker("first"), worker("second"), Step(say="Everything is complete.")]).run("--yolo")

    assert outcome.ending == (75, "rate_limited")
    assert "second" not in {request.agent for request in outcome.requests}


def test_a_subagent_lost_to_an_outage_fails_the_run_unless_its_parent_works_on(new_bench: NewBench) -> None:
    lost, boast = Subagent("worker", repeat(HttpError(503, headers={"retry-after": "9"}))), Step(say="All complete.")
    dropped, taken_up = (new_bench([lost, *work, boast]).run("--yolo") for work in ([], [Shell("touch made")]))

    assert (dropped.ending, taken_up.ending) == ((75, "rate_limited"), (0, "finished"))
    assert ["Scripted HTTP 503" in note for note in taken_up.report["notes"]] == [True]


@on([Agent("claude")])
def test_an_empty_balance_asks_for_a_person(new_bench: NewBench) -> None:
    refusal = HttpError(400, wording="Your credit balance is too low to access the Anthropic API.")
    outcome = new_bench(repeat(refusal)).run("--yolo")
    assert outcome.ending == (1, "auth_failed") and "has no credit" in outcome.report["detail"]


@on([Agent("gemini")])
def test_a_minutes_limit_in_the_words_of_a_spent_quota_is_a_retry(new_bench: NewBench) -> None:
    wording = "You exceeded your current quota, please check your plan and billing details.\nPlease retry in 10ms."
    outcome = new_bench([HttpError(429, wording=wording)]).run("--yolo")
    assert (outcome.ending, outcome.report["steps"], outcome.report["retries"]) == ((0, "finished"), 1, 1)


def test_two_rate_limits_in_a_row_are_left_alone(new_bench: NewBench) -> None:
    outcome = new_bench([HttpError(429), HttpError(429), Shell("touch made")]).run("--yolo")
    assert (outcome.ending, outcome.report["steps"], outcome.report["retries"]) == ((0, "finished"), 2, 2)


def test_retries_have_a_time_budget(new_bench: NewBench) -> None:
    bench = new_bench(repeat(HttpError(429)))
    bench.env["GUARD_RETRY_MINUTES"] = "0.01"
    outcome = bench.run("--yolo", *fault("start:retry-forever"))

    assert (outcome.ending, outcome.report["steps"] <= 1) == ((75, "rate_limited"), True)
    assert outcome.report["retries"] > 0


def test_a_provider_outage_says_try_later(new_bench: NewBench) -> None:
    assert new_bench(repeat(HttpError(529))).run("--yolo").ending == (75, "rate_limited")


def test_words_about_limits_classify_nothing(new_bench: NewBench) -> None:
    scare = "API Error: 429 usage limit reached. 401 authentication_failed."
    bench = new_bench([Read("notes.md"), Step(Shell("cat notes.md; exit 1"), say=scare)], {"notes.md": scare})
    assert bench.run("--yolo").ending == (0, "finished")
