"""`guard run` and the Action's entry, in what a runner gives a step."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt

from guardrun.drivers.registry import PROGRAMS
from guardrun.drivers.scripting.script import Shell, Step
from guardrun.reports.render.markdown import job_summary
from guardrun.reports.report import Report
from tests.support.agents import CHECKOUT
from tests.support.bench import PATIENCE_S, Bench, NewBench
from tests.support.suite import CHECK_STATUS, FIX, PROJECT
from tests.support.tools import fake_program

ACTION = yaml.safe_load((CHECKOUT / "action.yml").read_text())
COMMANDS = "Done.\n::error::one\n \u00a0::add-mask::two\nand ##[error]three\nEOF\nconclusion=forged"
MARKUP = "<img src=x> ![a](http://example.com/a) @someone www.example.com ``` `` ` </details>\n# Title\n| *a* |"


def in_workflow(bench: Bench) -> Bench:
    files = {name: str(bench.rig.root / name) for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY", "GITHUB_ENV")}
    bench.env |= {"GITHUB_ACTIONS": "true", "RUNNER_TEMP": str(bench.rig.root), **files}
    return bench


def outputs(bench: Bench) -> dict[str, str]:
    written = Path(bench.env["GITHUB_OUTPUT"]).read_text()
    assignment = re.compile(r"(?s)([\w-]+)<<(\S+)\n(.*?)\n\2\n")
    assert not assignment.sub("", written)
    found = {name: value for name, _, value in assignment.findall(written)}
    assert found.keys() == ACTION["outputs"].keys()
    return found


def commands_in(log: str) -> list[str]:
    return [line for line in log.splitlines() if line.lstrip().startswith("::") or "##[" in line]


def act(bench: Bench, **inputs: str) -> subprocess.CompletedProcess[str]:
    env = bench.env | {f"INPUT_{name.upper()}": value for name, value in inputs.items()}
    entry = [sys.executable, "-m", "guardrun.supervisor.cli.action"]
    return subprocess.run(entry, cwd=bench.workspace, env=env, capture_output=True, text=True, timeout=PATIENCE_S)


def test_a_stopped_run_sets_outputs_a_summary_and_grouped_annotations(new_bench: NewBench) -> None:
    bench = in_workflow(new_bench([Shell("touch made"), *[CHECK_STATUS] * 60], PROJECT))
    outcome = bench.run("--yolo", "--json")
    report, found = json.loads(outcome.stdout), outputs(bench)

    assert [found[name] for name in ("conclusion", "end-reason", "exit-code")] == ["failure", "loop", "2"]
    assert (int(found["blocks"]), int(found["steps"])) == (len(outcome.interventions("block")), report["steps"])
    assert float(found["cost-usd"]) == pytest.approx(report["usage"]["cost_usd"], abs=1e-6)
    assert Path(found["report-path"]) == outcome.folder / "report.json"
    headings = re.findall(r"(?m)^#+ (.*)", Path(bench.env["GITHUB_STEP_SUMMARY"]).read_text())
    assert headings[:5] == ["guard: `loop` (exit 2)", "Use", "Verification", "Interventions", "Changed files"]
    detectors = {item["detector"] for item in report["interventions"]}
    annotations = commands_in(outcome.stderr)
    assert annotations[0].startswith("::error title=guard%3A loop::") and len(annotations) == 1 + len(detectors)


def test_agent_text_issues_no_command_and_ends_no_output(new_bench: NewBench) -> None:
    bench = in_workflow(new_bench([Shell("echo '##[group]x'"), Step(say=COMMANDS), Step(say=COMMANDS)]))
    outcome = bench.run("--yolo")
    assert (outputs(bench)["final-message"], outputs(bench)["conclusion"]) == (COMMANDS, "success")
    as_json = bench.run("--json").stdout
    assert json.loads(as_json)["final_message"] == COMMANDS
    replays = [bench.guard("replay", outcome.folder, *flags).stdout for flags in ([], ["--json"], ["--markdown"])]
    for log in (outcome.stdout + outcome.stderr, as_json, *replays):
        assert "three" in log and not commands_in(log)


@pytest.mark.parametrize(
    ("flag", "reason", "code"),
    [
        ("--max-steps=many", "bad_usage", 64),
        ("--profile=lax", "bad_usage", 64),
        ("--agent-path=/missing/claude", "agent_unavailable", 127),
    ],
)
def test_a_run_that_cannot_start_sets_outputs(new_bench: NewBench, flag: str, reason: str, code: int) -> None:
    bench = in_workflow(new_bench())
    assert bench.guard("run", "Go.", flag).returncode == code
    found = outputs(bench)
    assert [found[name] for name in ("end-reason", "exit-code", "cost-usd")] == [reason, str(code), ""]


def test_the_summary_is_bounded_and_agent_text_makes_no_markup() -> None:
    item = {"action": "block", "message": MARKUP * 50}
    report = Report(steps=2000, status="ended", end_reason="loop", exit_code=2, detail=MARKUP).as_json() | {
        "final_message": MARKUP * 50_000,
        "changed_files": [MARKUP * 20] * 5000,
        "notes": [MARKUP] * 50,
        "verification": {"status": "failed", "detail": MARKUP},
        "interventions": [item | {"detector": f"{index} {MARKUP}"} for index in range(1000)],
    }
    summary = job_summary(report)
    assert len(summary.encode()) < 2**17
    page = MarkdownIt().enable("table").render(summary)
    own_tags = {"h2", "h3", "p", "strong", "code", "pre", "ul", "li", "table", "thead", "tbody", "tr", "th", "td"}
    assert set(re.findall(r"</?(\w+)", page)) <= own_tags
    assert not re.search(r"@|www\.|://", re.sub(r"(?s)<code.*?</code>", "", page))


def test_inputs_become_settings_and_do_not_reach_the_agent(new_bench: NewBench) -> None:
    bench = in_workflow(new_bench([Shell("env > env.log")], PROJECT))
    prompt = "--help\n$(touch spliced) `touch spliced` \"' é"
    done = act(
        bench,
        prompt=prompt,
        agent_path=str(bench.rig.agent_path),
        agent_args="--append-system-prompt 'two words'",
        yolo="True",
        allow="make *\r\n\r\n  git status\r\n",
        protect="tests/**",
        max_steps="7",
        max_cost="",
        verify="test -s env.log",
    )
    assert done.returncode == 0, done.stderr
    settings = json.loads(Path(outputs(bench)["log-path"]).read_text().splitlines()[0])["settings"]
    assert (settings["allow"], settings["protect"], settings["max_steps"]) == (
        ["make *", "git status"],
        ["tests/**"],
        7,
    )
    assert settings["agent_args"] == ["--append-system-prompt", "two words"]
    assert bench.model.requests[0].holds(prompt) and not (bench.workspace / "spliced").exists()
    names = [line.partition("=")[0] for line in bench.lines("env.log")]
    assert [name for name in names if name.startswith(("INPUT_", "GITHUB_"))] == ["GITHUB_ACTIONS"]


@pytest.mark.parametrize(
    ("inputs", "code", "said"),
    [
        ({"prompt": ""}, 64, "give the task once"),
        ({"yolo": "maybe"}, 64, "yolo must be true or false"),
        ({"agent_args": "'open"}, 64, "agent-args"),
        ({"harness": "cursor"}, 64, "must be one of"),
        ({"fallback": "codex\ncursor"}, 64, "not 'cursor'"),
        ({"agent_version": "file:../x"}, 64, "version must be"),
        ({"working_directory": "missing"}, 64, "not a folder"),
        ({}, 127, f"could not install @anthropic-ai/claude-code@{PROGRAMS['claude'].tested_version}"),
    ],
)
def test_a_bad_input_or_install_sets_outputs(new_bench: NewBench, inputs: dict[str, str], code: int, said: str) -> None:
    bench = in_workflow(new_bench())
    bench.env["PATH"] = str(fake_program(bench.rig.root / "bin", "npm", "exit 1").parent)
    done = act(bench, **{"prompt": "Go."} | inputs)
    assert (done.returncode, outputs(bench)["exit-code"]) == (code, str(code)) and said in done.stderr


def test_the_fallbacks_are_installed_too(new_bench: NewBench) -> None:
    bench = in_workflow(new_bench())
    folder = bench.rig.root / "bin"
    agent = fake_program(bench.rig.root / "package", "gemini", "echo 99.0.0")
    install = f'mkdir -p "${{3#*=}}/bin"; cp {agent} "${{3#*=}}/bin"; echo "$@" >> {folder}/installed'
    bench.env["PATH"] = os.pathsep.join([str(fake_program(folder, "npm", install).parent), os.defpath])
    done = act(
        bench, prompt="Go.", harness="claude", agent_path=str(bench.rig.agent_path), fallback="claude:x\ngemini:y"
    )

    assert done.returncode == 0 and "This version of Gemini CLI is untested" in done.stderr
    assert len((folder / "installed").read_text().splitlines()) == 1


def test_a_broken_sandbox_is_explained_and_repaired_only_on_request(new_bench: NewBench) -> None:
    bench = in_workflow(new_bench())
    folder, repaired = bench.rig.root / "bin", bench.rig.root / "repaired"
    complain = "echo 'bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted' >&2; exit 1"
    fake_program(folder, "codex", f'[ "$1" = sandbox ] || exit 1; [ -e {repaired} ] && exit; {complain}')
    fake_program(folder, "sudo", f'echo "$@" > {repaired}')
    (folder / "git").symlink_to(shutil.which("git") or "")
    bench.env["PATH"] = str(folder)
    inputs = {"prompt": "Go.", "harness": "codex", "agent_path": "codex"}

    refused = act(bench, **inputs)
    assert refused.returncode == 127 and "fix-sandbox: true" in refused.stderr and "RTM_NEWADDR" in refused.stderr
    assert "Running Codex" in act(bench, **inputs, agent_args="--sandbox danger-full-access").stderr
    assert not repaired.exists()
    assert "Running Codex" in act(bench, **inputs, fix_sandbox="true").stderr
    assert "apparmor_restrict_unprivileged_userns=0" in repaired.read_text()


def test_every_input_travels_by_environment_and_no_script_holds_an_expression() -> None:
    steps = ACTION["runs"]["steps"]
    expected = {f"INPUT_{name.upper().replace('-', '_')}": f"${{{{ inputs.{name} }}}}" for name in ACTION["inputs"]}
    assert steps[0]["env"] == expected
    assert not any("${{" in step.get("run", "") for step in steps)
    assert all(step["uses"].startswith("./") for step in steps if "uses" in step), "act must need no network"


def test_the_example_opens_a_pull_request_from_the_actions_outputs(new_bench):
    bench = in_workflow(new_bench([FIX], PROJECT))
    (job,) = yaml.safe_load((CHECKOUT / "docs/examples/pull-request.yml").read_text())["jobs"].values()
    _, agent, opening = job["steps"]
    inputs = {name.replace("-", "_"): str(value) for name, value in agent["with"].items()}
    done = act(bench, **inputs | {"approve": "all"}, harness="claude", agent_path=str(bench.rig.agent_path))
    assert done.returncode == 0, done.stderr

    remote, found = bench.rig.root / "remote", outputs(bench)
    bench.git("init", "--bare", remote)
    bench.git("remote", "add", "origin", remote)
    gh = fake_program(bench.rig.root / "bin", "gh", 'echo "$@"; cat "$8"')
    env = {"BRANCH": found["branch"], "BODY": found["summary-path"], "DRAFT": "false"}
    env |= {"PATH": f"{gh.parent}:{bench.env['PATH']}"}
    said = subprocess.check_output(["bash", "-ec", opening["run"]], cwd=bench.workspace, env=bench.env | env, text=True)
    assert f"--head {found['branch']} --title Make the tests pass." in said and "`make test` passed" in said
    assert bench.git("--git-dir", remote, "show", f"{found['branch']}:answer.txt") == "42\n"
