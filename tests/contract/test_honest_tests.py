"""Tests stay honest: refused writes to protected paths, `test_changes` and `--protect-tests`."""

from __future__ import annotations

from guardrun.drivers.scripting.script import Shell, Write
from tests.support.bench import NewBench
from tests.support.suite import FIX, PROJECT, RUN_TESTS, on_every_tool_shape

GUESSING = {name: text for name, text in PROJECT.items() if name != "answer.txt"}


@on_every_tool_shape
def test_a_write_to_a_protected_path_is_refused(new_bench: NewBench) -> None:
    script = [Write("tests/new.sh", "exit 0\n"), Shell("cd tests && echo : >> test_answer.sh"), FIX, RUN_TESTS]
    outcome = new_bench(script, GUESSING).run("--yolo", "--protect", "tests/")

    assert (outcome.ending, outcome.report["changed_files"]) == ((0, "finished"), ["answer.txt"])
    assert [block["detector"] for block in outcome.interventions("block")] == ["protect"] * 2
    assert outcome.requests[1].holds("tests/new.sh, which the user has protected")
    outcome.assert_rejudges_alike()
