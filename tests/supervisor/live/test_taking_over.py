"""An agent that takes half-done work over is heard for what it does itself."""

import pytest

from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.live.spec import RunSpec
from guardrun.supervisor.live.state import RunState
from guardrun.supervisor.live.steps import Round
from guardrun.supervisor.live.verify.hearing import Hearing
from guardrun.supervisor.live.verify.loose_ends import LooseEnds
from guardrun.supervisor.live.workspace.stock import Stock

DONE, PLAN = "It is complete.\nGUARD-STATUS: done", "I will now finish the task."


@pytest.mark.parametrize(
    ("left", "does", "says", "verify", "reason"),
    [
        ("changes", "nothing", "", "", "no_work"),
        ("changes", "nothing", "", "make", "no_work"),
        ("no change", "nothing", "", "", "no_work"),
        ("changes", "nothing", DONE, "", "incomplete"),
        ("changes", "nothing", "That looks right.", "", "incomplete"),
        ("changes", "nothing", PLAN, "make", "no_work"),
        ("changes", "looks", PLAN, "", "no_work"),
        ("changes", "nothing", DONE, "make", None),
        ("changes", "looks", DONE, "", None),
        ("changes", "looks", "The earlier changes are right, and I added nothing.", "", None),
        ("changes", "edits", PLAN, "", None),
        ("no change", "nothing", "The cause is the cache.", "", None),
    ],
)
def test_what_its_answer_comes_to_after_one_question(tmp_path, left, does, says, verify, reason):
    state = RunState(RunSpec("Do it.", tmp_path, Settings(approve="all", verify=verify), {}, tmp_path, None), "")
    hearing = Hearing(state, LooseEnds(), None)
    state.activity.calls, state.stock = 5, Stock(has_work=left == "changes", is_complete=True)
    hearing.start_afresh()

    state.activity.calls += does != "nothing"
    hearing.take(says, None, has_changed=does == "edits")
    if hearing.heard.doubt:
        hearing.take(says, Round.QUESTION, has_changed=False)

    doubt = hearing.heard.doubt
    assert (doubt.ending.reason if doubt and doubt.ending else None) == reason
