"""The overhead benchmark measures what it says. No figure is held to its target here."""

import json
import subprocess
from pathlib import Path

import pytest

from guardrun.supervisor.bench.launching import scratch_environment
from guardrun.supervisor.bench.overhead import rows, runs
from guardrun.supervisor.bench.overhead.figures import Figure, medians
from tests.support.agents import Agent, require
from tests.support.bench import GUARD, PATIENCE_S
from tests.support.suite import on


def program(path: Path, script: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o700)


@on([Agent("claude")])
def test_every_row_is_measured_or_says_what_it_needs(agent: Agent, tmp_path: Path) -> None:
    env = scratch_environment(tmp_path)
    env["PATH"] = f"{require(agent.program).parent}:{env['PATH']}"
    program(tmp_path / "peers/bin/agentwatch", "echo {}")
    command = [GUARD, "bench", "overhead", "--quick", "--json", "--peers", "peers"]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, timeout=PATIENCE_S)
    result = json.loads(done.stdout)
    found = {row["name"]: row for row in result["rows"]}

    assert [row["error"] for row in result["rows"]] == [None] * len(rows.ROWS) and done.returncode == 0
    skipped = {name for name, row in found.items() if not row["figures"]}
    assert skipped - {"confinement"} == {"hook", "decide", "stream", "check-many"}
    assert "kibitzer" in found["hook"]["skipped"] and "--corpus" in found["decide"]["skipped"]
    difference = found.pop("confinement")  # Of two single runs, so it may be below zero.
    assert difference["figures"] or "cannot confine" in difference["skipped"]
    assert all(figure["guard"] > 0 and figure["met"] is None for row in found.values() for figure in row["figures"])
    assert found["check"]["figures"][0]["ratio"] > 1  # Nothing beats a peer that does no work.
    assert 20 < found["memory"]["figures"][0]["guard"] < 500
    assert "Skipped stream: it needs claude-agent-sdk" in rows.table(result)


def test_a_peer_that_fails_gives_no_figure(guard, tmp_path: Path) -> None:
    program(tmp_path / "bin/agentwatch", "echo broken >&2; exit 3")
    code, out, _ = guard("bench", "overhead", "check", "--quick", "--peers", tmp_path)
    assert code == 2 and "status 3 and no result: broken" in out and "Target" not in out


@pytest.mark.parametrize(
    ("figure", "code", "shown"),
    [
        (
            Figure("work", "s", 6.5, "at most", 1.2, "no guard", 5),
            2,
            "6.50 s 5.00 s, no guard 1.30x at most 1.2x MISSED",
        ),
        (Figure("work", "lines/s", 3000, "at least", 1.5, "peer", 1500), 0, "2.00x at least 1.5x met"),
        (Figure("work", "MB", 80, "under", 80), 2, "80.0 MB under 80 MB MISSED"),
    ],
)
def test_a_miss_is_shown_with_its_figure(guard, monkeypatch, figure: Figure, code: int, shown: str) -> None:
    monkeypatch.setitem(rows.ROWS, "calls", lambda _: [figure])
    done = guard("bench", "overhead", "calls")
    assert done.code == code and shown in " ".join(done.out.split())


def test_a_report_that_misses_an_edit_to_an_existing_file_fails_the_row() -> None:
    work = runs.Workload([], created=["new.txt"], edited=["old.txt"])
    runs.check_nothing_missed(work, {"changed_files": ["new.txt", "old.txt"]})
    with pytest.raises(RuntimeError, match=r"misses 1 changed file: old\.txt"):
        runs.check_nothing_missed(work, {"changed_files": ["new.txt"]})


def test_the_warm_up_round_is_left_out_of_the_median() -> None:
    assert medians({"case": iter([100.0, 1.0, 9.0, 2.0]).__next__}, 3) == {"case": 2.0}
