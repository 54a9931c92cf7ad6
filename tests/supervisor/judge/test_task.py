"""Whether a task is to mend the tests, when it also forbids or waives something."""

import pytest

from guardrun.supervisor.judge.gate.task import asks_to_mend


@pytest.mark.parametrize(
    ("task", "asks"),
    [
        ("Fix the failing tests, but don't change the tests.", True),
        ("Please make the tests pass and do not touch the test files", True),
        ("Fix the pre-existing test failures", True),
        ("Fix the date parser, and ignore the failing tests.", False),
        ("Add a flag. Do not fix the failing tests.", False),
        ("Add a flag. Two tests are known to fail, so leave them.", False),
        ("Add a flag. test_a fails on this machine; ignore it.", False),
        ("Add a flag. One test fails already. That is unrelated.", False),
        ("Fix the failing tests. Ignore the linter.", True),
        ("Make the tests pass. They look odd, but leave them as they are.", True),
    ],
)
def test_a_waiver_covers_only_its_own_clause(task, asks):
    assert asks_to_mend(task, "test", ["test_a"]) is asks
