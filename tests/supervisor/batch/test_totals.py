"""Reserving a total, holding it, and counting what was spent."""

import os
from pathlib import Path

import pytest

from guardrun.reports.batch import exit_code, summed
from guardrun.reports.report import TokenUsage
from guardrun.supervisor.batch.attempts import attempt_of
from guardrun.supervisor.batch.purse import Purse
from guardrun.supervisor.live.limits.ledger import COST, GIVE_WAY, TOKENS, Ledger, SharedTotal


@pytest.mark.parametrize(
    ("total", "usual", "cap", "started"),
    [
        (10, None, None, 8),  # Nothing is known.
        (10, None, 4, 2),
        (10, 1, 4, 8),  # A cap that no task comes near holds none back.
        (10, 3, None, 3),
        (0.3, 0.1, None, 3),
        (1, 3, 4, 1),  # It may need less.
    ],
)
def test_tasks_start_while_their_reservations_fit(total, usual, cap, started):
    purse, caps = Purse({COST: total}), {COST: cap} if cap else {}
    if usual:
        purse.learn({COST: usual})
    running = 0
    while running < 8 and purse.has_room_for(caps):
        purse.open(str(running := running + 1), caps)
    assert running == started


@pytest.mark.parametrize(
    ("spent", "waiting", "caps", "gives_way"),
    [(9, 2, {}, COST), (9, 0, {}, None), (5, 2, {}, None), (2, 50, {}, None), (9, 2, {COST: 10}, None)],
)
def test_only_a_greedy_task_gives_way_and_only_to_need(spent, waiting, caps, gives_way):
    purse = Purse({COST: 10})
    purse.learn({COST: 1})
    purse.open("a", caps)
    purse.charge({COST: spent}, "a")
    assert purse.is_greedy_for("a", waiting) == gives_way


def test_a_greedy_task_gives_way_to_one_that_has_just_started():
    purse = Purse({COST: 10})
    purse.learn({COST: 1})
    for task in "ab":
        purse.open(task, {})
    purse.charge({COST: 8.5}, "a")
    assert purse.is_greedy_for("a", 0) == COST


@pytest.mark.parametrize(
    ("total", "jobs", "waiting", "caps", "steps"),
    [
        (40, "a", 1, {}, 20),
        (60, "ab", 1, {}, 20),
        (40, "a", 0, {}, 40),
        (40, "a", 1, {TOKENS: 40}, 40),
        (8, "a", 1, {}, 8),  # Half of this would finish no other task.
    ],
)
def test_the_first_tasks_leave_something_for_those_that_have_not_started(total, jobs, waiting, caps, steps):
    purse, taken = Purse({TOKENS: total}), 0
    for task in jobs:
        purse.open(task, caps)
    while not purse.used_up() and not purse.is_greedy_for("a", waiting):
        taken += 1
        for task in jobs:
            purse.charge({TOKENS: 1}, task)
    assert taken == steps


@pytest.fixture
def ledger(tmp_path):
    with open(tmp_path / "ledger", "a+b", buffering=0) as file:
        yield file.fileno()


def test_runs_see_each_others_spending_past_a_torn_line(ledger):
    one, other = (SharedTotal(Ledger(ledger), name, {COST: 1, TOKENS: 100}) for name in "ab")
    one.record(TokenUsage(10, 10, cost_usd=0.3))
    os.write(ledger, b'{"type":"spent","inp')
    one.record(TokenUsage(20, 20, cost_usd=0.7))
    assert other.spent() is None
    Ledger(ledger).append(GIVE_WAY, run="a", of=TOKENS)
    assert (one.spent().reason, other.spent()) == (TOKENS, None)
    other.record(TokenUsage(1, 1, cost_usd=0.3))
    assert (one.spent().reason, other.spent().reason) == (COST, COST)


def test_a_run_that_cannot_enter_its_spending_stops(tmp_path):
    (tmp_path / "ledger").touch()
    with open(tmp_path / "ledger", "rb") as file:
        total = SharedTotal(Ledger(file.fileno()), "a", {TOKENS: 100})
        total.record(TokenUsage(1, 1))
        assert "cannot be held" in total.spent().detail


def usage_of(told=None, **report):
    return attempt_of(Path(), "", {}, {"status": "ended", "steps": 1} | report, told or {}).usage


def test_a_killed_run_counts_what_it_told_the_ledger_after_its_last_report():
    told = {"input_tokens": 10**6, "output_tokens": 0}
    usage = usage_of(told, status="died", model="claude-haiku-4-5", usage={"input_tokens": 5})
    assert (usage["input_tokens"], usage["cost_usd"], usage["cost_estimated"]) == (10**6, 1, True)


@pytest.mark.parametrize(
    ("report", "cost"),
    [
        ({"usage": {"input_tokens": 5}, "model": "unpriced"}, None),
        ({"usage": {"input_tokens": 5}, "told": {"cost_usd": 1}}, None),
        ({"exit_code": 0}, None),
        ({"steps": 5}, None),
        ({"end_reason": "rate_limited"}, 2),
        ({"exit_code": 0, "steps": 0}, 2),
    ],
)
def test_an_unknown_cost_is_not_zero(report, cost):
    total = summed([usage_of(usage={"input_tokens": 5, "cost_usd": 2}), usage_of(**report)])
    assert (total["cost_usd"], summed([total])["known_cost_usd"]) == (cost, 2)


@pytest.mark.parametrize(
    ("rows", "code"),
    [([(0, False)], 0), ([(0, False), (None, True), (2, True)], 75), ([(None, False), (75, True)], 1)],
)
def test_the_exit_code(rows, code):
    assert exit_code([{"exit_code": own, "can_retry": can_retry} for own, can_retry in rows]) == code
