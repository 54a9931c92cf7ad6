"""What the judge makes of words that the user sends to a run."""

from guardrun.drivers.events import Action, Prompted, UserSaid
from tests.supervisor.judge.session import Session


def test_they_add_to_the_task_however_long_they_are():
    session = Session()
    session.send(Prompted("Fix the parser."))
    assert session.send(UserSaid("Leave the lexer alone. " * 150)) == []
    assert "Fix the parser." in session.judge.task and "Leave the lexer alone." in session.judge.task


def test_a_repeat_that_they_may_have_asked_for_runs_and_a_new_loop_is_still_stopped():
    session = Session()
    assert [session.sh("cat notes.txt", "same") for _ in range(4)][-1] is Action.BLOCK
    session.send(UserSaid("Look again."))
    actions = [session.sh("cat notes.txt", "same") for _ in range(20)]
    assert (actions[0], actions[-1]) == (None, Action.STOP)
