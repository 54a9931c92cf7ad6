"""Handing a task to the next agent, and waiting for a quota."""

from __future__ import annotations

import os
from contextlib import ExitStack
from itertools import chain, repeat
from pathlib import Path

import pytest

from guardrun.drivers.registry import PROGRAMS
from guardrun.drivers.scripting.script import HttpError, Request, Shell, Step, Write
from guardrun.supervisor.bench.model_server import serving
from guardrun.supervisor.bench.rig import program_behind, recipe_of
from tests.support.agents import Agent, require
from tests.support.bench import PROMPT, Bench, NewBench, Outcome
from tests.support.machines import require_confinement
from tests.support.suite import CHECK_STATUS, PROJECT, new_work, on
from tests.support.tools import fake_program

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
    require_confinement()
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


@on([Agent("qwen")])
def test_agents_of_one_protocol_hand_over_to_each_other_and_the_last_is_held_to_the_schema(new_bench: NewBench) -> None:
    answers = [Step(say='{"verdikt": 1}'), Step(say='{"verdict": 1}')]
    scripts = {
        "opencode": chain([Shell("touch second")], repeat(SPENT)),
        "copilot": [Shell("touch third"), *answers],
    }
    bench = new_bench(chain([Shell("touch first")], repeat(SPENT)), {"schema.json": '{"required": ["verdict"]}'})
    with ExitStack() as stack:
        models = {}
        for name, script in scripts.items():
            require(name)
            recipe = recipe_of(program_behind(name))
            models[name] = stack.enter_context(serving(recipe.api, script))
            config = recipe.configure(models[name].url, recipe.model)
            for path, text in config.files.items():
                (bench.rig.home / path).parent.mkdir(parents=True, exist_ok=True)
                bench.configure(bench.rig.home / path, text)
            bench.env |= config.env
        outcome = bench.run("--yolo", "--output-schema=schema.json", "--fallback=opencode", "--fallback=copilot")

    assert launches(outcome) == [("qwen", "rate_limited"), ("opencode", "rate_limited"), ("copilot", "finished")]
    assert (outcome.exit_code, outcome.report["structured_output"]) == (0, {"verdict": 1})
    assert outcome.report["changed_files"] == ["first", "second", "third"]
    assert models["opencode"].requests[0].holds("`first`") and models["copilot"].requests[0].holds("`second`")
    assert models["copilot"].requests[-1].holds("'verdict' is a required property")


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


def test_a_fallback_that_only_talks_does_not_make_half_done_work_green(new_bench: NewBench) -> None:
    bench = new_bench([Write("half.txt", "half\n"), SPENT])
    outcome = bench.run("--yolo", "--require-change", f"--fallback=claude:{OTHER}")

    assert launches(outcome) == [("claude", "rate_limited"), ("claude", "incomplete")]
    assert outcome.exit_code and outcome.requests[-1].holds("you have made no call")


def test_nor_does_a_fresh_session_that_says_nothing(new_bench: NewBench) -> None:
    def loop_until_resumed(_: Request) -> Step | Shell:
        return Step(say="") if any(each.holds("An earlier attempt") for each in bench.model.requests) else CHECK_STATUS

    bench = new_bench(chain([Write("half.txt", "half\n")], repeat(loop_until_resumed)), PROJECT)
    first = bench.run("--yolo", "--require-change", "--auto-resume=1")
    second = bench.run("--yolo", "--resume", str(first.folder), prompt=None)

    assert launches(first) + launches(second) == [("claude", "loop"), ("claude", "no_work"), ("claude", "no_work")]


def test_a_check_that_passed_does_not_vouch_for_later_changes(new_bench: NewBench) -> None:
    bench = new_bench([Write("a.txt", "a\n"), Step(say="Shall I go on?"), Write("a.txt", "b\n"), SPENT])
    outcome = bench.run("--yolo", "--verify=grep a a.txt")

    assert (outcome.ending, outcome.report["verification"]["status"]) == ((75, "rate_limited"), "unverified")


@pytest.mark.parametrize(
    ("flags", "code", "said"),
    [
        (["--fallback=cursor"], 64, "not 'cursor'"),
        (["--fallback=kimi"], 127, "--fallback kimi: `kimi` was not found"),
        (["--fallback=codex:home-made", "--max-cost=1"], 64, "'home-made' has no known price"),
        (["--fallback=codex", "--approve=workspace"], 64, "--fallback codex: You chose a sandbox"),
    ],
)
def test_fallbacks_are_checked_before_any_request(new_bench: NewBench, flags: list[str], code: int, said: str) -> None:
    bench = new_bench(files={".codex/config.toml": 'sandbox_mode = "read-only"\n'})
    bench.env["PATH"] = f"{fake_program(bench.rig.root / 'bin', 'codex', 'exit 1').parent}:{os.defpath}"
    outcome = bench.run(*flags)
    assert (outcome.exit_code, outcome.requests) == (code, []) and said in outcome.stderr


def with_old_codex(bench: Bench) -> Path:
    """It records any call but that for its version."""
    script = '[ "$1" = --version ] && exec echo codex-cli 0.155.0; touch "$HOME/launched"'
    codex = fake_program(bench.rig.root / "bin", "codex", script)
    (codex.parent / "claude").symlink_to(bench.rig.agent_path)
    bench.env["PATH"] = f"{codex.parent}:{os.defpath}"
    return codex


def test_an_agent_that_is_too_old_is_never_launched(new_bench: NewBench) -> None:
    bench = new_bench([Step(say="Nothing to do."), SPENT])
    first = ["--harness=codex", f"--agent-path={with_old_codex(bench)}"]
    alone, replaced, skipped = bench.run(*first), bench.run(*first, "--fallback=claude"), bench.run("--fallback=codex")

    assert alone.ending == (127, "agent_unavailable") and PROGRAMS["codex"].install_command in alone.report["detail"]
    assert launches(replaced) == [("codex", "agent_unavailable"), ("claude", "finished")]
    assert launches(skipped) == [("claude", "rate_limited")] and "--fallback codex is skipped" in skipped.stderr
    assert not (bench.rig.home / "launched").exists()


def test_a_spent_budget_and_a_fallback_that_cannot_start_are_passed_over(new_bench: NewBench) -> None:
    bench = new_bench([Write("half.txt", "half\n"), *new_work(9)])
    bench.configure(bench.rig.home / ".gemini", "Not a folder.")
    folder = fake_program(bench.rig.root / "bin", "gemini", "echo 99.0.0").parent
    bench.env |= {"PATH": f"{folder}:{os.defpath}", "GUARD_BUDGET_FIVE_HOUR": '{"claude": 3}'}
    outcome = bench.run("--yolo", "--fallback=gemini", f"--fallback=claude:{OTHER}")

    assert launches(outcome) == [("claude", "budget"), ("gemini", "agent_unavailable"), ("claude", "budget")]
    assert outcome.report["launches"][2]["steps"] == 0
    assert "+half" in (outcome.folder / "changes.patch").read_text()


@on([Agent("codex")])
def test_a_stated_reset_is_waited_for_and_the_session_goes_on(new_bench: NewBench) -> None:
    soon = HttpError(429, quota_spent=True, resets_in=0)
    bench = new_bench([Shell("echo sum=$((6 * 7)); touch before"), soon, Shell("touch after")])
    outcome = bench.run("--yolo", "--wait-for-quota=1")

    assert (outcome.ending, launches(outcome)) == ((0, "finished"), [("codex", "rate_limited"), ("codex", "finished")])
    assert len({each["session_id"] for each in outcome.report["launches"]}) == 1
    assert outcome.requests[-1].holds("sum=42") and outcome.report["changed_files"] == ["after", "before"]


@on([Agent("codex")])
def test_nothing_runs_during_a_wait_and_a_signal_ends_it(new_bench: NewBench) -> None:
    bench = new_bench([Write("half.txt", "half\n"), SPENT])
    running = bench.start("--yolo", "--wait-for-quota=90", "--max-minutes=120")
    log = running.folder / "events.jsonl"
    running.wait_for(lambda: log.exists() and "for the quota of Codex" in log.read_text(), "it waited")
    assert [each for each in bench.survivors() if "GUARD_RUN" in each.environ()] == []
    running.process.terminate()
    outcome = running.finish()

    assert (outcome.ending, launches(outcome)) == ((143, "interrupted"), [("codex", "rate_limited")])
    assert "+half" in (outcome.folder / "changes.patch").read_text()
