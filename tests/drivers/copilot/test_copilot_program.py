"""The real Copilot CLI, where it differs from the other agents."""

from guardrun.drivers.scripting.script import Shell, Step, Tool
from tests.support.agents import Agent
from tests.support.suite import on

on_copilot = on([Agent("copilot")])


@on_copilot
def test_a_slow_check_is_waited_for_and_a_server_is_not(new_bench):
    server = Tool("bash", {"command": "sleep 600", "description": "Serve", "mode": "async"})
    check = Tool("bash", {"command": "make test", "description": "Test", "mode": "async"})
    script = [check, Step(say="Waiting."), server, Step(say="The check has passed.")]
    bench = new_bench(script, {"Makefile": "test:\n\t@sleep 4; echo 1 passed\n"})
    bench.env["GUARD_BACKGROUND_SECONDS"] = "1"
    outcome = bench.run("--yolo", "--stall-minutes", "1")

    assert (outcome.ending, outcome.report["final_message"]) == ((0, "finished"), "The check has passed.")
    assert outcome.requests[-1].holds("1 passed")


@on_copilot
def test_a_deny_flag_of_the_users_stands(new_bench):
    bench = new_bench([Shell("rm kept.txt"), Shell("touch made")], {"kept.txt": ""})
    outcome = bench.run("--yolo", "--agent-arg=--deny-tool=shell(rm)")

    assert (outcome.ending, outcome.report["changed_files"]) == ((0, "finished"), ["made"])
    assert [(call["subject"], call["by"]) for call in outcome.report["refused_calls"]] == [("rm kept.txt", "agent")]
