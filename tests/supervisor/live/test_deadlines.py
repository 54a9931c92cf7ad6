import pytest

from guardrun.drivers.base import STDOUT
from guardrun.drivers.claude.driver import ClaudeDriver
from guardrun.drivers.events import (
    Kind,
    Outcome,
    Pending,
    Retry,
    StepStarted,
    SubagentFailed,
    SubagentStarted,
    ToolCall,
    ToolResult,
    TurnEnded,
    TurnStarted,
    Unrecognised,
    Usage,
    Waiting,
)
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.judge.analysis.call import analyse
from guardrun.supervisor.live.limits.background import CheckSign
from guardrun.supervisor.live.limits.deadlines import LaunchDeadlines

DONE = TurnEnded(Outcome.FINISHED, "Done.")


def shell(command):
    return ToolCall("1", "Bash", Kind.SHELL, {"command": command})


def after(*events):
    watch = LaunchDeadlines(Settings(), "Agent", 0)
    for call in (event for event in events if isinstance(event, ToolCall)):
        watch.expect(analyse(call))
    assert [watch.note(event, 0) for event in (StepStarted(), *events)] == [None] * (len(events) + 1)
    return watch


def reason_at(watch, minutes):
    ending = watch.overdue(minutes * 60)
    return ending and ending.reason


def test_chatter_does_not_put_off_a_stall():
    watch = after()
    watch.note(Unrecognised("ping"), 599)
    assert (reason_at(watch, 9), reason_at(watch, 11)) == (None, "stalled")


def test_a_tool_and_an_unseen_poll_have_the_longer_deadline():
    for watch in (after(shell("make")), after(Waiting())):
        assert (reason_at(watch, 59), reason_at(watch, 61)) == (None, "stalled")


def test_a_lost_result_does_not_hide_a_silent_model():
    assert reason_at(after(shell("make"), StepStarted()), 11) == "stalled"


def test_the_end_is_a_result_with_nothing_pending():
    watch = after(Pending(subagents=1, busy=True), DONE, Pending(busy=True), TurnStarted(), Pending())
    assert watch.note(DONE, 0).reason == "finished"


def test_exit_with_a_subagent_at_work_is_incomplete():
    assert after(Pending(subagents=1), DONE).exited(0).reason == "incomplete"


@pytest.mark.parametrize(
    ("sign", "minutes"),
    [(CheckSign.OVER, 0.5), (CheckSign.CONCLUDED, 1), (CheckSign.SILENT, 10), (CheckSign.WORKING, 60)],
)
def test_a_background_check_is_waited_for_by_what_it_is_seen_to_do(sign, minutes):
    watch = after(shell("npm test"), ToolResult("1", "", ok=True, background=True), Pending(commands=1), DONE)
    watch.observed("1", CheckSign.OVER, 0)
    for now in (1, 20):
        watch.observed("1", sign, now)
    assert (reason_at(watch, minutes - 0.1), reason_at(watch, minutes + 0.1)) == (None, "finished")


def test_a_background_server_gets_a_short_grace_and_a_background_test_run_a_long_one():
    rest = (ToolResult("1", "", ok=True, background=True), Pending(commands=1), DONE)
    for endless in ("npm run dev", "npm run build && npm start", "tsc --watch", "npm run test:watch", "webpack serve"):
        assert reason_at(after(shell(endless), *rest), 1) == "finished"
    for check in ("pytest", "npm ci && npm test 2>&1 | tee test.log"):
        assert reason_at(after(shell(check), *rest), 30) is None


def test_a_test_run_that_has_ended_lends_its_grace_to_no_server():
    driver = ClaudeDriver()
    ended = driver.receive(STDOUT, {"type": "system", "subtype": "task_notification", "tool_use_id": "1"})
    started = (shell("pytest"), ToolResult("1", "", ok=True, background=True))
    for end in (ended, [Pending()]):
        assert reason_at(after(*started, *end, Pending(commands=1), DONE), 1) == "finished"


def test_retries_have_a_budget_that_a_success_restores():
    retry = Retry(Outcome.RATE_LIMITED, "HTTP 429")
    assert reason_at(after(retry, retry), 6) == "rate_limited"
    assert reason_at(after(retry, retry, Usage(1)), 6) is None


def test_one_retry_before_a_long_answer_gets_as_long_as_any_silence():
    watch = after(Retry(Outcome.RATE_LIMITED, "HTTP 500"))
    assert (reason_at(watch, 9), reason_at(watch, 11)) == (None, "rate_limited")


@pytest.mark.parametrize(
    ("later", "reason"),
    [
        (shell("make")._replace(agent="sibling"), "rate_limited"),
        (ToolCall("2", "wait_agent", Kind.WAIT, {}), "rate_limited"),
        (shell("make")._replace(agent="parent"), "finished"),
        (SubagentStarted("lost"), "finished"),
    ],
)
def test_only_those_above_a_lost_subagent_or_its_restart_take_up_its_work(later, reason):
    watch = after(SubagentStarted("lost", "parent"), SubagentFailed("lost", Outcome.RATE_LIMITED, "HTTP 429"), later)
    assert watch.note(DONE, 0).reason == reason
