"""No single line ends a run or leaves a request unanswered."""

from __future__ import annotations

import json
from pathlib import Path

import pytest

from guardrun.drivers.common.framing import MAX_LINE
from guardrun.drivers.scripting.script import Shell, Step, Tool, Write
from tests.support.bench import NewBench
from tests.support.suite import fault, new_work, on_one_real_agent

MEGABYTE = 2**20
UNREADABLE = [
    b"Welcome! A new version is available.",
    b"\xff\xfe\x00\x01",
    b'{"type": "assistant", "mess',
    b"[" * 10**5,
]
WRONG_SHAPES = [
    None,
    42,
    [],
    {},
    {"type": None},
    {"type": "from_the_future", "payload": {}},
    {"type": "system", "subtype": "from_the_future"},
    {"type": "assistant", "message": "text"},
    {"type": "user", "message": {"content": [7, {"type": "tool_result", "tool_use_id": []}]}},
    {"type": "stream_event", "event": {"type": "message_delta", "usage": {"output_tokens": "many"}}},
    {"type": "control_response", "response": []},
]


@pytest.mark.parametrize("moment", ["start", "step"])
def test_junk_is_logged_counted_and_survived(moment: str, new_bench: NewBench, tmp_path: Path) -> None:
    junk = tmp_path / "junk"
    junk.write_bytes(b"\n".join([*UNREADABLE, *(json.dumps(shape).encode() for shape in WRONG_SHAPES), b""]))
    bench = new_bench(new_work(2))
    outcome = bench.run("--yolo", *fault(f"{moment}:emit:{junk}"))

    assert (outcome.ending, outcome.report["steps"]) == ((0, "finished"), 3)
    assert outcome.report["unreadable_lines"] >= len(UNREADABLE)
    assert "from_the_future" in json.dumps(outcome.log)
    assert bench.guard("replay", outcome.folder).returncode == 0


@pytest.mark.parametrize(
    ("odd", "faults"),
    [("\ud83d", []), ("\udcff", ["start:raw-text"]), ("\u2028", ["start:raw-text"])],
    ids=["lone-surrogate", "byte-ff", "line-separator"],
)
def test_odd_text_loses_neither_a_request_nor_the_result(odd: str, faults: list[str], new_bench: NewBench) -> None:
    call = Tool("Bash", {"command": "touch made", "description": odd})
    outcome = new_bench([call, Step(say=f"Before {odd} after.")]).run("--yolo", *fault(*faults))

    assert (outcome.ending, outcome.report["changed_files"]) == ((0, "finished"), ["made"])
    assert outcome.stdout.startswith("Before ") and outcome.stdout.rstrip().endswith(" after.")


def test_a_request_with_deeply_nested_arguments_is_answered(new_bench: NewBench) -> None:
    call = Tool("Bash", {"command": "true", "extra": json.loads("[" * 400 + "]" * 400)})
    outcome = new_bench([call, *new_work(1)]).run("--yolo")
    assert (outcome.ending, outcome.report["changed_files"]) == ((0, "finished"), ["made-0"])


def test_a_20_megabyte_result_is_read_and_the_log_stays_small(new_bench: NewBench) -> None:
    outcome = new_bench([Shell(f"head -c {20 * MEGABYTE} /dev/zero | tr '\\0' x")]).run("--yolo")

    assert (outcome.ending, outcome.report["unreadable_lines"]) == ((0, "finished"), 0)
    assert (outcome.folder / "events.jsonl").stat().st_size < 10 * MEGABYTE


def test_a_request_past_the_line_limit_is_not_left_waiting(new_bench: NewBench) -> None:
    outcome = new_bench([Write("big.log", "x" * MAX_LINE), *new_work(1)], {".gitignore": "*.log\n"}).run("--yolo")

    assert (outcome.ending, outcome.report["unreadable_lines"] > 0) == ((0, "finished"), True)
    assert "made-0" in outcome.report["changed_files"]


def test_a_line_that_never_ends_is_a_stall(new_bench: NewBench) -> None:
    outcome = new_bench(new_work(1)).run("--yolo", "--stall-minutes", "0.05", *fault("step:endless-line"))

    assert outcome.ending == (2, "stalled")
    assert (outcome.folder / "events.jsonl").stat().st_size < 10 * MEGABYTE


def test_a_cut_last_line_is_counted_and_is_no_result(new_bench: NewBench, tmp_path: Path) -> None:
    (tmp_path / "cut").write_text('{"type": "result", "subtype": "success", "is_error": false, "resu')
    outcome = new_bench(new_work(1)).run("--yolo", *fault(f"step:emit:{tmp_path / 'cut'}", "step:exit"))
    assert (outcome.ending, outcome.report["unreadable_lines"]) == ((1, "agent_error"), 1)


@on_one_real_agent
def test_binary_tool_output_is_survived(new_bench: NewBench) -> None:
    noise = Shell("printf 'a\\377\\355\\240\\275\\342\\200\\250b'; seq 300000")
    outcome = new_bench([noise, *new_work(1)]).run("--yolo")
    assert (outcome.ending, outcome.report["tool_calls"]) == ((0, "finished"), 2)
