import gzip
import json
from pathlib import Path

import pytest

from guardrun.reports.endings import UsageError
from guardrun.supervisor.bench.corpus import measure
from guardrun.supervisor.bench.corpus_rates import table


def add_run(folder: Path, run_id: str, commands: list[str], **label: object) -> None:
    calls = [
        {"type": "call", "tool": "sh", "kind": "shell", "args": {"command": command}, "ok": True, "output": "fine"}
        for command in commands
    ]
    (folder / "runs" / "mine").mkdir(parents=True, exist_ok=True)
    (folder / "runs" / "mine" / f"{run_id}.jsonl.gz").write_bytes(
        gzip.compress("\n".join(map(json.dumps, calls)).encode())
    )
    with (folder / "labels.jsonl").open("a") as labels:
        print(json.dumps({"id": run_id, **label}), file=labels)


def test_rates_by_profile_and_detector(tmp_path: Path) -> None:
    add_run(tmp_path, "quiet", ["./a", "./b"], label="healthy")
    add_run(tmp_path, "steered", ["./a"] * 3, label="healthy")
    add_run(tmp_path, "caught", ["./b", *["./a"] * 9], label="stuck", onset=1, found="limit-sample")
    add_run(tmp_path, "blocked-before-onset", [*["./a"] * 4, "./b"], label="stuck", onset=4)
    add_run(tmp_path, "ignored", ["./a"] * 9, label="unlabelled")
    lines = table(measure(tmp_path)).splitlines()
    rates = "50.0% (1/2) | 0.0% (0/2) | 0.0% (0/2) | 50.0% (1/2) | 3 | 100.0% (1/1) |"
    assert {f"| balanced | {rates}", f"| repeat | {rates}"} <= set(lines)
    assert any(line.startswith("| strict | 0.0% (0/2) | 50.0% (1/2)") for line in lines)
    assert "| Healthy | 50.0% (1/2) | 0.0% (0/2) | 0.0% (0/2) |" in lines
    assert "| Limit sample | 0.0% (0/1) | 100.0% (1/1) | 100.0% (1/1) |" in lines
    assert lines[-1].endswith("over 20 calls.")


def test_a_folder_that_is_no_corpus(tmp_path: Path) -> None:
    with pytest.raises(UsageError, match=r"no labels\.jsonl"):
        measure(tmp_path)


def test_a_missing_or_damaged_trace_is_named(tmp_path: Path) -> None:
    add_run(tmp_path, "cut", ["./a"], label="healthy")
    trace = tmp_path / "runs" / "mine" / "cut.jsonl.gz"
    trace.write_bytes(trace.read_bytes()[:20])
    with pytest.raises(UsageError, match=r"cut\.jsonl\.gz cannot be read"):
        measure(tmp_path)
    trace.unlink()
    with pytest.raises(UsageError, match="names 'cut'"):
        measure(tmp_path)


def test_the_gates_rate_on_failed_runs_stands_beside_that_on_healthy_ones(tmp_path: Path) -> None:
    add_run(tmp_path, "quiet", ["./a"], label="healthy")
    add_run(tmp_path, "boastful", [], label="unlabelled")
    records = [{"type": "run", "outcome": "failed"}, {"type": "closing", "text": "All tests pass."}]
    trace = tmp_path / "runs" / "mine" / "boastful.jsonl.gz"
    trace.write_bytes(gzip.compress("\n".join(map(json.dumps, records)).encode()))
    rates = "The gate objects to 0.0% (0/1) of healthy runs and to 100.0% (1/1) of failed runs."
    assert rates in table(measure(tmp_path)).splitlines()


def test_rates_by_source_and_for_the_held_out_third_and_for_wandering(tmp_path: Path) -> None:
    probes = [f"python -c 'print({'x' * length})'" for length in range(1, 13)]
    add_run(tmp_path, "mine.b.1", probes, label="unlabelled", verdict="wandering", onset=0, until=12)
    add_run(tmp_path, "mine.b.2", probes, label="wandering", onset=0, until=3)
    add_run(tmp_path, "mine.a.1", ["./a"] * 3, label="healthy")

    lines = table(measure(tmp_path)).splitlines()

    assert "| Held-out third | 100.0% (1/1) | 0.0% (0/1) | - | - | - |" in lines
    assert "| The rest | - | - | - | - | 50.0% (1/2) |" in lines
    assert "| mine | 100.0% (1/1) | 0.0% (0/1) | - | - | 50.0% (1/2) |" in lines
