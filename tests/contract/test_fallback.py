"""Handing a task to the next agent, and waiting for a quota."""

from __future__ import annotations

from itertools import chain, repeat

from guardrun.drivers.scripting.script import HttpError, Shell, Step, Write
from guardrun.supervisor.bench.model_server import serving
from guardrun.supervisor.bench.rig import program_behind, recipe_of
from tests.support.agents import Agent, require
from tests.support.bench import PROMPT, NewBench, Outcome
from tests.support.suite import CHECK_STATUS, PROJECT, on

SPENT = HttpError(429, quota_spent=True)
OTHER = "claude-haiku-4-5"


def launches(outcome: Outcome) -> list[tuple[str, str]]:
    assert sum(each["steps"] for each in outcome.report["launches"]) == outcome.report["steps"]
    return [(each["harness"], each["end_reason"]) for each in outcome.report["launches"]]


@on([Agent("claude")])
def test_codex_takes_over_from_claude_code_and_each_is_confined_to_its_own_login(new_bench: NewBench) -> None:
    def look(name: str) -> Shell:
        logins = "cat ~/.claude/.credentials.json ~/.codex/.credentials.json"
        return Shell(f"({logins}; env | grep -o '^[A-Z]*_API_KEY'; echo x >> kept.txt) > {name} 2>/dev/null; true")

    require("codex")
    bench = new_bench(chain([look("first")], repeat(SPENT)), {"kept.txt": "kept\n"})
    recipe = recipe_of(program_behind("codex"))
    with serving(recipe.api, [look("second")]) as codex:
        config = recipe.configure(codex.url, "gpt-5.5")
        logins = {f".{name}/.credentials.json": f'{{"of": "{name}"}}\n' for name in ("claude", "codex")}
        (bench.rig.home / ".codex").mkdir()
        for name, text in {**config.files, **logins}.items():
            bench.configure(bench.rig.home / name, text)
        bench.env |= config.env
        flags = ["--approve=workspace", "--agent-arg=--verbose", "--max-cost=5", "--verify=test -e second"]
        outcome = bench.run(*flags, "--fallback=codex")

    report = outcome.report
    assert (outcome.ending, launches(outcome)) == ((0, "finished"), [("claude", "rate_limited"), ("codex", "finished")])
    assert bench.lines("first") == ['{"of": "claude"}', "ANTHROPIC_API_KEY"]
    assert bench.lines("second") == ['{"of": "codex"}', "SCRIPTED_API_KEY"]
    assert codex.requests[0].body["model"] == report["model"] == "gpt-5.5"
    assert [
        text for text in (PROMPT, "`first`", "rate_limited", "GUARD-STATUS") if not codex.requests[0].holds(text)
    ] == []
    assert report["usage"]["output_tokens"] == bench.model.tokens.output_tokens + codex.tokens.output_tokens
    assert report["usage"]["cost_estimated"]
    assert {"first", "second"} <= set(report["changed_files"])
    assert "Codex takes over from Claude Code" in bench.guard("replay", outcome.folder).stdout


def test_a_loop_and_a_failed_check_are_not_held_against_the_next_model(new_bench: NewBench) -> None:
    mending = iter([CHECK_STATUS, Write("mended", "yes\n"), Step(say="Mended.")])
    moves = {OTHER: repeat(Step(say="I am sure that it works. " * 20)), "local:7b": mending}
    bench = new_bench(repeat(lambda request: next(moves.get(request.body["model"], repeat(CHECK_STATUS)))), PROJECT)
    check = "--verify=test -e mended || ! echo not $((6 * 7))"
    outcome = bench.run("--yolo", check, f"--fallback=claude:{OTHER}", "--fallback=claude:local:7b")

    report = outcome.report
    assert launches(outcome) == [("claude", "loop"), ("claude", "verify_failed"), ("claude", "finished")]
    assert [each["steps"] for each in report["launches"][1:]] == [3, 3]
    assert len({each["session_id"] for each in report["launches"]}) == 3
    assert (outcome.ending, report["final_message"], report["verification"]["rounds"]) == (
        (0, "finished"),
        "Mended.",
        0,
    )
    assert outcome.requests[-1].holds("not 42")
    assert max(each["call_index"] for each in report["interventions"]) < report["tool_calls"] - 2
    assert "claude:local:7b (finished, 3 steps)" in outcome.stderr
