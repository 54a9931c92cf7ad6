"""What is peculiar to the real Gemini CLI."""

from guardrun.drivers.scripting.script import Write
from tests.support.agents import Agent
from tests.support.suite import on

pytestmark = on([Agent("gemini")])


def test_its_refusal_to_edit_a_build_file_is_reported_as_its_own(new_bench):
    outcome = new_bench([Write("pyproject.toml", "[project]\n")]).run("--yolo", "--model", "auto")

    assert outcome.ending == (1, "no_work")
    assert "not by guard" in outcome.report["detail"] and "build configuration" in outcome.report["detail"]
    assert "Gemini CLI itself refused" in outcome.stderr
    assert outcome.report["model"].startswith("gemini-")
