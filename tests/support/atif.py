"""Holding a trajectory to Harbor's published models: their schema, and the rules that a schema cannot state."""

import json
from datetime import datetime
from pathlib import Path

from jsonschema import Draft202012Validator

SCHEMA = json.loads((Path(__file__).parents[1] / "reports/atif/trajectory.schema.json").read_text())
VALIDATOR = Draft202012Validator(SCHEMA)
_AGENT_ONLY = {"model_name", "reasoning_effort", "reasoning_content", "tool_calls", "metrics"}


def valid_trajectory(trajectory):
    VALIDATOR.validate(trajectory)
    steps, children = trajectory["steps"], trajectory.get("subagent_trajectories", [])
    names = [child["trajectory_id"] for child in children]
    assert len(set(names)) == len(names)
    assert [step["step_id"] for step in steps] == list(range(1, len(steps) + 1))
    for step in steps:
        assert step["source"] == "agent" or not _AGENT_ONLY & step.keys()
        assert "timestamp" not in step or datetime.fromisoformat(step["timestamp"])
        calls = [call["tool_call_id"] for call in step.get("tool_calls", [])]
        for result in step.get("observation", {}).get("results", []):
            assert result.get("source_call_id") in (None, *calls)
            for reference in result.get("subagent_trajectory_ref", []):
                assert reference.get("trajectory_path") or reference["trajectory_id"] in names
    for child in children:
        valid_trajectory(child)
    return trajectory
