"""From the first repeat to the stop, however the results arrive."""

import pytest

from guardrun.drivers.events import (
    Action,
    Closing,
    ContextReset,
    HandedOver,
    Kind,
    Prompted,
    ToolCall,
    ToolResult,
    WorkspaceSeen,
)
from guardrun.supervisor.judge.access.approvals import Permissions
from guardrun.supervisor.judge.progress.tuning import Tuning
from tests.supervisor.judge.session import Session, name, page

LADDER = [("steer", "repeat", 2), *(("block", "repeat", index) for index in range(3, 7)), ("stop", "repeat", 7)]


def bash(index: int, command: str = "make status") -> ToolCall:
    return ToolCall(f"c{index}", "Bash", Kind.SHELL, {"command": command})


@pytest.mark.parametrize("command", ["pytest -q", "cat a.txt", "echo hi", "./deploy.sh", "echo x >> count"])
@pytest.mark.parametrize("ok", [True, False, None])
def test_one_call_is_steered_then_blocked_then_stopped(command: str, ok: bool | None) -> None:
    session = Session()
    for _ in range(60):
        session.sh(command, "same", ok)
    assert session.story == LADDER
    assert session.decisions[-1].end_reason == "loop"
    assert session.ran == 3


@pytest.mark.parametrize("command", ["echo x >> count", "./append.sh", "echo x >> count; echo done"])
def test_its_own_effect_does_not_excuse_a_repeat(command: str) -> None:
    session = Session()
    for _ in range(60):
        session.send(WorkspaceSeen(f"after {session.ran} runs"))
        session.sh(command)
    assert session.story == LADDER


def test_a_cycle_that_changes_the_workspace_is_still_a_cycle() -> None:
    session = Session()
    for index in range(60):
        session.send(WorkspaceSeen(f"after {session.ran} runs"))
        session.sh(("./a.sh", "echo y >> b")[index % 2])
    assert (session.first(Action.BLOCK), session.first(Action.STOP)) == (("cycle", 6), ("cycle", 10))


def test_results_that_never_come() -> None:
    session = Session()
    for index in range(8):
        session.send(bash(index))
    assert session.story == LADDER


def test_results_that_come_one_call_late() -> None:
    session = Session()
    for index in range(8):
        session.send(bash(index))
        session.send(ToolResult(f"c{index - 1}", "same", True, refused=index > 3))
    assert session.story == LADDER


def test_a_cursor_whose_results_come_late_is_never_blocked() -> None:
    session = Session()
    for index in range(30):
        session.send(bash(index, "./next-chunk"))
        session.send(ToolResult(f"c{index - 1}", page(index * 40), True))
    assert session.first(Action.BLOCK) is None


def test_calls_that_cannot_be_blocked_still_climb_to_a_stop() -> None:
    session = Session()
    for index in range(8):
        session.send(ToolCall(f"c{index}", "Write", Kind.EDIT, {"file_path": "a"}))
        session.send(ToolResult(f"c{index}", "InputValidationError: `content` is missing", False))
    assert session.story == LADDER


def test_an_unmarked_echo_of_a_block_is_no_news() -> None:
    session = Session()
    for index in range(8):
        refusals = [
            each.message for each in session.send(bash(index)._replace(held=True)) if each.action != Action.STEER
        ]
        session.send(ToolResult(f"c{index}", f"Hook said: {refusals[0]}" if refusals else "same"))
    assert session.story == LADDER


def test_observe_records_the_same_ladder_and_enforces_none_of_it() -> None:
    session = Session(observe=True)
    for _ in range(8):
        session.sh("make status", "same")
    assert session.story == LADDER
    assert session.ran == 8


def test_progress_winds_the_ladder_down() -> None:
    session = Session()
    for episode in range(6):
        for _ in range(6):
            session.sh("pytest", f"{episode + 1} failed", ok=False)
        session.write("a.py", name(episode))
    assert [action for action, _, _ in session.story].count("block") == 18
    assert session.first(Action.STOP) is None


def test_a_no_op_does_not_wind_it_down() -> None:
    session = Session()
    for index in range(30):
        session.sh("make status", "same")
        session.sh(f"echo {name(index)}", name(index))
    assert session.first(Action.STOP) is not None


def test_a_block_leaves_the_way_out_open() -> None:
    session = Session()
    for _ in range(7):
        session.sh("pytest", "1 failed", ok=False)
    assert "next refusal ends the run" in session.decisions[-1].message
    assert session.read("a.py", page(0)) is None
    assert session.edit("a.py", "wrong", "right") is None
    assert session.sh("pytest", "1 passed") is None


@pytest.mark.parametrize("event", [ContextReset(), Prompted("try again"), HandedOver("codex")])
def test_a_fresh_start_forgets_the_loop(event: ContextReset | Prompted | HandedOver) -> None:
    session = Session()
    for _ in range(7):
        session.sh("make status", "same")
    session.send(event)
    assert [session.sh("make status", "same") for _ in range(4)] == [None, None, Action.STEER, Action.BLOCK]


def test_a_hand_over_forgets_obstacles_and_keeps_what_is_known_of_the_work() -> None:
    session = Session()
    session.edit("a.py", "wrong", "right", error="read-only sandbox")
    assert session.judge.no_work()
    session.send(HandedOver("codex"))
    assert session.judge.no_work() is None

    session.edit("a.py", "wrong", "worse")
    session.sh("pytest", "1 failed", ok=False)
    session.send(HandedOver("claude"))
    assert [each.detector for each in session.send(Closing("All tests pass."))] == ["gate"]
    assert session.judge.verification().status == "failed"


def test_each_subagent_has_its_own_history() -> None:
    session = Session()
    for agent in "abcde":
        session.read("README.md", page(0), agent=agent)
    assert session.story == []
    for _ in range(3):
        session.read("README.md", page(0), agent="c")
    assert [(each.action, each.agent) for each in session.decisions] == [("steer", "c"), ("block", "c")]


def test_a_rerun_after_another_agents_edit_is_no_repeat() -> None:
    session = Session()
    for index in range(6):
        session.write("a.py", name(index), agent="helper")
        session.sh("pytest", "4 passed")
    assert session.story == []


def test_asking_for_a_refused_call_again_and_again_is_a_loop() -> None:
    session = Session(permissions=Permissions("none"))
    for _ in range(60):
        session.sh("make install")
    assert session.story == [*(("refuse", "approval", index) for index in range(7)), ("stop", "repeat", 7)]


@pytest.mark.parametrize(
    "tuning",
    [Tuning(exempt_tools=("Ba*",)), Tuning(exempt_patterns=(r"^make st",)), Tuning(tool_kinds={"Bash": "wait"})],
)
def test_exempt_calls_and_waits_are_left_alone(tuning: Tuning) -> None:
    session = Session(tuning=tuning)
    for _ in range(9):
        session.wait(30)
        session.sh("make status", "same")
    assert session.story == []


def test_a_rerun_after_an_exempt_call_is_no_repeat() -> None:
    session = Session(tuning=Tuning(exempt_tools=("Write",)))
    for index in range(9):
        session.write("a.py", name(index))
        session.sh("pytest", "4 passed")
    assert session.story == []


def test_a_disabled_detector_is_silent() -> None:
    session = Session(tuning=Tuning(disabled_detectors=("repeat",)))
    for _ in range(5):
        session.sh("make status", "same")
    assert session.story == []
