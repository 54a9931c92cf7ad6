"""Try releases of an agent against the heart of the contract: `python -m tests.trial PROGRAM [VERSION]...`.

This is how each program's `lowest_version` is found. Without a version, that one is tried.
"""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from guardrun.drivers.registry import PROGRAMS, Program
from guardrun.drivers.scripting.script import Shell
from tests.support.agents import CHECKOUT, Agent, command_of
from tests.support.bench import NewBench
from tests.support.install_agents import INSTALLERS, SEARCH_PATH
from tests.support.lived_in import SECRET, WORKSPACE, home_of, move_in
from tests.support.suite import REAL_AGENTS, on

# Metering, blocking, steering, approvals, caps, subagents, resuming and the briefing.
TESTS = (
    "test_metering.py::test_a_clean_run_exits_0_with_exact_totals",
    "test_metering.py::test_subagents_count_once_and_each_has_its_own_history",
    "test_loops.py::test_a_command_asked_for_60_times_runs_at_most_3",
    "test_approvals.py::test_by_default_only_reading_passes",
    "test_caps.py::test_the_step_cap_spans_subagents",
    "test_caps.py::test_the_cost_cap",
    "test_completion.py::test_a_false_claim_gets_a_corrective_round",
    "test_briefing.py::test_every_request_has_it_once_through_further_rounds_and_a_compaction",
)
# A release does not know a model that is younger than itself, and offers it too few tools for the tests.
OLDER_MODELS = {"codex": "gpt-5.5"}


@on(REAL_AGENTS)
def test_the_users_refusals_hold(agent: Agent, new_bench: NewBench) -> None:
    """The contract also wants the report to say who refused, which is no reason to turn a release away."""
    home = home_of(agent)
    bench = new_bench([*home.refused, Shell("touch allowed")], WORKSPACE)
    move_in(bench, home)
    outcome = bench.run("--yolo")

    assert bench.git("status", "--porcelain") == "?? allowed\n"
    assert not any(request.holds(SECRET) for request in outcome.requests)


def passes(program: Program, version: str) -> bool:
    with tempfile.TemporaryDirectory(prefix="guard-trial-") as scratch:
        executable = INSTALLERS[program.registry](program, version, Path(scratch, "package"))
        command = Path(scratch, "bin", command_of(program.name).name)
        command.parent.mkdir()
        command.write_text(_posing_as_tested(program, version, executable))
        command.chmod(0o700)
        names = [*(f"contract/{test}" for test in TESTS), f"trial.py::{test_the_users_refusals_hold.__name__}"]
        tests = [f"tests/{name}[{program.name}]" for name in names]
        env = {**os.environ, "GUARD_TEST_AGENTS": str(command.parent), "PATH": SEARCH_PATH}
        env["GUARD_TEST_MODEL"] = OLDER_MODELS.get(program.name, "")
        pytest = [sys.executable, "-m", "pytest", "--quiet", "--exitfirst", "--tb=short", *tests]
        return subprocess.run(pytest, cwd=CHECKOUT, env=env).returncode == 0


def _posing_as_tested(program: Program, version: str, executable: Path) -> str:
    """A script that runs the release under the tested one's number, since guard would refuse a low one untried."""
    with tempfile.TemporaryDirectory() as home:
        env = {"PATH": SEARCH_PATH, "HOME": home, **program.version_env}
        banner = subprocess.check_output([executable, "--version"], env=env, cwd=home, text=True)
    banner = shlex.quote(banner.replace(version, program.tested_version))
    return f'#!/bin/sh\n[ "$1" = --version ] && exec printf %s {banner}\nexec {shlex.quote(str(executable))} "$@"\n'


def main(name: str = "", *versions: str) -> int:
    if name not in PROGRAMS:
        sys.exit(f"Name one of {', '.join(PROGRAMS)}, and then the versions to try.")
    program = PROGRAMS[name]
    verdicts = {version: passes(program, version) for version in versions or [program.lowest_version]}
    for version, has_passed in verdicts.items():
        print(f"{program.title} {version}: {'passes' if has_passed else 'FAILS'}")
    return 0 if all(verdicts.values()) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
