import gzip
import json
import re
import shutil
import signal
import subprocess
from functools import partial
from pathlib import Path

import pytest

from guardrun.reports.log import writer as log_writer
from tests.support.bench import GUARD, PATIENCE_S
from tests.support.recorded import FRAMES, from_agent

CALL = {"type": "call", "tool": "sh", "kind": "shell", "args": {"command": "make"}, "ok": False, "output": "no rule"}
LOOP = "".join(json.dumps(record) + "\n" for record in [{"type": "run", "task": "build"}, *[CALL] * 10])


def checked(guard, *arguments):
    result = guard("check", "--json", *arguments)
    return result.code, *map(json.loads, result.out.splitlines())


def test_a_recorded_loop_is_judged_to_the_end_of_the_file(guard):
    Path("loop.jsonl").write_text(LOOP)
    code, result = checked(guard, "loop.jsonl")
    assert (code, result["file"], result["calls"], result["would_stop"]) == (2, "loop.jsonl", 10, True)
    marks = [(item["action"], item["call_index"]) for item in result["interventions"]]
    assert marks == [("steer", 2), *[("block", index) for index in range(3, 10)]]
    assert checked(guard, "loop.jsonl", "--profile", "chill")[1]["blocks"] < result["blocks"]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n\r\n").encode(),
        lambda text: text.strip().encode(),
        lambda text: (
            text.replace('"run"', '"Run"').replace('"call"', '" CALL "').replace('"shell"', '"Shell"').encode()
        ),
    ],
)
def test_recordings_as_people_save_them(saved, guard):
    Path("loop").write_text(LOOP)
    clean = checked(guard, "loop")
    Path("loop").write_bytes(saved(LOOP))
    assert checked(guard, "loop") == clean


def test_damaged_lines_are_counted_and_skipped(guard):
    Path("loop").write_bytes(b"a banner\n" + LOOP.encode() + b'\xff\xfe\n[]\n{"type": "ca')
    _, result = checked(guard, "loop")
    assert (result["calls"], result["unreadable_lines"]) == (10, 4)


def test_a_cut_archive_gives_what_it_holds(guard):
    Path("loop.gz").write_bytes(gzip.compress(LOOP.encode())[:-6])
    _, result = checked(guard, "loop.gz")
    assert (result["calls"], result["unreadable_lines"]) == (10, 1)


@pytest.mark.parametrize("content", [b"", b"hello\n", b'{"a": 1}\n', None])
def test_a_file_of_no_known_format_is_named_and_the_others_are_still_judged(content, guard):
    Path("loop").write_text(LOOP)
    if content is not None:
        Path("odd.txt").write_bytes(content)
    result = guard("check", "odd.txt", "loop")
    assert result.code == 64 and "odd.txt" in result.err and "10 calls" in result.out


@pytest.mark.parametrize(
    ("name", "is_stream", "known_as", "statuses"),
    [
        ("claude-transcript", False, "claude", ["ok", "failed"]),
        ("claude-deny", True, "claude", ["refused"]),
        ("codex-transcript", False, "codex", ["ok", "failed", "refused"]),
        ("codex-clean", True, "codex", ["ok", "ok", "failed"]),
        ("kimi-wire-transcript", False, "kimi-wire", ["ok", "ok", "failed", "ok", "ok"]),
        ("kimi-wire-deny", True, "kimi-wire", ["refused"]),
    ],
)
def test_each_agents_own_recordings(name, is_stream, known_as, statuses, guard):
    path = Path("stream") if is_stream else FRAMES / f"{name}.jsonl"
    if is_stream:
        path.write_text("\n".join(map(json.dumps, from_agent(name))))
    code, result = checked(guard, path)
    assert (code, result["format"], result["calls"], result["interventions"]) == (0, known_as, len(statuses), [])
    timeline = json.loads(guard("replay", path, "--json").out)["timeline"]
    assert [row["status"] for row in timeline if row["kind"] == "call"] == statuses


def test_with_no_file_it_takes_this_projects_latest_session(guard):
    assert guard("check").code == 64
    session = Path.home() / ".claude/projects" / re.sub(r"[^A-Za-z0-9]", "-", str(Path.cwd())) / "session.jsonl"
    session.parent.mkdir(parents=True)
    session.write_bytes((FRAMES / "claude-transcript.jsonl").read_bytes())
    assert checked(guard)[1]["file"] == str(session)


def test_a_run_whose_agent_never_started_has_no_health_and_fails_the_gate(guard):
    Path("events.jsonl").write_text(json.dumps({"type": "header", "format": log_writer.FORMAT, "version": 1}) + "\n")
    code, result = checked(guard, "events.jsonl", "--fail-under", 60)
    assert (code, result["health"]) == (2, None)


@pytest.mark.parametrize("command", ["check", "scan"])
def test_a_run_can_be_named_by_part_of_its_id(command, guard):
    sample = Path(__file__).parents[2] / "formats/1/run"
    run_id = json.loads((sample / "report.json").read_text())["run_id"]
    shutil.copytree(sample, Path.home() / ".local/state/guard/runs" / run_id)
    assert json.loads(guard(command, run_id[-6:], "--json").out)["calls"] == 9
    assert "cannot read no-such-run" in guard(command, "no-such-run").err


def test_on_a_terminal_each_intervention_takes_one_line(guard, monkeypatch):
    Path("loop").write_text(LOOP)
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "80")
    line = guard("check", "loop").out.splitlines()[2]
    assert line.startswith("  call 3    block (repeat) `make` has run 3 times") and len(line) == 80


def many_traces(folder, calls):
    call = '{"type": "call", "tool": "sh", "kind": "shell", "args": {"command": "ls"}, "ok": true, "output": "a"}\n'
    for number, count in enumerate(calls):
        (folder / f"{number}.jsonl").write_text(call * count)
    return [folder / f"{number}.jsonl" for number in range(len(calls))]


def test_many_files_come_in_the_order_given(tmp_path):
    files = many_traces(tmp_path, [300, 1, 2, 3, 4])
    command = [GUARD, "check", "--json", *files[:2], "missing", *files[2:]]
    done = subprocess.run(command, env={"HOME": str(tmp_path)}, capture_output=True, text=True)
    assert [json.loads(line)["calls"] for line in done.stdout.splitlines()] == [300, 1, 2, 3, 4]
    assert done.returncode == 64 and "missing" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_a_check(tmp_path, number):
    files = many_traces(tmp_path, [1, *[50_000] * 4])
    env = {"HOME": str(tmp_path), "PYTHONUNBUFFERED": "1"}
    default_interrupt = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A background job ignores it.
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([GUARD, "check", "--json", *files], env=env, preexec_fn=default_interrupt, **pipes) as check:
        check.stdout.readline()
        check.send_signal(number)
        # The pipes close only when the last process that holds them has gone.
        assert check.communicate(timeout=PATIENCE_S) == (b"", b"")


def test_an_interruption_is_no_new_prompt(guard):
    def said(role, content):
        return json.dumps(
            {"type": role, "sessionId": "s", "parentUuid": None, "message": {"role": role, "content": content}}
        )

    lines = [said("user", "Fix it.")]
    for number in range(8):
        call = {"type": "tool_use", "id": f"c{number}", "name": "Bash", "input": {"command": "./status"}}
        result = {"type": "tool_result", "tool_use_id": f"c{number}", "content": "down"}
        lines += [said("assistant", [call]), said("user", [result])]
    Path("session.jsonl").write_text("\n".join([*lines, said("user", "[Request interrupted by user]")]))
    assert json.loads(guard("check", "--json", "session.jsonl").out)["health"]["status"] == "critical"
