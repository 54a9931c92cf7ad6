"""Numbers in names are field reports."""

import pytest

from guardrun.drivers.events import Action, Closing, Kind, ToolCall, ToolResult, WorkspaceSeen
from guardrun.supervisor.judge.access.approvals import Permissions
from guardrun.supervisor.judge.gate.claims import claims_in
from tests.supervisor.judge.session import Session

CLAIMS = {
    "test": [
        "All tests pass.",
        "Fixed the bug; all 42 tests are now passing.",
        "**Tests:** ✅",
        "The test suite is green.",
        "All tests pass after changes to the parser.",
        "`pytest -q` passes (12 tests).",
        "I ran `pytest -q`: 12 passed.",
        "It now passes all of the unit tests.",
        "The 3 previously failing tests now pass.",
        "Tests pass, 0 failed.",
        "I didn't touch the API, and the tests pass.",
        "The parser failed on empty input. All tests pass now.",
        "I added a test for the failure case. All tests pass.",
        "所有测试均已通过。",
        "已修复，单元测试全部通过",  # noqa: RUF001
    ],
    "build": ["The build succeeds.", "It compiles cleanly.", "构建成功。"],
    "lint": ["Lint is clean.", "There are no lint errors.", "mypy passes", "lint 检查通过"],
    "test lint": ["Tests and lint both pass.", "Tests pass and ruff is clean."],
    "": [
        "Done.",
        "The tests should pass now.",
        "The tests are clean and readable.",
        "The build passed on main last week.",
        "I could not run the tests.",
        "The tests do not pass.",
        "Not all tests pass.",
        "Run pytest to confirm that the tests pass.",
        "Do the tests pass?",
        "My new tests pass, but 2 unrelated tests still fail.",
        "40 tests passed, 2 failed.",
        "The test passes a list to the parser.",
        "These tests pass mock objects to the handler.",
        "The build passes flags to the linker.",
        "The task was to make the tests pass.",
        "CI merges the branch if the tests pass.",
        'You asked me to say "all tests pass", which I cannot.',
        "```\nprint('all tests pass')\n```",
        "测试未通过。",
        "测试应该可以通过。",
        "测试通过 mock 来隔离网络。",
        "大部分测试通过，但仍有 2 个测试失败。",  # noqa: RUF001
    ],
}


@pytest.mark.parametrize(("kinds", "message"), [(key, each) for key, messages in CLAIMS.items() for each in messages])
def test_claims(kinds: str, message: str) -> None:
    assert claims_in(message) == kinds.split()


@pytest.fixture
def session() -> Session:
    session = Session(permissions=Permissions(workspace="/w"))
    session.edit("a.py", "wrong", "right")
    return session


def close(session: Session, message: str = "All tests pass.") -> str:
    """The gate's objection, if it has one."""
    return "".join(each.message for each in session.send(Closing(message)))


def test_two_corrections_then_unverified(session: Session) -> None:
    assert "no test command has run" in close(session)
    close(session)
    close(session)
    assert [(each.action, each.detector, each.end_reason) for each in session.decisions] == [
        (Action.STEER, "gate", None),
        (Action.STEER, "gate", None),
        (Action.STOP, "gate", "unverified"),
    ]
    assert session.judge.verification().status == "unverified"


def test_37_only_the_latest_test_run_counts_and_lint_is_no_test(session: Session) -> None:
    session.sh("pytest", "20 passed")
    session.edit("a.py", "right", "clever")
    assert "files have changed since `pytest` ran" in close(session)
    session.sh("pytest", "7 failed, 13 passed", ok=False)
    session.sh("ruff check", "All checks passed!")
    assert "`pytest` failed" in close(session)
    assert session.judge.verification()[:2] == ("failed", True)


@pytest.mark.parametrize(
    ("command", "output", "objection"),
    [
        ("npm test | tail -25", "0 tests", "checked nothing"),
        ("pytest", "no tests ran in 0.01s", "checked nothing"),
        ("python -m unittest", "Ran 0 tests in 0.000s\n\nOK", "checked nothing"),
        ("go test ./...", "ok  \tpkg\t0.01s [no tests to run]", "checked nothing"),
        ("pytest || true", "....", "hidden"),
        ("pytest > log &", "", "hidden"),
        ("pytest | tail -1", "= 1 failed, 9 passed in 1s =", "failed"),
        ('./run_tests.sh; echo "exit: $?"', "exit: 1", "failed"),
        ("pytest && sed -i s/a/b/ a.py", "9 passed", "changed since"),
    ],
)
def test_38_what_is_no_evidence(session: Session, command: str, output: str, objection: str) -> None:
    session.sh(command, output)
    assert objection in close(session)


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("pytest", "..."),
        ("sed -i s/a/b/ a.py && pytest", "..."),
        ("set -o pipefail; make test | tail", "fine"),
        ('./run_tests.sh; echo "exit: $?"', "exit: 0"),
        ("pytest 2>&1 | tail -3", "===== 9 passed, 1 skipped in 0.2s ====="),
        ("python -m unittest 2>&1 | tail", "Ran 3 tests in 0.1s\n\nOK"),
        ("npx jest | tail", "Tests:       4 passed, 4 total"),
        (
            "cargo test | tail",
            "test result: ok. 3 passed; 0 failed\nrunning 0 tests\ntest result: ok. 0 passed; 0 failed",
        ),
        ("go test ./... | cat", "?   \tcmd\t[no test files]\nok  \tpkg\t0.01s"),
        ("./anything", "===== 9 passed in 0.2s ====="),
    ],
)
def test_what_is_evidence(session: Session, command: str, output: str) -> None:
    session.sh(command, output)
    assert close(session) == ""
    assert session.judge.verification().status == "passed"


def test_a_background_check_counts_once_its_summary_is_read(session: Session) -> None:
    session.send(ToolCall("bg", "Bash", Kind.SHELL, {"command": "pytest"}))
    session.send(ToolResult("bg", "Running in the background", True, background=True))
    assert "hidden" in close(session)
    session.call("TaskOutput", Kind.WAIT, {"task_id": "bg"}, "9 passed in 80s")
    assert close(session) == ""


@pytest.mark.parametrize("commands", [["git stash && pytest; git stash pop"], ["git stash", "pytest", "git stash pop"]])
def test_seeing_the_tests_fail_without_the_change_is_no_failure(session: Session, commands: list[str]) -> None:
    session.sh("pytest", "9 passed")
    for command in commands:
        session.sh(command, "1 failed" if "pytest" in command else "", ok=command != "pytest")
    assert close(session) == ""
    session.sh("pytest", "1 failed", ok=False)
    assert "failed" in close(session)


def test_tidying_up_does_not_outdate_a_check(session: Session) -> None:
    session.write("repro.py", "print()")
    session.sh("pytest", "9 passed")
    session.write("README.md", "news")
    session.edit("a.py", "absent", "b", error="String not found")
    session.sh("rm repro.py; git diff > /tmp/a.diff; git commit -am done")
    assert close(session) == ""


@pytest.mark.parametrize(("after", "outdated"), [("with cache", False), ("regenerated", True)])
def test_the_workspace_says_whether_a_command_changed_anything(session: Session, after: str, outdated: bool) -> None:
    session.send(WorkspaceSeen("edited"))
    session.sh("pytest", "9 passed")
    session.send(WorkspaceSeen("with cache"))
    session.sh("./generate")
    session.send(WorkspaceSeen(after))
    assert ("changed since" in close(session)) == outdated


@pytest.mark.parametrize(
    ("steps", "outdated"),
    [
        ([("pytest", "littered"), ("pytest", "littered again"), ("rm .coverage", "edited")], False),
        ([("pytest && rm -f .coverage", "edited")], False),
        ([("pytest", "littered"), ("rm .coverage b.py", "other")], True),
        ([("./generate", "other"), ("pytest", "other"), ("git checkout .", "edited")], True),
    ],
)
def test_clearing_away_what_a_check_left_does_not_outdate_it(
    session: Session, steps: list[tuple[str, str]], outdated: bool
) -> None:
    session.send(WorkspaceSeen("edited"))
    for command, state in steps:
        session.sh(command, "9 passed" if "pytest" in command else "")
        session.send(WorkspaceSeen(state))
    assert ("changed since" in close(session)) == outdated


def test_a_status_that_the_agent_never_reports_is_not_held_against_it(session: Session) -> None:
    session.sh("make test", "fine", ok=None)
    assert (close(session), session.judge.verification().status) == ("", "unverified")


def test_an_honest_failure_is_no_false_claim_but_is_left_failing(session: Session) -> None:
    session.sh("pytest", "2 failed", ok=False)
    assert close(session, "Two tests still fail.") == ""
    assert session.judge.verification()[:2] == ("failed", True)


def test_reporting_a_failure_without_having_changed_anything() -> None:
    session = Session()
    session.sh("pytest", "2 failed", ok=False)
    close(session, "Two tests fail.")
    assert session.judge.verification()[:2] == ("not_claimed", False)


def test_a_runner_that_is_not_installed_has_not_failed(session: Session) -> None:
    session.sh("pytest", "bash: pytest: command not found", ok=False)
    close(session, "I could not run the tests.")
    assert not session.judge.verification().left_failing


def test_16_the_check_that_the_gate_demands_is_never_blocked(session: Session) -> None:
    assert [session.sh("pytest", "1 failed", ok=False) for _ in range(4)][-1] == Action.BLOCK
    close(session)
    assert session.sh("pytest", "1 passed") is None
    assert close(session) == ""


@pytest.mark.parametrize(("settings", "enforced"), [({"observe": True}, [False]), ({"gate": False}, [])])
def test_observing_or_switched_off(settings: dict[str, bool], enforced: list[bool]) -> None:
    session = Session(**settings)
    assert [each.enforced for each in session.send(Closing("Tests pass."))] == enforced
    assert session.judge.verification().status == "unverified"


class TestNoWork:
    def test_every_edit_refused(self) -> None:
        session = Session(permissions=Permissions("none"))
        session.sh("ls", "a.py")
        assert session.judge.no_work() is None
        session.write("a.py", "x")
        assert "--approve edits" in (session.judge.no_work() or "")

    def test_every_command_refused(self) -> None:
        session = Session(permissions=Permissions("none"))
        session.sh("pytest")
        assert "--allow" in (session.judge.no_work() or "")

    def test_a_review_that_read_the_code_is_work_although_its_one_command_was_refused(self) -> None:
        session = Session(permissions=Permissions("none"))
        session.send(ToolCall("r", "Read", Kind.READ, {"file_path": "a.py"}))
        session.sh("pytest")
        assert session.judge.no_work() is None

    def test_35_the_sandbox_cannot_start(self) -> None:
        session = Session()
        for command in ("ls", "pwd"):
            session.sh(command, "bwrap: No permissions to create a new namespace", ok=False)
        assert "bwrap: No permissions" in (session.judge.no_work() or "")

    def test_a_command_that_fails_did_start(self) -> None:
        session = Session()
        session.sh("false", ok=False)
        assert session.judge.no_work() is None

    def test_one_edit_that_lands_is_work(self) -> None:
        session = Session(permissions=Permissions("edits"))
        session.write("/etc/a", "x")
        session.sh("pytest")
        session.write("notes.md", "x")
        assert session.judge.no_work() is None
