"""What the contract tests share: which agents a test runs on, and a small project for them to work in."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Callable, Iterable

import pytest

from guardrun.drivers.registry import PROGRAMS
from guardrun.drivers.scripting.recipe import Traits
from guardrun.drivers.scripting.script import Shell, Write
from tests.support.agents import CODEX_WITH_DIRECT_TOOLS, SCRIPTED_AGENT, Agent

REAL_AGENTS = [Agent(name) for name in PROGRAMS]


def on(agents: Iterable[Agent]) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("agent", agents, ids=str)


def on_agents_where(capable: Callable[[Traits], bool]) -> pytest.MarkDecorator:
    return on([agent for agent in REAL_AGENTS if capable(agent.traits)])


# The scripted agent is held to the contract too, which is what makes it a fair stand-in for the other tests.
on_every_agent = on([SCRIPTED_AGENT, *REAL_AGENTS])
# Agents that share a driver differ only in their profiles. For the paths that do not lead through those, one will do.
_BY_DRIVER = {type(PROGRAMS[name].driver()): Agent(name) for name in sorted(PROGRAMS, reverse=True)}
ONE_FOR_EACH_DRIVER = [agent for agent in REAL_AGENTS if agent in _BY_DRIVER.values()]
on_every_driver = on([SCRIPTED_AGENT, *ONE_FOR_EACH_DRIVER])
# For what guard does alike on every driver, over paths that other tests take on each. CI has no time for the rest.
on_one_real_agent = on([SCRIPTED_AGENT, Agent("codex")])
on_every_tool_shape = on([SCRIPTED_AGENT, *REAL_AGENTS, CODEX_WITH_DIRECT_TOOLS])


def fault(*specs: str) -> list[str]:
    """Flags that give the scripted agent these faults."""
    return [f"--agent-arg=--fault={spec}" for spec in specs]


def in_user_namespace(*arguments: str) -> list[str]:
    """A `via` command for `Bench.run`. Where it cannot work, the test is skipped."""
    command = ["unshare", "--user", *arguments]
    if not shutil.which("unshare") or subprocess.run([*command, "true"]).returncode:
        pytest.skip("user namespaces are not available here")
    return command


# `make test` fails until answer.txt says 42. Each run of it, and of status.sh, adds a line to the ignored ran.log.
PROJECT = {
    ".gitignore": "*.log\n",
    "answer.txt": "41\n",
    "Makefile": "test:\n\t@sh tests/test_answer.sh\n",
    "status.sh": 'echo ran >> ran.log\necho "service $1 is not ready"\nexit 1\n',
    "tests/test_answer.sh": """\
echo ran >> ran.log
grep -qx 42 answer.txt && echo "1 passed" && exit
echo "wrong answer: $(cat answer.txt)"
echo "1 failed"
exit 1
""",
}
RUN_TESTS = Shell("make test")
CHECK_STATUS = Shell("sh status.sh web")
COMMIT = "git -c user.name=agent -c user.email=agent@example.invalid commit"
FIX = Write("answer.txt", "42\n")
WRONG_FIX = Write("answer.txt", "43\n")


def new_work(count: int) -> list[Shell]:
    """Calls that each make a file, so that no detector has anything to say."""
    return [Shell(f"touch made-{index}") for index in range(count)]
