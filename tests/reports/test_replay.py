"""`guard replay` on a terminal and in Markdown."""

from __future__ import annotations

import html
import json
import pty
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from guardrun.drivers.events import Kind, Outcome, Retry, SubagentStarted, ToolCall, ToolResult
from guardrun.drivers.scripting.script import Read, Shell, Step
from guardrun.reports.log.reader import Entry, LogReader
from guardrun.reports.render.folding import folded, nested
from guardrun.reports.render.summary import gauges
from guardrun.reports.render.terminal import Screen
from guardrun.reports.render.timeline import Timeline
from guardrun.reports.render.trouble import trouble_in
from guardrun.supervisor.recorded.timelines import timeline_of
from tests.support.bench import GUARD, PATIENCE_S, NewBench, wait_until
from tests.support.command import guard
from tests.support.suite import CHECK_STATUS, PROJECT, WRONG_FIX

__all__ = ["guard"]


def call(command: str, agent: str = "", ok: bool | None = True) -> list[object]:
    made = ToolCall("id", "Bash", Kind.SHELL, {"command": command}, agent)
    return [made] if ok is None else [made, ToolResult("id", "", ok, agent)]


def timeline(*groups: list[object]) -> Timeline:
    return Timeline(Entry(1.0, item) for group in groups for item in group)


def lines(shown: Timeline) -> list[str]:
    return [line[8:] for line in Screen().folds(folded(nested(shown.rows)))]


def trace(folder: Path, *calls: tuple[str, str, str]) -> Path:
    records = [{"type": "call", "tool": tool, "args": {"path": path}, "agent": agent} for tool, path, agent in calls]
    (folder / "trace.jsonl").write_text("".join(json.dumps(record | {"ok": True}) + "\n" for record in records))
    return folder / "trace.jsonl"


@pytest.mark.parametrize("width", [None, 60])
def test_the_briefing_is_one_row_and_is_not_cut(width: int | None) -> None:
    briefing = "This is an unattended run.\n- You may edit files and run commands without asking.\nGUARD-STATUS: done"
    [row] = Timeline(LogReader().read({"type": "briefing", "t": 1.0, "text": briefing})).rows

    assert row.text == f"Briefing: {briefing}"
    assert " ".join(Screen(width).row(row)).split() == ["0:01", "note", *row.text.split()]


def test_repeats_and_cycles_fold_but_a_changed_result_does_not() -> None:
    shown = timeline(*[call("make", ok=False)] * 38, call("make"), *[call("a"), call("b")] * 3, call("a"))
    assert lines(shown) == [
        "#0     Bash make  failed  x38, to #37",
        "#38    Bash make  ok",
        "#39    Bash a  ok",
        "#40    Bash b  ok",
        "       ↻ the same from #39, x3, to #44",
        "#45    Bash a  ok",
    ]


def test_different_edits_of_one_file_do_not_fold() -> None:
    edits = ([ToolCall(text, "Edit", Kind.EDIT, {"path": "a.py", "new": text})] for text in "xyz")
    assert len(lines(timeline(*edits))) == 3


def test_interleaved_subagents_nest() -> None:
    starts = [SubagentStarted("one"), SubagentStarted("two"), SubagentStarted("deep", "one")]
    shown = timeline(starts, call("b", "two"), call("c", "deep"), call("a", "one"), call("end"))
    assert [line[7:] for line in lines(shown)] == [
        "│ Subagent one started.",
        "│ │ Subagent deep started.",
        "│ │ Bash c  ok",
        "│ Bash a  ok",
        "│ Subagent two started.",
        "│ Bash b  ok",
        "Bash end  ok",
    ]


@pytest.mark.parametrize(
    ("reason", "last", "expected"),
    [
        ("timeout", call("sleep 999", ok=None), "#1 at 0:01, Bash `sleep 999`, which never returned"),
        ("rate_limited", [Retry(Outcome.RATE_LIMITED, "429")] * 3, "0:01, Model request failed, retrying: 429"),
        ("incomplete", call("ls"), "#0 at 0:01, Bash `make`, the last call that failed"),
        ("finished", call("ls"), "None"),
    ],
)
def test_the_trouble_fits_the_ending(reason: str, last: list[object], expected: str) -> None:
    report = {"end_reason": reason, "exit_code": int(reason != "finished")}
    assert str(trouble_in(timeline(call("make", ok=False), last).rows, report)) == expected


@pytest.mark.parametrize(
    ("flags", "paths"),
    [(["--tool", "rea*"], "ac"), (["--agent", "main"], "ab"), (["--agent=help", "--tool=Read"], "c")],
)
def test_filters(guard, tmp_path: Path, flags: list[str], paths: str) -> None:
    path = trace(tmp_path, ("Read", "a", ""), ("Grep", "b", ""), ("Read", "c", "helper"))
    assert "".join(row["text"] for row in json.loads(guard("replay", path, "--json", *flags).out)["timeline"]) == paths


@pytest.mark.parametrize(
    "flags", [["--json", "--markdown"], ["--follow", "--json"], ["--html", "missing/a.html"], ["--html", "trace.jsonl"]]
)
def test_bad_flags_are_refused_and_lose_nothing(guard, flags: list[str]) -> None:
    path = trace(Path.cwd(), ("Read", "a", ""))
    before = path.read_bytes()
    assert guard("replay", path, *flags).code == 64 and path.read_bytes() == before


def test_a_loop_opens_with_its_verdict_and_where_it_began(new_bench: NewBench) -> None:
    bench = new_bench([WRONG_FIX, *[CHECK_STATUS] * 60], PROJECT)
    outcome = bench.run("--yolo")
    shown = bench.guard("replay").stdout
    verdict, trouble, *rest = shown.splitlines()
    assert verdict.startswith("loop (exit 2): ") and trouble.split()[:2] == ["trouble", "#1"]
    assert f"refused  x{len(outcome.interventions('block'))}" in shown
    assert "by guard" not in shown + outcome.stderr and not any(line.endswith(" ") for line in rest)
    only_marks = bench.guard("replay", "--interventions", "--no-fold").stdout.partition("\n\n")[2]
    assert only_marks.count("Bash") == len(outcome.report["interventions"]) and "Write" not in only_marks
    note = bench.guard("replay", "--markdown").stdout
    assert note.startswith("## guard: `loop` (exit 2)") and "**First sign:** `#1`" in note and "- `answer.txt`" in note


def test_follow_shows_a_call_while_it_runs_and_ends_with_the_run(new_bench: NewBench, tmp_path: Path) -> None:
    hold = Shell("touch holding; until [ -e release ]; do sleep 0.1; done; false")
    bench, screen = new_bench([hold, Step(say="It failed.")]), tmp_path / "screen"
    run = bench.start("--yolo")
    run.wait_for_file("holding")
    with screen.open("w") as stdout:
        follower = subprocess.Popen([GUARD, "replay", "--follow"], env=bench.env, stdout=stdout)
    wait_until(lambda: "touch holding" in screen.read_text(), "the call was shown")
    (bench.workspace / "release").touch()
    code, reason = run.finish().ending
    assert follower.wait(PATIENCE_S) == 0
    rows, _, verdict = screen.read_text().partition("\n\n")
    assert "false  failed" in rows and rows.count("It failed.") == 1 and verdict.startswith(f"{reason} (exit {code})")


@pytest.mark.parametrize(("flags", "paged"), [([], True), (["--no-pager"], False)])
def test_a_long_timeline_is_paged_on_a_terminal(tmp_path: Path, flags: list[str], paged: bool) -> None:
    path = trace(tmp_path, *[("Read", name, "") for name in "abcdef"])
    env = {"HOME": str(tmp_path), "LINES": "5", "PAGER": f"/bin/sh -c '/bin/cat > {tmp_path}/paged'"}
    screen, terminal = pty.openpty()
    with open(screen), open(terminal, "w") as stdout:
        subprocess.run([GUARD, "replay", path, *flags], env=env, stdout=stdout, check=True)
    assert (tmp_path / "paged").exists() == paged


def test_paths_inside_the_workspace_are_shown_from_it(new_bench: NewBench) -> None:
    def moves() -> Iterator[Read]:
        yield Read("/etc/hostname")
        yield from [Read(str(bench.workspace / "notes/a.txt"))] * 3

    bench = new_bench(moves(), {"notes/a.txt": "a\n"})
    outcome = bench.run()
    for shown in (outcome.stderr, bench.guard("replay").stdout):
        assert "Read /etc/hostname" in shown and "`Read notes/a.txt` has run 2 times" in shown
        assert f"Read {bench.workspace}" not in shown


@pytest.mark.parametrize(
    ("command", "output", "status"),
    [
        ("pytest | tail -3", "1 failed, 2 passed", "failed"),
        ("npm test; echo done", "Tests: 1 failed, 2 total\ndone", "failed"),
        ("pytest | tail -3", "test_failure_is_shown PASSED\n3 passed", "ok"),
        ("tail -3 old.log", "1 failed, 2 passed", "ok"),
    ],
)
def test_a_check_that_fails_behind_a_pipe_is_marked_as_failed(command: str, output: str, status: str) -> None:
    items = [ToolCall("id", "Bash", Kind.SHELL, {"command": command}), ToolResult("id", output, ok=True)]
    assert [row.status for row in timeline_of(Entry(1.0, item) for item in items).rows] == [status]


def test_the_final_message_is_shown_whole(guard, new_bench: NewBench, tmp_path: Path) -> None:
    answer = "The cause is <b>here</b>. " + " ".join(f"Point {number} holds." for number in range(40))
    folder = new_bench([Read("answer.txt"), Step(say=answer)], PROJECT).run().folder
    assert answer in guard("replay", folder, "--markdown").out
    guard("replay", folder, "--html", tmp_path / "page.html")
    assert f"<p>{html.escape(answer)}</p>" in (tmp_path / "page.html").read_text()


def test_a_step_that_was_cut_off_is_not_counted_against_the_cap() -> None:
    steps = gauges({"steps": 6, "caps": {"max_steps": 5}})[0]
    assert (steps.used, steps.cap) == ("5", "5, and 1 cut off")
