"""What holds for the judge as a whole: it is pure, bounded and never raises."""

import json
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guardrun.drivers import events
from guardrun.drivers.events import Action, Event, Kind, ToolCall, ToolResult
from guardrun.supervisor.judge.access.approvals import Permissions
from guardrun.supervisor.judge.findings import Finding, Severity
from guardrun.supervisor.judge.judge import Judge
from guardrun.supervisor.judge.progress.history import CallRecord
from guardrun.supervisor.judge.progress.tuning import ABOUT, MINIMUM, PROFILES, Tuning
from tests.supervisor.judge.session import Session, name, page

WORDS = "ls cat pytest sed -i git cd sleep 5 echo rm xargs env find -exec bash -c make a.py E"
TOKENS = WORDS + " > < <<E | && || ; & ( ) $( ` ' \" # \n \ud83d"
commands = st.lists(st.sampled_from(TOKENS.split(" ")), max_size=8).map(" ".join)
words = st.sampled_from(["", "a.py", "1 failed", "3 passed", "Tests pass.", "\ud83d"]) | st.text(max_size=8)
values = st.recursive(st.none() | st.integers() | words, lambda inner: st.lists(inner, max_size=2), max_leaves=3)
arguments = st.dictionaries(st.sampled_from(["command", "path", "content", "workdir", "timeout"]), commands | values)
ids, agents = st.sampled_from("abc"), st.sampled_from(["", "", "sub"])
any_event = st.one_of(
    st.builds(ToolCall, ids, st.just("sh"), st.just(Kind.SHELL), st.fixed_dictionaries({"command": commands}), agents),
    st.builds(ToolCall, ids, st.just("tool"), st.sampled_from(Kind), arguments, agents),
    st.builds(ToolResult, ids, words, st.none() | st.booleans(), agents, st.booleans(), st.booleans()),
    st.builds(events.WorkspaceSeen, st.none() | ids),
    st.builds(events.Text, words, st.booleans(), agents),
    st.builds(events.Closing, words),
    st.sampled_from(
        [
            events.StepStarted(),
            events.Compacted(),
            events.ContextReset(),
            events.Prompted("task"),
            events.SubagentStarted("sub"),
            events.SubagentEnded("sub"),
            events.ContextFill(9, 10),
        ]
    ),
)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(any_event, max_size=10), st.sampled_from(["none", "edits", "all"]))
def test_any_events_cause_no_fault_and_reloading_changes_nothing(script: list[Event], approve: str) -> None:
    session = Session(permissions=Permissions(approve))  # It checks both at each event.
    for event in script * 4:
        session.wait(1)
        session.send(event)
    assert session.judge.state() == Judge(state=json.loads(json.dumps(session.judge.state()))).state()


def test_state_does_not_grow_with_the_run() -> None:
    judge, sizes = Judge(), []
    for index in range(3000):
        judge.judge(ToolCall(f"c{index}", "Read", Kind.READ, {"path": name(index)}))
        judge.judge(ToolCall(f"s{index}", "Agent", Kind.SUBAGENT, {"prompt": name(index)}, agent=name(index)))
        judge.judge(ToolResult(f"c{index}", page(index * 10, 10)))
        if index % 1500 == 1499:
            sizes.append(len(json.dumps(judge.state())))
    assert sizes[1] < 1.15 * sizes[0] < 250_000


@pytest.mark.parametrize("piece", ["\n", " ", "1", "<hook_context>", "tests all "])
def test_a_megabyte_of_anything_is_judged(piece: str) -> None:
    text, judge = piece * (2**20 // len(piece)), Judge()
    script = [
        ToolCall("a", "Write", Kind.EDIT, {"content": text}),
        ToolCall("b", "Bash", Kind.SHELL, {"command": text}),
        ToolCall("c", "Bash", Kind.SHELL, {"command": "pytest | tail"}),
        ToolResult("c", text, False),
        events.Closing(text),
    ]
    assert ([judge.judge(event).decisions for event in script], judge.faults) == ([[]] * 5, [])
    assert len(json.dumps(judge.state())) < 10_000


def test_state_holds_no_output() -> None:
    session = Session()
    session.sh("cat notes", "a private remark")
    assert "private" not in json.dumps(session.judge.state())


@pytest.mark.parametrize("state", [{}, {"version": 99}, {"version": 1, "agents": 3}])
def test_unusable_state_is_a_fault_and_a_fresh_start(state: dict[str, Any]) -> None:
    judge = Judge(state=state)
    assert judge.faults[0].startswith("saved state")
    assert judge.state() == Judge().state()


def test_a_custom_detector() -> None:
    def second_deploy(call: ToolCall, earlier: Sequence[CallRecord]) -> Finding | None:
        if call.args["command"] == "./deploy" and any(each.label == "./deploy" for each in earlier):
            return Finding("second_deploy", "policy", Severity.HIGH, "You have deployed already.", "Finish.")
        return None

    session = Session(extra_detectors=[second_deploy])
    assert [session.sh("./deploy") for _ in range(2)] == [None, Action.BLOCK]
    assert [finding.detector for finding in session.judge.findings()] == ["second_deploy"]


def test_a_detector_that_crashes_fails_open_and_alone() -> None:
    def broken(call: ToolCall, earlier: Sequence[CallRecord]) -> Finding | None:
        raise KeyError("oops")

    judge = Judge(extra_detectors=[broken])
    actions = [
        [each.action for each in judge.judge(ToolCall(str(n), "ls", Kind.SEARCH, {})).decisions] for n in range(4)
    ]
    assert actions == [[], [], [Action.STEER], [Action.BLOCK]]
    assert judge.faults == ["broken: KeyError: 'oops'"]


def test_every_setting_is_described_and_profiles_are_ordered() -> None:
    assert list(ABOUT) == list(Tuning._fields)
    for field, least in MINIMUM.items():
        strict, balanced, chill = (getattr(PROFILES[profile], field) for profile in ("strict", "balanced", "chill"))
        assert least <= strict <= balanced <= chill


def test_the_smallest_settings_leave_first_calls_alone() -> None:
    smallest: dict[str, Any] = dict(MINIMUM)
    session = Session(tuning=Tuning(**smallest))
    session.read("a.py", page(0))
    session.edit("a.py", "a", "b")
    session.sh("pytest", "1 passed")
    assert session.story == []


def test_importing_the_judge_loads_nothing_heavy() -> None:
    code = "import sys, guardrun.supervisor.judge.judge; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"dataclasses", "tree_sitter", "trio", "orjson", "subprocess"}.isdisjoint(loaded)
