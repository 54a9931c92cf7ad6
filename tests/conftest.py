"""`new_bench(script).run("--yolo")` runs guard on the test's `agent` and returns the outcome."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

import pytest

from guardrun.drivers.scripting.script import Script
from guardrun.supervisor.bench.rig import program_behind, recipe_of, rigged
from tests.support.agents import SCRIPTED_AGENT, Agent, require
from tests.support.bench import Bench, NewBench
from tests.support.tools import find_tool  # noqa: F401


def pytest_itemcollected(item: pytest.Function) -> None:
    """Mark what `make check` leaves out: tests on a real agent, and tests that ask for a tool."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    if parameters.get("agent", SCRIPTED_AGENT) != SCRIPTED_AGENT or "find_tool" in item.fixturenames:
        item.add_marker(pytest.mark.external)


@pytest.fixture
def agent() -> Agent:
    """Parametrise `agent` to run a test on real CLIs."""
    return SCRIPTED_AGENT


@pytest.fixture
def new_bench(
    agent: Agent, request: pytest.FixtureRequest, tmp_path: Path, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[NewBench]:
    if agent != SCRIPTED_AGENT and not request.node.get_closest_marker("external"):
        pytest.fail("Choose a real agent with `on([...])`, so that `make check` leaves this test out.")
    path = require(agent.program)
    with ExitStack() as stack:

        def build(script: Script = (), files: Mapping[str, str] | None = None) -> Bench:
            model = agent.model_name or os.environ.get("GUARD_TEST_MODEL")
            rig = stack.enter_context(rigged(agent.program, path, script, files=files, model_name=model))
            # Node's takes a third off each start.
            for variable in ("NODE_COMPILE_CACHE", *recipe_of(program_behind(agent.program)).caches):
                rig.env[variable] = str(tmp_path_factory.getbasetemp() / variable.lower())
            built = Bench(rig, Path(tempfile.mkdtemp(dir=tmp_path)))
            stack.callback(built.close)
            return built

        yield build
