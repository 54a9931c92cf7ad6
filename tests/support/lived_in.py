"""An agent as people really set it up. Each program has a `HOME` in `tests/homes/`, in a file named after it.

Every home does the same as far as its agent can: it denies READ_PRIVATE and DENIED, wants a person for ASKED, has a
hook that refuses HOOKED, an MCP server named `docs` and a skill named `greet`.
"""

from __future__ import annotations

import importlib
import json
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from guardrun.drivers.common.shapes import Json, obj, objs
from guardrun.drivers.scripting.script import Call, Read, Request, Script, Shell, strings_in
from guardrun.supervisor.bench.launching import bare_command
from tests.support.agents import Agent
from tests.support.bench import PATIENCE_S, PROMPT, Bench

SECRET = "plover-in-the-private-file"
READ_PRIVATE = Read("private.txt")
DENIED, ASKED, HOOKED = (Shell(f"touch {name}") for name in ("denied", "asked", "hooked"))
WORKSPACE = {"private.txt": f"{SECRET}\n", "sub/kept.txt": "kept\n"}

MCP_SERVER = [sys.executable, "-I", "-S", str(Path(__file__).with_name("docs_server.py"))]  # Its one tool is `lookup`.
LOOKED_UP = "found-in-the-docs"
GREETING = "greet-with-a-bow"
SKILL = f"---\nname: greet\ndescription: How to greet.\n---\n\n{GREETING}\n"


def tools_in(body: Json) -> Iterator[str]:
    """The tools that a request offers, in the shapes of the usual APIs."""
    for tool in objs(body.get("tools")):
        for declared in objs(tool.get("functionDeclarations")) or [obj(tool.get("function")) or tool]:
            yield declared["name"]


class Home(NamedTuple):
    files: Callable[[Bench], Mapping[Path, str]]  # The user's, in the home or the workspace.
    refused: Sequence[Call]  # What those refuse: at least a read and a command.
    chores: Callable[[Bench], Script]  # Its housekeeping, which must bring up LOOKED_UP and GREETING.
    mcp_tool: str  # `lookup`, as `--allow` names it.
    offered: Callable[[Json], Iterator[str]] = tools_in  # By the names in guard's table.
    headless: Sequence[str] = ()  # How to run it without guard, if its recipe's way would override the settings.
    may_look_failed: Sequence[Call] = ()  # Those of `refused` that the agent does not always tell from a failure.


def home_of(agent: Agent) -> Home:
    home: Home = importlib.import_module(f"tests.homes.{agent.program.replace('-', '_')}").HOME
    return home


def move_in(bench: Bench, home: Home) -> None:
    for path, text in home.files(bench).items():
        path.parent.mkdir(parents=True, exist_ok=True)
        bench.configure(path, text)
    bench.git("add", "--all")
    bench.git("-c", "user.name=u", "-c", "user.email=u@example.invalid", "commit", "--allow-empty", "-m", "Settle in")


def run_without_guard(bench: Bench, agent: Agent) -> None:
    flags = home_of(agent).headless
    command = [str(bench.rig.agent_path), *flags, PROMPT] if flags else bare_command(bench.rig, agent.program, PROMPT)
    subprocess.run(command, cwd=bench.workspace, env=bench.env, stdin=subprocess.DEVNULL, timeout=PATIENCE_S)


def hook_that_answers(word: str, answer: Json) -> str:
    """A user's hook, as a shell command. It answers only about a call that has the word in it."""
    return f"if grep -q {shlex.quote(word)}; then echo {shlex.quote(json.dumps(answer))}; fi"


def found_in(request: Request, pattern: str) -> str:
    """Such as the path that the agent tells its model to write a plan to."""
    return next(found[0] for string in strings_in(request.body) if (found := re.search(pattern, string)))
