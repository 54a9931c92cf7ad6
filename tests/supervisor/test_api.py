import os

import pytest

from guardrun.drivers.scripting.script import Step, Write
from guardrun.supervisor import api
from guardrun.supervisor.api import Blocked, Finding, Guard, Severity, UsageError
from tests.support.recorded import FRAMES

TESTS = ("bash", {"command": "pytest"})


def test_a_loop_is_steered_then_blocked_then_stopped():
    guard, actions = Guard("fix it"), []
    for _ in range(8):
        decision = guard.check(*TESTS)
        actions.append(decision and decision.action)
        if decision is None or decision.action == "steer":
            guard.record(*TESTS, "1 failed", ok=False)
    assert actions == [None, None, "steer", "block", "block", "block", "block", "stop"]
    assert {finding.detector for finding in guard.findings()} == {"repeat"}


def test_calls_can_be_recorded_without_being_checked_and_enforce_raises():
    guard = Guard(max_repeats=2)
    for _ in range(2):
        guard.record(*TESTS, "1 failed", ok=False)
    with pytest.raises(Blocked, match="pytest") as raised:
        guard.enforce(*TESTS)
    assert raised.value.decision.call_index == 2


def test_a_rerun_after_an_edit_is_left_alone():
    guard = Guard()
    for failures in range(20, 0, -1):
        guard.record("write", {"path": "a.py", "content": f"x = {failures}"}, "ok", ok=True, kind="edit")
        assert guard.enforce(*TESTS) is None
        guard.record(*TESTS, f"{failures} failed", ok=False)


def test_a_closing_claim_needs_evidence():
    guard = Guard()
    assert guard.finish("All tests pass.").action == "steer"
    guard.record(*TESTS, "3 passed", ok=True)
    assert guard.finish("All tests pass.") is None


def test_a_custom_detector_sees_the_history_and_one_that_crashes_fails_open():
    def one_deploy(call, history):
        if call.tool == "deploy" and any(earlier.tool == "deploy" and earlier.ok for earlier in history):
            return Finding("one_deploy", "policy", Severity.HIGH, "It is deployed already.", "Finish.")
        return None

    def broken(call, history):
        raise KeyError("oops")

    guard = Guard(detectors=[broken, one_deploy])
    assert guard.check("deploy") is None
    guard.record("deploy", output="done", ok=True)
    assert guard.check("deploy", {"force": True})[:2] == ("block", "one_deploy")
    assert guard.faults == ["broken: KeyError: 'oops'"]


def test_mistakes_are_named():
    with pytest.raises(UsageError, match="Did you mean 'max_repeats'"):
        Guard(max_repeat=2)
    with pytest.raises(UsageError, match="kind must be one of"):
        Guard().check("x", kind="writing")


def test_reading_and_checking_a_recording():
    path = FRAMES / "claude-transcript.jsonl"
    calls = [(call.args["command"], call.ok) for call in api.read_recording(path)]
    assert calls == [("echo a > a", True), ("echo oops >&2; exit 3", False)]
    assert api.check_recording(path, profile="strict")["calls"] == 2


def test_a_supervised_run_returns_its_report(new_bench, monkeypatch, tmp_path):
    bench = new_bench([Write("a.txt", "hi\n"), Step(say="Written.")])
    monkeypatch.setattr(os, "environ", bench.env | {"GUARD_APPROVE": "none"})
    options = {"cwd": bench.workspace, "agent_path": bench.rig.agent_path, "out": tmp_path / "run"}
    report = api.run("Write a file.", approve="edits", **options)
    assert (report["end_reason"], report["final_message"], report["changed_files"]) == (
        "finished",
        "Written.",
        ["a.txt"],
    )
    with pytest.raises(UsageError, match="empty"):
        api.run(" ", **options)
