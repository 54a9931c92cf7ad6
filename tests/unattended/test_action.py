"""action.yml itself, run by `act`: it installs guard and the real Codex, which talks to a scripted model."""

from __future__ import annotations

import json
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from guardrun.drivers.registry import PROGRAMS
from tests.support.agents import CHECKOUT, Agent
from tests.support.bench import NewBench
from tests.support.schema import valid_report
from tests.support.suite import CHECK_STATUS, FIX, PROJECT, on
from tests.support.tools import OFFLINE, TOOLS_PATH, FindTool

UPLOAD = yaml.safe_load((CHECKOUT / ".ci" / "upload" / "action.yml").read_text())["runs"]["steps"][0]["uses"]
WORKFLOW = """\
on: push
jobs:
  agent:
    runs-on: ubuntu-latest
    steps:
      - run: cp -R "$CHECKED_OUT/." .
      - id: agent
        uses: ./guard
        with:
          harness: codex
          prompt: Fix it. $(touch spliced)
          yolo: true
          max-steps: 30
          upload-artifacts: true
      - if: always()
        env:
          STEP: ${{ toJSON(steps.agent) }}
        run: echo "$STEP" > "$RESULTS/step.json"; ls -A > "$RESULTS/files"
"""
UPLOAD_STAND_IN = """\
inputs: {name: {description: name}, path: {description: path}}
runs:
  using: composite
  steps:
    - {shell: bash, env: {FOLDER: "${{ inputs.path }}"}, run: 'cp -R "$FOLDER" "$RESULTS/artifact"'}
"""


@on([Agent("codex")])
@pytest.mark.timeout(600)
def test_the_action_installs_runs_reports_and_uploads(new_bench: NewBench, find_tool: FindTool, tmp_path: Path) -> None:
    act = find_tool("act")
    bench = new_bench([FIX, *[CHECK_STATUS] * 60], PROJECT | {".github/workflows/agent.yml": WORKFLOW})
    skipped = shutil.ignore_patterns(".[!c]*", "__pycache__", "tests", "docs")
    shutil.copytree(CHECKOUT, bench.workspace / "guard", ignore=skipped)
    (tmp_path / "upload").mkdir()
    (tmp_path / "upload" / "action.yml").write_text(UPLOAD_STAND_IN)
    command = [
        *(act, "-P", "ubuntu-latest=-self-hosted", "--action-offline-mode", "--no-cache-server"),
        *("--container-daemon-socket", "-", "--local-repository", f"{UPLOAD}={tmp_path / 'upload'}"),
    ]
    env = bench.env | OFFLINE | {"CHECKED_OUT": str(bench.workspace), "RESULTS": str(tmp_path)}
    env["ACT_DISABLE_VERSION_CHECK"] = "1"
    done = subprocess.run(command, cwd=bench.workspace, env=env, capture_output=True, text=True)
    print(done.stdout, done.stderr)

    step = json.loads((tmp_path / "step.json").read_text())
    report = valid_report((tmp_path / "artifact" / "report.json").read_bytes())
    assert done.returncode != 0 and step["outcome"] == "failure"
    assert [step["outputs"][name] for name in ("conclusion", "end-reason", "exit-code")] == ["failure", "loop", "2"]
    assert (step["outputs"]["session-id"], step["outputs"]["steps"]) == (report["session_id"], str(report["steps"]))
    assert (report["harness"]["version"], report["changed_files"]) == (PROGRAMS["codex"].tested_version, ["answer.txt"])
    assert not {"spliced", ".guard-upload"} & set((tmp_path / "files").read_text().split())
    bench.assert_no_trace()


def test_actionlint_passes_the_workflows_and_their_use_of_the_action(find_tool: FindTool, tmp_path: Path) -> None:
    actionlint, workflows = find_tool("actionlint"), tmp_path / ".github" / "workflows"
    shutil.copytree(CHECKOUT / ".github" / "workflows", workflows)
    for example in (CHECKOUT / "docs" / "examples").glob("*.yml"):
        shutil.copy(example, workflows)
    for folder in (".git", ".github/guard"):
        (tmp_path / folder).mkdir()
    shutil.copy(CHECKOUT / "action.yml", tmp_path / ".github" / "guard")
    shutil.copytree(CHECKOUT / ".ci" / "upload", tmp_path / ".guard-upload")
    # actionlint checks the steps of workflows only, so the action's become one.
    action = yaml.safe_load((CHECKOUT / "action.yml").read_text())
    trigger = {"workflow_call": {"inputs": {name: {"type": "string"} for name in action["inputs"]}}}
    job = {"runs-on": "ubuntu-24.04", "steps": action["runs"]["steps"]}
    (workflows / "steps.yml").write_text(yaml.safe_dump({"on": trigger, "jobs": {"steps": job}}))
    done = subprocess.run([actionlint], cwd=tmp_path, env={"PATH": TOOLS_PATH}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
