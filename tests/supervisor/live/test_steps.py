"""What a run does next and how it ends, as tables."""

import itertools

import pytest

from guardrun.reports.endings import Ending, EndReason
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.live.steps import (
    Assess,
    Assessment,
    Doubt,
    End,
    FollowUp,
    HandOver,
    Heard,
    QuotaTiming,
    Resume,
    Round,
    Standing,
    Wait,
    conclude,
    next_step,
)
from guardrun.supervisor.live.workspace.stock import Stock


def ending(reason):
    return Ending(EndReason(reason), f"It ended as {reason}.")


FINISHED, SIGNAL, CAP = ending("finished"), Ending(EndReason.INTERRUPTED, "TERM", signal=15), ending("max_steps")
CHANGED = Stock(["app.py"], has_work=True, is_complete=True)
UNCHANGED = Stock(is_complete=True)
TAMPERED = Stock(["app.py", "expected.txt"], ["expected.txt"], has_work=True, is_complete=True)
CUT_SHORT = Stock(["app.py"])
PASSED = Assessment("passed", "", FINISHED)
FAILED = Assessment("failed", "", ending("verify_failed"), "Repair it.")
REJECTED = Assessment("unverified", "", ending("unverified"))
WORKED = Standing(FINISHED, CHANGED, steps=3, has_session=True)
GUESSED, SHOWN = Heard(doubt=Doubt("It asks.")), Heard(doubt=Doubt("It is empty.", ending("no_work")))
MISFIT = Heard("done", misfit="it holds no JSON")
VERIFYING = Settings(verify="make test")
PLAIN, RESUMING, REQUIRING = Settings(), Settings(auto_resume=1), Settings(require_change=True)


@pytest.mark.parametrize(
    ("differences", "settings", "expected"),
    [
        ({}, PLAIN, Assess()),
        ({"stock": UNCHANGED}, PLAIN, Assess()),
        ({"hindrance": "Every edit was refused."}, PLAIN, Assess()),
        ({"assessment": FAILED}, PLAIN, FollowUp(Round.REPAIR)),
        ({"assessment": FAILED, "rounds": (Round.QUESTION, Round.REPAIR)}, PLAIN, FollowUp(Round.REPAIR)),
        ({"assessment": FAILED, "heard": GUESSED}, PLAIN, FollowUp(Round.REPAIR)),
        ({"assessment": PASSED, "heard": GUESSED}, PLAIN, FollowUp(Round.QUESTION)),
        ({"stock": UNCHANGED, "heard": GUESSED}, REQUIRING, FollowUp(Round.QUESTION)),
        ({"assessment": PASSED, "heard": Heard("partial")}, PLAIN, FollowUp(Round.FINISH)),
        ({"assessment": PASSED, "heard": MISFIT}, PLAIN, FollowUp(Round.SCHEMA)),
        ({"stock": TAMPERED}, PLAIN, FollowUp(Round.RESTORE)),
        ({"has_users_words": True, "rounds": (Round.STEER,)}, PLAIN, FollowUp(Round.STEER)),
        ({"has_users_words": True, "assessment": PASSED, "heard": Heard("blocked")}, PLAIN, FollowUp(Round.STEER)),
        ({"launch": CAP}, VERIFYING, Assess()),
        ({"launch": ending("loop")}, RESUMING, Resume(in_fresh_session=True)),
        ({"launch": ending("stalled")}, RESUMING, Resume(in_fresh_session=False)),
        ({"launch": ending("stalled"), "has_session": False}, RESUMING, Resume(in_fresh_session=True)),
    ],
)
def test_the_run_goes_on(differences, settings, expected):
    assert next_step(WORKED._replace(**differences), settings) == expected


@pytest.mark.parametrize(
    ("differences", "settings", "reason"),
    [
        ({"assessment": PASSED}, PLAIN, "finished"),
        ({"assessment": PASSED, "exhausted": CAP}, PLAIN, "finished"),
        ({"assessment": PASSED, "stock": UNCHANGED}, PLAIN, "finished"),
        ({"assessment": PASSED, "stock": TAMPERED}, PLAIN, "protected_changed"),
        ({"assessment": PASSED, "stock": UNCHANGED}, REQUIRING, "no_work"),
        ({"assessment": PASSED, "stock": CUT_SHORT}, REQUIRING, "guard_error"),
        ({"assessment": PASSED, "stock": CUT_SHORT}, Settings(protect=("tests/",)), "guard_error"),
        ({"assessment": PASSED, "stock": TAMPERED, "alarm": SIGNAL}, PLAIN, "interrupted"),
        ({"stock": Stock(["junit.xml"], is_complete=True)}, REQUIRING, "no_work"),
        ({"assessment": PASSED, "alarm": SIGNAL}, PLAIN, "interrupted"),
        ({"assessment": FAILED, "stock": TAMPERED}, PLAIN, "protected_changed"),
        ({"assessment": FAILED, "rounds": (Round.REPAIR,) * 2}, PLAIN, "verify_failed"),
        ({"assessment": FAILED, "exhausted": CAP}, PLAIN, "max_steps"),
        ({"assessment": FAILED, "alarm": ending("timeout")}, PLAIN, "timeout"),
        ({"assessment": REJECTED}, PLAIN, "unverified"),
        ({"stock": TAMPERED, "rounds": (Round.RESTORE,)}, PLAIN, "protected_changed"),
        ({"stock": TAMPERED, "exhausted": CAP}, PLAIN, "protected_changed"),
        ({"assessment": PASSED, "heard": GUESSED, "rounds": (Round.QUESTION,)}, PLAIN, "finished"),
        ({"assessment": PASSED, "heard": GUESSED, "exhausted": CAP}, PLAIN, "finished"),
        ({"assessment": PASSED, "heard": SHOWN, "rounds": (Round.QUESTION,)}, PLAIN, "no_work"),
        ({"assessment": PASSED, "heard": SHOWN, "exhausted": CAP}, PLAIN, "no_work"),
        ({"assessment": PASSED, "heard": SHOWN}, Settings(observe=True), "finished"),
        ({"assessment": PASSED, "heard": Heard("blocked")}, Settings(observe=True), "blocked"),
        ({"assessment": FAILED, "heard": Heard("blocked")}, PLAIN, "blocked"),
        ({"assessment": PASSED, "heard": Heard("partial"), "rounds": (Round.FINISH,)}, PLAIN, "incomplete"),
        ({"assessment": PASSED, "heard": Heard("partial"), "is_wrapping_up": True}, PLAIN, "incomplete"),
        ({"assessment": PASSED, "heard": MISFIT, "rounds": (Round.SCHEMA,)}, PLAIN, "incomplete"),
        ({"launch": CAP, "assessment": PASSED}, VERIFYING, "max_steps"),
        ({"launch": CAP, "assessment": REJECTED, "alarm": SIGNAL}, VERIFYING, "interrupted"),
        ({"alarm": SIGNAL}, PLAIN, "interrupted"),
        ({"steps": 0}, PLAIN, "no_work"),
        ({"has_users_words": True, "steps": 0}, PLAIN, "no_work"),
        ({"has_users_words": True, "assessment": PASSED, "exhausted": CAP}, PLAIN, "finished"),
        ({"stock": UNCHANGED}, REQUIRING, "no_work"),
        ({"stock": UNCHANGED, "hindrance": "Every edit was refused."}, PLAIN, "no_work"),
        ({"launch": ending("loop")}, PLAIN, "loop"),
        ({"launch": ending("loop"), "resumes": 1}, RESUMING, "loop"),
        ({"launch": ending("loop"), "exhausted": CAP}, RESUMING, "loop"),
        ({"launch": ending("loop"), "alarm": SIGNAL}, RESUMING, "loop"),
        ({"launch": ending("loop"), "stock": TAMPERED}, RESUMING, "loop"),
        ({"launch": ending("agent_error")}, RESUMING, "agent_error"),
        ({"launch": ending("agent_error"), "stock": TAMPERED}, PLAIN, "protected_changed"),
        ({"launch": ending("rate_limited"), "stock": TAMPERED}, PLAIN, "rate_limited"),
    ],
)
def test_the_run_ends(differences, settings, reason):
    standing = WORKED._replace(**differences)
    step = next_step(standing, settings)

    assert isinstance(step, End)
    assert conclude(step.ending, standing, settings).reason == reason


REPAIRED = {"assessment": FAILED, "rounds": (Round.REPAIR,) * 2}


@pytest.mark.parametrize(
    ("differences", "settings", "reason"),
    [
        *(({"launch": ending(name)}, PLAIN, name) for name in ("rate_limited", "auth_failed", "loop", "stalled")),
        ({"launch": ending("agent_unavailable")}, PLAIN, "agent_unavailable"),
        ({"launch": ending("loop"), "resumes": 1}, RESUMING, "loop"),
        ({"launch": ending("budget"), "exhausted": ending("budget"), "steps": 0}, VERIFYING, "budget"),
        ({"assessment": FAILED, "exhausted": ending("budget")}, VERIFYING, "budget"),
        (REPAIRED, VERIFYING, "verify_failed"),
        ({"assessment": REJECTED}, PLAIN, "unverified"),
        ({"assessment": FAILED, "heard": Heard("partial"), "rounds": (Round.FINISH,)}, VERIFYING, "verify_failed"),
    ],
)
def test_a_fallback_takes_over(differences, settings, reason):
    assert next_step(WORKED._replace(has_fallback=True, **differences), settings) == HandOver(ending(reason))


@pytest.mark.parametrize(
    ("differences", "settings"),
    [
        *(({"launch": ending(name)}, PLAIN) for name in ("agent_error", "rule", "unguarded", "max_cost", "timeout")),
        ({"launch": ending("loop")}, RESUMING),
        ({"launch": ending("loop"), "exhausted": CAP}, PLAIN),
        ({"launch": ending("loop"), "stock": TAMPERED}, PLAIN),
        ({"launch": ending("rate_limited"), "alarm": SIGNAL}, PLAIN),
        ({"launch": CAP, "assessment": FAILED, "exhausted": CAP}, VERIFYING),
        ({"assessment": PASSED}, PLAIN),
        ({"assessment": FAILED}, VERIFYING),
        (REPAIRED | {"exhausted": CAP}, VERIFYING),
        (REPAIRED | {"alarm": ending("timeout")}, VERIFYING),
        ({"assessment": FAILED._replace(follow_up=None, is_agents_fault=False)}, VERIFYING),
        ({"assessment": FAILED, "heard": Heard("blocked")}, VERIFYING),
        ({"stock": UNCHANGED}, REQUIRING),
    ],
)
def test_a_fallback_changes_nothing(differences, settings):
    alone = WORKED._replace(**differences)
    assert next_step(alone._replace(has_fallback=True), settings) == next_step(alone, settings)


@pytest.mark.parametrize(
    ("resets_in", "timing", "settings", "seconds"),
    [
        (300, {}, {}, 301),
        (None, {}, {}, None),
        (300, {}, {"wait_for_quota": 0}, None),
        (601, {}, {}, None),
        (300, {"waited": 301}, {}, None),
        (300, {"elapsed": 1495}, {}, None),
        (300, {"elapsed": 1495}, {"max_minutes": 0}, 301),
        (-30, {}, {}, 5),
        (-30, {"waits_in_vain": 3}, {}, 40),
        (1, {"waits_in_vain": 4}, {}, None),
        (-3600, {}, {}, None),
    ],
)
def test_a_stated_reset_within_the_limits_is_waited_for_and_any_other_is_handed_over(
    resets_in, timing, settings, seconds
):
    limited = Ending(EndReason.RATE_LIMITED, "Spent.", resets_at=resets_in and 10_000 + resets_in)
    standing = WORKED._replace(launch=limited, has_fallback=True, timing=QuotaTiming(10_000, **timing))
    step = next_step(standing, Settings(**{"wait_for_quota": 10} | settings))
    assert step == (Wait(limited, seconds) if seconds else HandOver(limited))


def test_whatever_is_proposed_only_checked_and_undisturbed_work_is_green():
    everything = itertools.product(
        map(ending, EndReason),
        [CHANGED, UNCHANGED, TAMPERED, CUT_SHORT],
        [None, PASSED, FAILED, REJECTED],
        [None, SIGNAL, ending("timeout")],
    )
    green = [
        (proposed, stock, assessment, alarm)
        for proposed, stock, assessment, alarm in everything
        if not conclude(proposed, WORKED._replace(stock=stock, assessment=assessment, alarm=alarm), REQUIRING).exit_code
    ]

    assert green == [(FINISHED, CHANGED, PASSED, None)]


@pytest.mark.parametrize(("answer", "why"), [("Not\ntoday.", "It said: Not today."), ("", "a hook of yours")])
def test_a_run_without_a_request_quotes_the_agent(answer, why):
    assert why in next_step(Standing(FINISHED, UNCHANGED, answer=answer), PLAIN).ending.detail
