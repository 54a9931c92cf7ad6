"""What the model really receives: one briefing in every request, beside the user's own instructions."""

from __future__ import annotations

from guardrun.drivers.scripting.script import Request, Shell, Step, Tokens, strings_in
from tests.support.agents import Agent
from tests.support.bench import PROMPT, Bench, NewBench
from tests.support.suite import CHECK_STATUS, PROJECT, REAL_AGENTS, WRONG_FIX, on, on_one_real_agent

OWN = "Always write in the plover style."
SUMMARY = "The work so far, in brief."
NEARLY_FULL = Tokens(990_000, 10)


def copies(request: Request, words: str = "GUARD-STATUS: blocked: what stops you") -> int:
    return sum(string.count(words) for string in strings_in(request.body))


def add_own_instructions(agent: Agent, bench: Bench) -> list[str]:
    """In the place that is nearest to guard's own. Returns the flags that it takes."""
    match agent.program:
        case "claude":
            return ["--agent-arg=--append-system-prompt", f"--agent-arg={OWN}"]
        case "codex":
            return ["--agent-arg=-c", f'--agent-arg=developer_instructions="{OWN}"']
        case "gemini":
            bench.configure(bench.rig.home / ".gemini/GEMINI.md", OWN)
        case "kimi-code":
            bench.configure(bench.rig.home / ".kimi-code/AGENTS.md", OWN)
        case _:
            bench.configure(bench.workspace / "AGENTS.md", OWN)
    return []


@on(REAL_AGENTS)
def test_every_request_has_it_once_through_further_rounds_and_a_compaction(agent: Agent, new_bench: NewBench) -> None:
    """Gemini CLI compacts only between turns, and the others also within one."""
    first_round = [WRONG_FIX, Step(say=" ".join(map(str, range(4000))))]
    second_round = [
        Shell("touch a"),
        Step(Shell("touch b"), tokens=NEARLY_FULL),
        Step(say="Ready.", tokens=NEARLY_FULL),
    ]
    bench = new_bench([*first_round, *second_round, Shell("echo 42 > answer.txt")], PROJECT)
    flags = add_own_instructions(agent, bench)
    bench.env |= agent.traits.small_context
    if agent.program == "gemini":
        settings = bench.rig.home / ".gemini/settings.json"
        bench.configure(settings, settings.read_text().replace("{", '{"model": {"compressionThreshold": 0.001},', 1))
    outcome = bench.run("--yolo", "--verify", "make test", *flags)

    assert outcome.ending == (0, "finished")
    assert any(request.holds(SUMMARY) for request in outcome.requests)
    assert [(copies(request), copies(request, OWN)) for request in outcome.requests] == [(1, 1)] * 7
    (task,) = [string for string in strings_in(outcome.requests[0].conversation) if string.endswith(PROMPT)]
    assert "GUARD-STATUS" not in task
    assert set(outcome.report["changed_files"]) == {"answer.txt", "a", "b"}


@on_one_real_agent
def test_it_can_be_left_out(new_bench: NewBench) -> None:
    outcome = new_bench().run("--no-briefing")

    assert [copies(request, "GUARD-STATUS") for request in outcome.requests] == [0]
    assert "briefing" not in [record["type"] for record in outcome.log]


@on([Agent("kimi-wire")])
def test_an_agent_file_of_the_users_is_kept_and_the_briefing_goes_in_the_conversation(new_bench: NewBench) -> None:
    bench = new_bench([Shell("touch a"), Step(Shell("touch b"), tokens=NEARLY_FULL), Shell("touch c")])
    own = bench.rig.home / "agent.yaml"
    bench.configure(own, f"agent:\n  extend: default\n  system_prompt_args:\n    ROLE_ADDITIONAL: {OWN}\n")
    outcome = bench.run("--yolo", f"--agent-arg=--agent-file={own}")

    assert [copies(request, OWN) for request in outcome.requests] == [1, 1, 1, 1]
    assert [copies(request) for request in outcome.requests] == [1, 1, 0, 1]


def test_a_fresh_session_is_briefed_again(new_bench: NewBench) -> None:
    afresh = Step(say="Afresh.\nGUARD-STATUS: done")
    script = [lambda request: afresh if request.holds("An earlier attempt") else CHECK_STATUS] * 60
    outcome = new_bench(script, PROJECT).run("--yolo", "--auto-resume", "1")

    assert outcome.requests[-1].holds("An earlier attempt")
    assert {copies(request) for request in outcome.requests} == {1}


def test_the_log_and_the_replay_show_it_redacted_and_apart_from_the_task(new_bench: NewBench) -> None:
    bench = new_bench()
    bench.env["DEPLOY_TOKEN"] = secret = "plover-1234567890-abcdef"
    outcome = bench.run("--yolo", "--verify", f"true {secret}")
    [logged] = [record["text"] for record in outcome.log if record["type"] == "briefing"]

    assert outcome.requests[0].holds(f"`true {secret}`") and "`true [redacted" in logged
    assert secret not in (outcome.folder / "events.jsonl").read_text()
    assert [record["text"] for record in outcome.log if record.get("fact") == "Prompted"] == [PROMPT]
    assert "GUARD-STATUS: blocked" in bench.guard("replay", outcome.folder).stdout
