"""What is on the disk by the time the agent starts, since guard may be killed at any moment after."""

from guardrun.drivers.registry import reference


def test_the_task_is_in_the_log_before_the_agent_starts(new_bench, tmp_path):
    agent, out, seen = tmp_path / reference().program.harness, tmp_path / "out", tmp_path / "seen"
    agent.write_text(f"#!/bin/sh\ncp '{out}/events.jsonl' '{seen}'\necho '{reference().version_line}'\n")
    agent.chmod(0o700)
    new_bench().guard("run", "--harness", agent.name, "--agent-path", str(agent), f"--out={out}", "Mend the fence.")

    assert "Mend the fence." in seen.read_text()
