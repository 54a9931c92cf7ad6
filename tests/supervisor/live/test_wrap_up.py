"""When a cap counts as near."""

import pytest

from guardrun.reports.report import TokenUsage
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.live.limits.budget import Totals
from guardrun.supervisor.live.limits.wrap_up import WrapUp


def told_in_steps(seconds_a_step=1, **caps):
    """Of 300 steps that each use 1,000 tokens and a dollar."""
    totals = Totals()
    wrap_up, told = WrapUp(Settings(**{"max_steps": 0, "max_minutes": 0} | caps), totals), {}
    for step in range(1, 301):
        totals.steps = step
        assert wrap_up.due([], (step - 1) * seconds_a_step) == {}
        totals.tokens, totals.usage = step * 1000, TokenUsage(cost_usd=step)
        told |= dict.fromkeys(wrap_up.due(["main"], step * seconds_a_step).values(), step)
    return told


@pytest.mark.parametrize(
    ("caps", "step", "left"),
    [
        ({"max_steps": 200}, 180, "20 model requests"),
        ({"max_steps": 20}, 17, "3 model requests"),
        ({"max_steps": 3}, 2, "1 model request"),
        ({"max_tokens": 100_000}, 90, "10,000 tokens"),
        ({"max_tokens": 10_000}, 7, "3,000 tokens"),
        ({"max_tokens": 2500}, 2, "500 tokens"),
        ({"max_cost": 10}, 7, "$3.00"),
        ({"max_minutes": 30, "seconds_a_step": 10}, 153, "270 seconds"),
        ({"max_minutes": 30, "seconds_a_step": 150}, 9, "450 seconds"),
        ({"max_minutes": 1}, 40, "20 seconds"),
        ({"max_steps": 20, "max_tokens": 25_000}, 17, "3 model requests"),
    ],
)
def test_the_agent_is_told_once_with_room_to_land(caps, step, left):
    [(note, told_in)] = told_in_steps(**caps).items()
    assert told_in == step and f"with {left} left" in note


def test_a_fresh_session_is_told_again():
    wrap_up = WrapUp(Settings(max_steps=20), Totals(steps=18))
    assert wrap_up.due(["main"], 0) and not wrap_up.due(["main"], 0)
    wrap_up.start_session()
    assert wrap_up.due(["main"], 0)


@pytest.mark.parametrize("caps", [{}, {"max_steps": 1}, {"max_steps": 400, "max_tokens": 400_000, "max_minutes": 30}])
def test_nothing_is_said_far_from_a_cap_or_at_it(caps):
    assert told_in_steps(**caps) == {}
