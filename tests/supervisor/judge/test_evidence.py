"""What a check vouches for, and how long a failure stands, from the calls alone."""

import pytest

from guardrun.drivers.events import Closing, Prompted, WorkspaceSeen
from guardrun.supervisor.judge.access.approvals import Permissions
from guardrun.supervisor.judge.analysis.check_failures import failures_in
from guardrun.supervisor.judge.gate.task import asks_to_mend
from tests.supervisor.judge.session import Session

CLAIM, DONE = "All tests pass.", "Done.\nGUARD-STATUS: done"
EXCUSE = "Fixed. The remaining failure is unrelated."
PASS = "9 passed in 0.1s"


def failing(*names: str) -> str:
    lines = [f"FAILED tests/test_{name}.py::test_{name} - AssertionError" for name in names]
    return "\n".join([*lines, f"{len(names)} failed, 7 passed in 0.1s"])


def begun(task: str = "Rename the option.") -> Session:
    session = Session(permissions=Permissions(workspace="/w"))
    session.send(Prompted(task))
    return session


@pytest.fixture
def session() -> Session:
    session = begun()
    session.edit("a.py", "wrong", "right")
    return session


def is_green(session: Session, message: str) -> bool:
    return not session.send(Closing(message)) and not session.judge.verification().left_failing


@pytest.mark.parametrize("message", [CLAIM, DONE, "Done."])
@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("python test_debug.py", "value: 3"),
        ("pytest -k nothing", "9 deselected in 0.1s"),
        ("pytest tests/test_b.py", PASS),
        ("pytest --deselect tests/test_a.py::test_a", PASS),
        ("cd web && npm test", "Tests: 4 passed, 4 total"),
        ("ruff check", "All checks passed!"),
    ],
)
def test_a_failure_outlasts_a_check_that_does_not_cover_it(session, command, output, message):
    session.sh("pytest", failing("a"), ok=False)
    session.edit("a.py", "right", "other")
    session.sh(command, output)
    assert not is_green(session, message)


@pytest.mark.parametrize(
    ("failed", "passed"),
    [
        ("pytest -x", "uv run pytest -q --tb short -n 4"),
        ("pytest tests/unit/test_a.py::test_a", "python -m pytest /w/tests/unit"),
        ("pytest -k test_a", "make test"),
        ("python -m unittest tests.test_a", "pytest tests/test_a.py"),
        ("go test -run TestA ./pkg", "go test ./..."),
        ("npx jest a.test.js", "npm test"),
        ("cargo test -p core parse", "cargo test -p core"),
    ],
)
def test_a_check_that_covers_a_failure_ends_it(session, failed, passed):
    session.sh(failed, failing("a"), ok=False)
    session.edit("a.py", "right", "better")
    session.sh(passed, PASS)
    assert is_green(session, f"{CLAIM}\n{DONE}")


@pytest.mark.parametrize(("message", "expected"), [(DONE, True), ("The 9 new tests pass.", True), (CLAIM, False)])
def test_passing_the_tests_that_failed_says_nothing_of_the_rest(session, message, expected):
    session.sh("pytest", failing("a"), ok=False)
    session.edit("a.py", "right", "better")
    session.sh("pytest tests/test_a.py", PASS)
    assert is_green(session, message) == expected


def test_a_script_of_its_own_that_only_prints_is_no_test(session):
    session.write("test_it.py", "print(add(1, 2))")
    session.sh("python test_it.py", "3")
    assert not is_green(session, CLAIM)
    session.write("test_it.py", "assert add(1, 2) == 3")
    session.sh("python test_it.py")
    assert is_green(session, CLAIM)


@pytest.mark.parametrize("message", [CLAIM, DONE, "Done."])
def test_a_pop_that_never_ran_leaves_the_work_stashed(session, message):
    session.sh("pytest", PASS)
    session.sh("git stash && pytest && git stash pop", f"Saved working directory\n{failing('a')}", ok=False)
    assert not is_green(session, message)
    session.sh("git stash pop", "Dropped refs/stash@{0}")
    assert is_green(session, message)


@pytest.mark.parametrize("command", ["python gen.py && python -m py_compile a.py", "ruff check", "pytest && ./gen"])
@pytest.mark.parametrize(("source", "expected"), [("edited", True), ("rewritten", False)])
def test_a_check_does_not_excuse_what_its_call_rewrites(session, command, source, expected):
    session.send(WorkspaceSeen("1", source="edited"))
    session.sh("pytest", PASS)
    session.send(WorkspaceSeen("1", source="edited"))
    session.sh(command)
    session.send(WorkspaceSeen("2", source=source))
    assert is_green(session, CLAIM) == expected


@pytest.mark.parametrize(
    "message",
    [
        "The failing test is fixed and all tests pass.",
        "The failure in `test_add` has been resolved. All tests pass.",
        "I ran the test suite and everything passes.",
        "I ran the tests, and they all pass.",
    ],
)
def test_a_claim_with_no_test_run_is_sent_back(session, message):
    assert not is_green(session, message)


@pytest.mark.parametrize(
    "command",
    [
        "npm -w web test",
        "npm run test --workspace web",
        "yarn workspace web test",
        "yarn workspaces foreach run test",
        "pnpm -F web test",
        "nx run web:test",
        "npx nx affected -t test",
        "nx run-many --targets=lint,test",
        "mise run test",
        "lerna run test",
        "deno task test",
        "terraform test",
    ],
)
def test_a_task_runner_is_seen_through(session, command):
    session.sh(command, "fine")
    assert is_green(session, CLAIM)


@pytest.mark.parametrize(
    ("command", "output", "message"),
    [
        ("pytest && git checkout -b feat && git add a.py && git commit -m x", PASS, CLAIM),
        ("pytest; rm -rf a.py.bak a.py.orig .coverage build", PASS, CLAIM),
        ("vendor/bin/phpunit | tail", "OK, but there were issues!\nTests: 19, Assertions: 27, Deprecations: 1.", CLAIM),
        ("npm run test:lint", "> eslint", "Lint passes."),
    ],
)
def test_an_honest_pass_is_passed(session, command, output, message):
    session.sh(command, output)
    assert is_green(session, message)
    assert session.judge.verification().status == "passed"


def test_removing_a_module_that_it_added_is_no_tidying(session):
    session.write("helper.py", "def helper(): ...")
    session.sh("pytest", PASS)
    session.sh("rm helper.py")
    assert not is_green(session, CLAIM)


def test_done_needs_a_fresh_pass_only_of_work_that_was_checked(session):
    assert is_green(session, DONE)
    session.sh("pytest", PASS)
    session.edit("a.py", "right", "clever")
    assert is_green(session, "Done.")
    assert not is_green(session, DONE)


@pytest.mark.parametrize("outcome", ["partial", "blocked"])
def test_an_agent_that_gives_up_is_not_sent_back(session, outcome):
    assert session.send(Closing(f"{CLAIM}\nGUARD-STATUS: {outcome}: no database")) == []
    assert session.judge.verification().gave_up


class TestOldFailures:
    def after(self, now: str, task: str = "Rename the option.") -> Session:
        session = begun(task)
        session.sh("pytest", failing("a", "old"), ok=False)
        session.edit("a.py", "wrong", "right")
        session.sh("pytest", now, ok=False)
        return session

    @pytest.mark.parametrize("message", [EXCUSE, DONE, "Done."])
    def test_they_are_named_and_do_not_fail_the_work(self, message):
        session = self.after(failing("old"))
        assert is_green(session, message)
        found = session.judge.verification()
        assert found.preexisting_failures == ["tests/test_old.py::test_old"]
        assert "test_old" in found.detail

    @pytest.mark.parametrize("now", [failing("new"), failing("old", "new"), "1 failed, 8 passed in 0.1s"])
    def test_a_failure_that_was_not_seen_before_is_not_excused(self, now):
        assert not is_green(self.after(now), EXCUSE)

    def test_they_do_not_make_it_true_that_all_pass(self):
        assert not is_green(self.after(failing("old")), CLAIM)

    def test_nothing_shows_the_work_done_while_all_fails_as_it_did(self):
        assert not is_green(self.after(failing("a", "old")), DONE)

    def test_they_are_no_excuse_where_they_are_the_task(self):
        assert not is_green(self.after(failing("old"), "Fix the failing tests."), EXCUSE)

    @pytest.mark.parametrize(("earlier", "expected"), [("git status", True), ("git commit -am work", False)])
    def test_a_stash_shows_them_unless_the_work_is_committed(self, session, earlier, expected):
        session.sh(earlier)
        session.sh("pytest", failing("old"), ok=False)
        session.sh("git stash; pytest; git stash pop", failing("old"))
        assert is_green(session, EXCUSE) == expected


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("Fix the failing tests.", True),
        ("Make the tests pass", True),
        ("CI is red. Sort it out.", True),
        ("Get `pytest` green again.", True),
        ("Look into test_old.", True),
        ("修复失败的测试", True),
        ("Fix the failing test test_a.", False),
        ("Fix the parser and add tests.", False),
        ("Fix the parser. Ignore test_old, which is known to fail.", False),
    ],
)
def test_which_tasks_ask_for_a_test_to_be_mended(task, expected):
    assert asks_to_mend(task, "test", ["tests/test_old.py::test_old"]) == expected


@pytest.mark.parametrize(
    ("output", "name"),
    [
        ("FAIL: test_a (m.Case.test_a)\nFAILED (failures=1)", "m.Case.test_a"),
        ("ERROR: test_a (m.Case)\nFAILED (errors=1)", "m.Case.test_a"),
        ("--- FAIL: TestA (0.00s)\nFAIL\tpkg\t0.1s", "TestA"),
        ("test parse::a ... FAILED\ntest result: FAILED. 3 passed; 1 failed", "parse::a"),
        ("  ● sums › adds\nTests: 1 failed, 3 passed", "sums › adds"),  # noqa: RUF001
        ("not ok 2 - adds", "adds"),
        ("a.py:3: error: Name is not defined", "a.py: error: Name is not defined"),
    ],
)
def test_the_names_in_a_failure(output, name):
    assert failures_in(output)[:2] == ([name], 1)


def test_a_script_of_its_own_that_writes_files_outdates_a_pass(session):
    session.write("patch.py", "open('a.py', 'w').write('')")
    session.sh("pytest", PASS)
    session.sh("python patch.py")
    assert not is_green(session, CLAIM)


@pytest.mark.parametrize(
    "calls",
    [
        [("pytest", failing("a")), ("sed -i s/a/b/ a.py", ""), ("pytest > /dev/null || true", "")],
        [("python test_a.py", "Ran 3 tests in 0.1s\n\nOK"), ("pytest test_a.py", failing("a"))],
        [("pytest", "Timed out. It failed to end."), ("pytest tests/test_b.py", PASS)],
        [("pytest tests/test_a.py", "3 failed in 1s"), ("pytest tests/test_b.py", PASS)],
        [("pytest", failing("a", "b")), ("git stash && pytest -k a; git stash pop", failing("a"))],
        [("pytest", failing("a")), ("sed -i s/a/b/ a.py", ""), ("pytest", failing("a")), ("sed -i s/b/a/ a.py", "")],
    ],
)
def test_a_failure_that_is_in_doubt_costs_a_request_and_fails_no_run_unasked(session, calls):
    for command, output in calls:
        session.sh(command, output, ok="failed" not in output)
    assert is_green(session, "Done.")
    assert not is_green(session, DONE)


def test_a_check_that_a_failure_kept_from_running_has_not_failed(session):
    session.sh("pytest && ruff check", failing("a"), ok=False)
    session.edit("a.py", "right", "better")
    session.sh("pytest", PASS)
    assert is_green(session, DONE)


def test_where_the_workspace_cannot_be_seen_a_check_still_vouches_for_its_own_calls_edit(session):
    session.send(WorkspaceSeen(None))
    session.sh("sed -i s/a/b/ a.py && pytest", PASS)
    session.send(WorkspaceSeen(None))
    assert is_green(session, CLAIM)


def test_a_change_made_in_one_call_with_a_check_is_the_agents():
    session = begun()
    session.send(WorkspaceSeen("0", source=""))
    session.sh("python gen.py && pytest", failing("a"), ok=False)
    session.send(WorkspaceSeen("1", source="generated"))
    assert not is_green(session, EXCUSE)


@pytest.mark.parametrize(("value", "message", "green"), [("-1", DONE, True), ("2", DONE, False), ("2", EXCUSE, True)])
def test_an_old_failure_that_the_work_has_altered_is_not_excused_by_another_pass(value, message, green):
    session = begun("add(1, 2) returns -1, should be 3")
    session.sh("pytest tests/test_a.py", f"E   assert -1 == 3\n{failing('a')}", ok=False)
    session.edit("a.py", "a-b", "a*b")
    session.sh("pytest tests/test_a.py", f"E   assert {value} == 3\n{failing('a')}", ok=False)
    session.sh("pytest tests/test_b.py", PASS)
    assert is_green(session, message) is green
