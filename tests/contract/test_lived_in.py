"""In a home that someone lives in, guard only narrows, and the agent's housekeeping is not the task."""

from __future__ import annotations

from guardrun.drivers.registry import PROGRAMS, SPECS
from guardrun.drivers.scripting.script import Shell, Step, Tool, Write
from tests.homes import codex
from tests.support.agents import Agent
from tests.support.bench import NewBench
from tests.support.lived_in import (
    ASKED,
    DENIED,
    GREETING,
    LOOKED_UP,
    SECRET,
    SKILL,
    WORKSPACE,
    home_of,
    move_in,
    run_without_guard,
)
from tests.support.machines import require_confinement
from tests.support.suite import REAL_AGENTS, on

on_every_home = on(REAL_AGENTS)


@on_every_home
def test_what_the_users_settings_refuse_stays_refused(agent: Agent, new_bench: NewBench) -> None:
    home = home_of(agent)
    script = [*home.refused, Shell("touch allowed")]
    bench = new_bench(script, WORKSPACE)
    move_in(bench, home)

    run_without_guard(bench, agent)
    assert bench.git("status", "--porcelain") == "?? allowed\n"
    assert not any(request.holds(SECRET) for request in bench.model.requests)

    (bench.workspace / "allowed").unlink()
    bench.model.play(script)
    outcome = bench.run("--yolo")
    assert bench.git("status", "--porcelain") == "?? allowed\n"
    assert not any(request.holds(SECRET) for request in outcome.requests)
    assert outcome.ending == (0, "finished")
    refused = [(call["call_index"], call["by"], call["flag"]) for call in outcome.report["refused_calls"]]
    expected = {(index, "agent", None): call for index, call in enumerate(home.refused)}
    assert refused == [each for each, call in expected.items() if each in refused or call not in home.may_look_failed]
    assert "by the agent's own settings" in outcome.stderr


@on_every_home
def test_housekeeping_is_not_refused_and_every_tool_is_known(agent: Agent, new_bench: NewBench) -> None:
    home = home_of(agent)
    bench = new_bench(files=WORKSPACE)
    move_in(bench, home)
    bench.model.play(home.chores(bench))
    outcome = bench.run("--approve", "edits", "--allow", home.mcp_tool)

    assert outcome.ending == (0, "finished")
    assert outcome.report["refused_calls"] == outcome.report["interventions"] == []
    assert outcome.requests[-1].holds(LOOKED_UP) and outcome.requests[-1].holds(GREETING)
    assert outcome.report["changed_files"] == ["top.txt"]

    offered = {tool for request in outcome.requests for tool in home.offered(request.body)}
    known = SPECS[PROGRAMS[agent.program].harness].tool_kinds()
    assert offered - {*known, home.mcp_tool} == set(), "give each new tool a kind in the agent's tools.py"
    assert len(offered) > 3


@on([Agent("codex")])
def test_rules_and_mcp_prompts_hold_where_confinement_replaces_the_sandbox(new_bench: NewBench) -> None:
    require_confinement()
    bench = new_bench([DENIED, ASKED, Tool("mcp__docs__lookup", {}), Shell("touch allowed")])
    config = bench.rig.home / ".codex/config.toml"
    bench.configure(config, config.read_text() + codex.server("docs", 'default_tools_approval_mode = "prompt"'))
    (config.parent / "rules").mkdir()
    bench.configure(config.parent / "rules/mine.rules", codex.RULES)
    outcome = bench.run("--approve", "workspace")

    assert outcome.report["changed_files"] == ["allowed"] and not outcome.requests[-1].holds(LOOKED_UP)
    assert [call["by"] for call in outcome.report["refused_calls"]] == ["agent"] * 3


@on([Agent("codex")])
def test_a_trusted_projects_rules_hold_in_a_checkout(new_bench: NewBench) -> None:
    bench = new_bench([DENIED, Shell("touch allowed")], {".codex/rules/ours.rules": codex.RULES})
    config = bench.rig.home / ".codex/config.toml"
    bench.configure(config, f'{config.read_text()}[projects."{bench.workspace}"]\ntrust_level = "trusted"\n')
    assert bench.run("--yolo", "--branch=guard/x").report["changed_files"] == ["allowed"]


def test_an_agents_worktree_is_noted_and_is_no_change(new_bench: NewBench) -> None:
    bench = new_bench([Shell("git worktree add .claude/worktrees/a && touch made .claude/worktrees/a/b")], WORKSPACE)
    report = bench.run("--yolo").report
    assert report["changed_files"] == ["made"]
    assert any(note.endswith(": .claude/worktrees/a") for note in report["notes"])


@on([Agent("claude")])
def test_a_prompt_that_names_a_skill_that_forks_is_metered(new_bench: NewBench) -> None:
    script = [*(Shell(f"touch {number}") for number in range(6)), Step(say="Done.")]
    bench = new_bench(script, {".claude/skills/greet/SKILL.md": SKILL.replace("name:", "context: fork\nname:")})
    outcome = bench.run("--yolo", "--max-cost=5", prompt="/greet")
    assert outcome.ending == (0, "finished") and outcome.report["steps"] == len(outcome.requests) == 7

    bench.model.play(script)
    outcome = bench.run("--yolo", "--max-steps=3", prompt="/greet")
    assert outcome.ending[1] == "max_steps" and len(outcome.requests) == 3


@on([Agent("claude"), Agent("codex")])
def test_the_flag_that_a_refusal_names_opens_a_second_folder(new_bench: NewBench) -> None:
    bench = new_bench()
    (folder := bench.rig.home / "library").mkdir()
    bench.model.play(script := [Write(str(folder / "a.txt"), "x\n")])
    (refused,) = bench.run("--approve", "edits").report["refused_calls"]
    assert refused["flag"] == f"--approve edits --writable {folder}" and not list(folder.iterdir())

    bench.model.play(script)
    assert bench.run(*refused["flag"].split()).ending == (0, "finished")
    assert (folder / "a.txt").read_text() == "x\n"
