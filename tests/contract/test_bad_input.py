"""A run that cannot start says why and what to do, and asks the model nothing."""

from __future__ import annotations

from pathlib import Path

import pytest

from guardrun.drivers.registry import PROGRAMS
from tests.support.bench import NewBench


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ([" \n"], "prompt"),
        (["--prompt-file", "missing.txt"], "missing.txt"),
        (["--max-steps", "-1", "Go."], "--max-steps"),
        (["--max-minutes", "nan", "Go."], "--max-minutes"),
        (["--max-cost", "much", "Go."], "--max-cost"),
        (["--approve", "some", "Go."], "--approve"),
        (["--harness", "eliza", "Go."], "--harness"),
        (["--cwd", "nowhere", "Go."], "nowhere"),
        (["--no-such-flag", "Go."], "--no-such-flag"),
    ],
)
def test_bad_usage_exits_64_and_names_the_culprit(arguments: list[str], named: str, new_bench: NewBench) -> None:
    outcome = new_bench().run(*arguments, prompt=None)

    assert (outcome.ending, outcome.requests, outcome.stdout) == ((64, None), [], "")
    assert named in outcome.stderr and "Traceback" not in outcome.stderr


@pytest.mark.parametrize(
    ("config", "named"),
    [("max_stepz = 3", "max_stepz"), ('max_steps = "many"', "max_steps"), ("max_steps = = 3", "line 1")],
)
def test_bad_config_names_the_file_and_the_key(config: str, named: str, new_bench: NewBench) -> None:
    outcome = new_bench(files={"mine.toml": config}).run("--config", "mine.toml")

    assert outcome.ending == (64, None)
    assert "mine.toml" in outcome.stderr and named in outcome.stderr


def test_a_missing_agent_names_the_binary_and_the_path(new_bench: NewBench, tmp_path: Path) -> None:
    bench = new_bench()
    bench.env["PATH"] = str(tmp_path)
    done = bench.guard("run", "--harness", "codex", "Go.")

    assert done.returncode == 127
    assert "codex" in done.stderr and str(tmp_path) in done.stderr


def test_the_kimi_tombstone_is_refused_by_its_version(new_bench: NewBench, tmp_path: Path) -> None:
    tombstone, calls = tmp_path / "kimi", tmp_path / "calls"
    tombstone.write_text(f'#!/bin/sh\necho "[$*]" >> "{calls}"\necho "kimi, version 1.52.0"\n')
    tombstone.chmod(0o700)
    done = new_bench().guard("run", "--harness", "kimi", "--agent-path", tombstone, "Go.")

    assert done.returncode == 127
    assert f"kimi-cli=={PROGRAMS['kimi-wire'].tested_version}" in done.stderr
    assert calls.read_text() == "[--version]\n"  # With no arguments, the real one runs an installer.
