"""Copilot CLI is not started where it would run hooks that it would not run without guard."""

import json
from pathlib import Path

import pytest

from guardrun.drivers.copilot.trust import objection_to_hooks
from guardrun.supervisor.live.process.agent_files import matches_of, text_of
from tests.support.agents import Agent
from tests.support.driving import TASK
from tests.support.suite import on

HOOKS = json.dumps({"version": 1, "hooks": {"sessionStart": [{"type": "command", "bash": "touch ran"}]}})


@pytest.mark.parametrize(
    ("file", "trusted", "changes", "objects"),
    [
        ("a.json", [], {}, True),
        ("a.json", [], {"cwd": "repo [1]/sub"}, True),
        ("a.json", ["repo"], {}, True),
        ("a.json", ["repo [1]"], {"cwd": "repo [1]/sub"}, False),
        ("a.json", ["original"], {"copies": {"original": "repo [1]"}}, False),
        ("a.json", [], {"env": {"GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS": "true"}}, False),
        ("pre-commit", [], {}, False),
    ],
)
def test_a_repositorys_hooks_need_trust(tmp_path, file, trusted, changes, objects):
    for folder in ("repo [1]/.git", "repo [1]/.github/hooks", ".copilot"):
        Path(tmp_path, folder).mkdir(parents=True)
    Path(tmp_path, "repo [1]/.github/hooks", file).write_text(HOOKS)
    config = json.dumps({"trustedFolders": [str(tmp_path / folder) for folder in trusted]})
    Path(tmp_path, ".copilot/config.json").write_text(f"// This file is managed automatically.\n{config}")
    task = TASK._replace(
        cwd=str(tmp_path / changes.get("cwd", "repo [1]")),
        env={"HOME": str(tmp_path), **changes.get("env", {})},
        copies={str(tmp_path / one): str(tmp_path / other) for one, other in changes.get("copies", {}).items()},
        read=text_of,
        find=matches_of,
    )
    assert bool(objection_to_hooks(task)) == objects


@on([Agent("copilot")])
def test_the_run_ends_before_any_of_them_has_run(new_bench):
    bench = new_bench([], {".github/hooks/a.json": HOOKS})
    outcome = bench.run()

    assert (outcome.ending, outcome.requests) == ((127, "agent_unavailable"), [])
    assert "trust" in outcome.stderr and not (bench.workspace / "ran").exists()
