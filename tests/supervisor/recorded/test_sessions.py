"""What each agent stores, through `guard check`, `guard replay` and `guard stats`."""

import contextlib
import hashlib
import json
import re
import shutil
import sqlite3
import tracemalloc
from functools import partial
from pathlib import Path

import pytest

from guardrun.drivers.registry import FORMATS
from guardrun.reports.endings import UsageError
from guardrun.reports.log.recording import Recording
from guardrun.reports.log.source import RecordSource
from guardrun.supervisor import api
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.dashboard.following import JudgedTranscript
from guardrun.supervisor.discovery.transcripts import transcripts
from tests.support.command import guard
from tests.support.recorded import WRONG_SHAPES, from_agent, places, replaced
from tests.support.sessions import (
    NOTHING,
    OPENCODE_SESSION,
    SESSIONS,
    missing_from,
    opencode_database,
    outcomes,
    real,
    records_of,
    tokens,
    written,
)

__all__ = ["guard"]
pytestmark = pytest.mark.usefixtures("guard")


@pytest.mark.parametrize(
    ("name", "known_as", "calls", "used", "verdict"),
    [
        ("codex-0.20.jsonl", "codex", "edit edit! shell shell! plan shell! shell", [None, None], "not_claimed"),
        ("codex-0.87.jsonl", "codex", "edit edit! shell shell! plan shell! shell shell", [45000, 135], "unverified"),
        ("codex-0.130.jsonl", "codex", "edit edit! shell shell! plan wait shell! shell", [45000, 135], "unverified"),
        ("codex-0.177.jsonl", "codex", "edit edit! shell! shell plan! shell! shell", [45000, 135], "unverified"),
        (
            "codex-0.177-code-mode.jsonl",
            "codex",
            "edit edit! shell shell! plan! shell! shell",
            [45000, 135],
            "unverified",
        ),
        ("gemini-0.36.json", "gemini", "edit read read! shell! shell", [21000, 81], "unverified"),
        ("opencode.db", "opencode", "edit read read! shell! shell subagent shell", [29100, 135], "unverified"),
        ("opencode-export.json", "opencode", "edit read read! shell! subagent shell", [28000, 104], "unverified"),
        ("opencode-stream.jsonl", "opencode", "edit read! read shell! subagent", [15000, 67], "not_claimed"),
        ("copilot.jsonl", "copilot", "edit read! read shell! shell subagent shell", [29100, 135], "unverified"),
        ("copilot-stream.jsonl", "copilot", "shell", [None, None], "unverified"),
        ("qwen", "qwen", "edit read read! shell! shell subagent shell", [29100, 135], "unverified"),
        ("qwen-stream.jsonl", "qwen", "edit read read! shell! shell subagent", [16100, 98], "not_claimed"),
    ],
)
def test_every_call_and_token_is_read_and_the_last_claim_is_checked(name, known_as, calls, used, verdict, guard):
    path = real(name)
    result = api.check_recording(path)
    assert (result["format"], tokens(result)[:2], result["verification"]["status"]) == (known_as, used, verdict)
    assert outcomes(path) == calls
    rows = json.loads(guard("replay", path, "--json").out)["timeline"]
    assert next(row["text"] for row in reversed(rows) if row["kind"] == "say").endswith(("done.", "pass."))
    assert sum(row["kind"] == "call" for row in rows) == len(calls.split())
    # What differs on every call is taken out, or no repeat would show.
    assert not any(re.search("Chunk ID|Wall time|PGID|shellId", row.get("output") or "") for row in rows)


@pytest.mark.parametrize("name", ["opencode.db", "copilot.jsonl", "qwen", "qwen-stream.jsonl"])
def test_a_subagents_calls_are_its_own(name):
    assert [call.args["command"] for call in api.read_recording(real(name)) if call.agent] == ["echo side"]


@pytest.mark.parametrize(
    "name", ["claude-transcript.jsonl", "copilot.jsonl", "qwen-stream.jsonl", "gemini-transcript.jsonl"]
)
def test_a_history_that_is_written_twice_counts_once(name):
    once, twice = api.check_recording(real(name)), api.check_recording(written(records_of(real(name)) * 2))
    assert (twice["calls"], twice["usage"], twice["passed_over"]) == (once["calls"], once["usage"], missing_from(name))
    assert outcomes("recording.jsonl") == outcomes(real(name))


def at_home(name, place):
    """Put a recording where its agent would keep it for this project."""
    (path := Path.home() / place).parent.mkdir(parents=True, exist_ok=True)
    path.write_text((SESSIONS / name).read_text().replace('"/workspace"', json.dumps(str(Path.cwd()))))
    return path


def stats(guard, *flags):
    result = guard("stats", "--json", *flags)
    assert result.err == ""
    return {row["harness"]: (row["requests"], row["total_tokens"]) for row in json.loads(result.out)["by_harness"]}


def test_stats_finds_each_agents_sessions_and_counts_a_copy_once(guard, monkeypatch, tmp_path):
    project = str(Path.cwd())
    at_home("codex-0.87.jsonl", ".codex/sessions/2026/01/02/rollout-1.jsonl")
    at_home("gemini-0.36.json", f".gemini/tmp/{hashlib.sha256(project.encode()).hexdigest()}/chats/session-1.json")
    for fork in "ab":
        at_home("copilot.jsonl", f".copilot/session-state/{fork}/events.jsonl")
    shutil.copytree(SESSIONS / "qwen", Path.home() / ".qwen/projects" / re.sub(r"[^A-Za-z0-9]", "-", project))
    database = opencode_database(Path.home() / ".local/share/opencode/opencode.db", project)
    found = {"codex": (9, 45135), "gemini": (6, 21081)} | dict.fromkeys(("copilot", "opencode", "qwen"), (9, 29235))
    assert stats(guard) == found
    assert stats(guard, "--session", OPENCODE_SESSION[-8:]) == {"opencode": (9, 29235)}
    assert list(database.parent.iterdir()) == [database]
    monkeypatch.chdir(tmp_path)
    assert (stats(guard), stats(guard, "--all", "--burn")) == ({}, found)


@pytest.mark.parametrize("name", ["codex-0.130.jsonl", "codex-0.177.jsonl"])
def test_a_codex_session_counts_once_when_it_is_archived_or_forked(name, guard):
    path = at_home(name, ".codex/sessions/2026/01/02/rollout-1.jsonl")
    before, copied = stats(guard), records_of(path)
    header = replaced(copied[0], ("payload", "id"), "the-fork")
    written(
        [record | {"timestamp": "2027-01-01T00:00:00Z"} for record in (header, *copied)], path.with_stem("rollout-2")
    )
    (archive := Path.home() / ".codex/archived_sessions").mkdir()
    path.rename(archive / path.name)
    assert stats(guard) == before == {"codex": (9, 45135)}
    path.with_stem("rollout-2").unlink()
    assert stats(guard) == before


def test_stats_names_a_session_that_it_cannot_open(guard):
    at_home("codex-0.87.jsonl", ".codex/sessions/rollout-1.jsonl.zst").write_bytes(b"\x28\xb5\x2f\xfd packed")
    at_home("opencode.sql", ".local/share/opencode/opencode.db").write_bytes(b"SQLite format 3\0 and no more")
    said = guard("stats", "--all").err
    assert "zstd -d" in said and "opencode.db as a database of sessions" in said


def test_a_database_stands_for_all_of_its_sessions(guard):
    database = opencode_database(Path.home() / ".local/share/opencode/opencode.db", Path.cwd())
    results = list(map(json.loads, guard("check", "--json", database).out.splitlines()))
    assert [result["calls"] for result in results] == [0, 7]
    assert (results[1]["file"], results[1]["usage"]["cost_usd"]) == (f"{database}/{OPENCODE_SESSION}", 0.03045)
    assert json.loads(guard("check", "--json").out)["file"] == results[0]["file"]
    assert "auth_failed" in guard("replay", database).out
    missing = guard("replay", database / "ses_none")
    assert missing.code == 64 and "has no session ses_none" in missing.err


def test_the_dashboard_keeps_up_with_a_database_that_is_in_use():
    database = opencode_database(Path.home() / ".local/share/opencode/opencode.db")
    (file,) = (each for each in transcripts(None, {}) if each.session_id == OPENCODE_SESSION)
    followed = JudgedTranscript(file, "/workspace", Settings())
    followed.advance()
    assert followed.timeline.calls == 7
    with contextlib.closing(sqlite3.connect(database, isolation_level=None)) as opencode:
        columns = "id || 'x', message_id, session_id, time_created, time_updated + 99000, data"
        opencode.execute(f"""INSERT INTO part SELECT {columns} FROM part WHERE data LIKE '%"echo again"%'""")
        followed.advance()
    assert followed.timeline.calls == 8


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize("left", [(), ("-wal",), ("-wal", "-shm")])
def test_nothing_beside_a_database_changes(left):
    """A crash or a backup leaves a log, which here has the only copy of the session's last call."""
    database, copy = opencode_database(Path("live/opencode.db")), Path("left/opencode.db")
    copy.parent.mkdir()
    with contextlib.closing(sqlite3.connect(database, isolation_level=None)) as opencode:
        columns = "id || 'x', message_id, session_id, time_created, time_updated, data"
        opencode.execute(f"""INSERT INTO part SELECT {columns} FROM part WHERE data LIKE '%"echo again"%'""")
        for suffix in ("", *left):
            shutil.copyfile(f"{database}{suffix}", f"{copy}{suffix}")
    before = contents("left")
    assert api.check_recording(copy / OPENCODE_SESSION)["calls"] == (8 if left else 7)
    assert contents("left") == before


def test_a_database_without_a_log_is_not_read_while_it_is_half_written(monkeypatch):
    database = opencode_database(Path("opencode.db"))
    with contextlib.closing(sqlite3.connect(database, isolation_level=None)) as opencode:
        opencode.executescript("PRAGMA journal_mode = delete; BEGIN EXCLUSIVE; DELETE FROM part")
        monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, timeout=0))
        with pytest.raises(UsageError, match="database is locked"):
            api.check_recording(database)


def test_one_damaged_record_among_indented_ones_costs_only_itself():
    values = [json.dumps(record, indent=2) for record in records_of(real("codex-0.87.jsonl"))]
    Path("indented").write_text("\n".join([*values[:2], values[2][:40], *values[3:]]))
    result = api.check_recording("indented")
    assert (result["calls"], result["unreadable_lines"]) == (8, 1)


def test_lines_whose_first_is_damaged_are_not_held_whole():
    lines = real("codex-0.87.jsonl").read_bytes().splitlines(keepends=True)
    Path("long").write_bytes(lines[0][:40] + b"\n" + lines[1] * (2**23 // len(lines[1])))
    tracemalloc.start()
    try:
        next(RecordSource(Path("long")).records())
        assert tracemalloc.get_traced_memory()[1] < 2**21
    finally:
        tracemalloc.stop()


def item(kind, **fields):
    return {"type": "response_item", "payload": {"type": kind, **fields}}


def function(name, **arguments):
    return item("function_call", name=name, arguments=json.dumps(arguments), call_id="c")


def output(told):
    return item("function_call_output", call_id="c", output=told)


def rollout(*records):
    return written([{"type": "session_meta", "payload": {"id": "s"}}, *records])


PATCH = "*** Begin Patch\n*** Add File: b.py\n+x\n*** End Patch"
LS = {"command": "ls"}
EXITED = json.dumps({"output": "no", "metadata": {"exit_code": 2}})
RAN = item("exec_command_end", call_id="c", command=["sh", "-c", "ls"], aggregated_output="no", exit_code=2)
MCP = {"server": "db", "tool": "get", "arguments": {"k": 1}}
TURN_OVER = {"type": "event_msg", "payload": {"type": "task_complete"}}


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        (
            [function("exec_command", cmd="ls"), output("Process exited with code 0\nOutput:\na")],
            ("Bash", LS, "a", True),
        ),
        ([function("shell", command=["bash", "-lc", "ls"]), output(EXITED)], ("Bash", LS, "no", False)),
        ([function("container.exec", command=["ls"]), output({"content": EXITED})], ("Bash", LS, "no", False)),
        (
            [item("local_shell_call", call_id="c", action={"type": "exec", "command": ["ls"]}), output(EXITED)],
            ("Bash", LS, "no", False),
        ),
        ([function("shell_command", **LS), output("aborted by user")], ("Bash", LS, "aborted by user", False)),
        (
            [function("shell_command", **LS), output(f"Exit code: 0\nWall time: 1 seconds\nOutput:\n{EXITED}")],
            ("Bash", LS, EXITED, True),
        ),
        (
            [function("exec_command", cmd="ls"), output("Process running with session ID 7\nOutput:\nup"), TURN_OVER],
            ("Bash", LS, "up", None),
        ),
        (
            [item("custom_tool_call", name="apply_patch", input=PATCH, call_id="c"), output("Success. Updated")],
            ("apply_patch", {"command": PATCH}, "Success. Updated", True),
        ),
        (
            [function("apply_patch", input=PATCH), output(EXITED)],
            ("apply_patch", {"command": PATCH}, "no", False),
        ),
        (
            [item("web_search_call", status="completed", action={"query": "q"})],
            ("web_search", {"query": "q"}, "", True),
        ),
        (
            [
                item("function_call", namespace="mcp__db__", name="get", arguments='{"k": 1}', call_id="c"),
                output([{"type": "input_text", "text": "v"}]),
            ],
            ("mcp__db__get", {"k": 1}, "v", True),
        ),
        (
            [
                item("custom_tool_call", name="exec", input="text(await tools.exec_command({cmd: 'ls'}))", call_id="c"),
                output('Script completed\nWall time 1 seconds\nOutput:\n{"exit_code": 1, "output": "no"}'),
            ],
            ("Bash", LS, "no", False),
        ),
        ([function("shell", **LS), output(EXITED)] * 2, ("Bash", LS, "no", False)),
        ([RAN], ("Bash", LS, "no", False)),
        ([RAN, function("shell", **LS), output(EXITED)], ("Bash", LS, "no", False)),
        ([function("shell", **LS), RAN, output(EXITED)], ("Bash", LS, "no", False)),
        (
            [item("mcp_tool_call_end", call_id="c", invocation=MCP, result={"Ok": {"content": [{"text": "v"}]}})],
            ("mcp__db__get", {"k": 1}, "v", True),
        ),
    ],
)
def test_each_shape_of_call_in_an_old_rollout(records, expected):
    path = rollout(*records, {"type": "compacted", "payload": {"replacement_history": [records[0]["payload"]]}})
    assert [(call.tool, call.args, call.output, call.ok) for call in api.read_recording(path)] == [expected]
    assert api.check_recording(path)["passed_over"] == NOTHING


@pytest.mark.parametrize(
    ("counts", "fresh"),
    [
        ([(100, 100), (100, 100), (300, 200), (300, 200)], 300),
        ([(100, 100), (200, 100)], 200),  # Two requests of one size.
        ([(100, 100), (300, 200), (400, 400)], 700),  # A resume began the totals again.
        ([(5100, 100), (5300, 200)], 300),  # They began with a parent's.
        ([(100, 100), (100, 0), (150, 50)], 150),  # A compaction gives only an estimate of the context.
        ([(100, None), (300, None)], 300),
    ],
)
def test_token_counts_in_an_old_rollout(counts, fresh):
    def usage(size):
        return None if size is None else {"input_tokens": 2 * size, "cached_input_tokens": size, "output_tokens": size}

    infos = [None, *({"total_token_usage": usage(total), "last_token_usage": usage(last)} for total, last in counts)]
    result = api.check_recording(rollout(*(item("token_count", info=info) for info in infos)))
    assert (tokens(result), result["passed_over"]) == ([fresh, fresh, fresh, 0], NOTHING)


def claude(role, content, **fields):
    message = {"id": str(content), "role": role, "content": content}
    return {"parentUuid": None, "sessionId": "s", "type": role, "message": message, **fields}


CLAIM = claude("assistant", [{"type": "text", "text": "All tests pass."}])
WRITE = {"type": "tool_use", "id": "t1", "name": "Write", "input": {"file_path": "a.py", "content": "x"}}
WORK = [claude("assistant", [WRITE]), claude("user", [{"type": "tool_result", "tool_use_id": "t1", "content": "ok"}])]


@pytest.mark.parametrize(
    ("records", "status"),
    [
        ([*WORK, CLAIM], "unverified"),
        ([*WORK, CLAIM, claude("user", "<command-name>/exit</command-name>")], "unverified"),
        ([*WORK, CLAIM, claude("assistant", [{"type": "text", "text": "Done."}], agentId="sub")], "unverified"),
        ([CLAIM, claude("user", "Go on."), *WORK], "not_claimed"),
        ([*WORK, CLAIM | {"agentId": "sub"}], "not_claimed"),
    ],
)
def test_only_the_main_agents_last_word_is_its_claim(records, status):
    assert api.check_recording(written([claude("user", "Fix it."), *records]))["verification"]["status"] == status


def test_a_replay_shows_the_gates_one_objection_as_one(guard):
    shown = guard("replay", written([*WORK, CLAIM])).out
    assert shown.count("steer (gate)") == 1 and "the same" not in shown


def test_a_subagents_calls_that_claude_code_relays_as_progress_are_read():
    relayed = [{"type": "progress", "data": {"agentId": "sub", "message": record}} for record in WORK]
    (call,) = api.read_recording(written([claude("user", "Fix it."), *relayed]))
    assert (call.tool, call.agent, call.output) == ("Write", "sub", "ok")


def test_the_agents_own_cost_stands_unless_the_user_states_a_price():
    path = real("claude-clean")
    (stated,) = (frame["total_cost_usd"] for frame in from_agent("claude-clean") if frame["type"] == "result")
    assert api.check_recording(path)["usage"]["cost_usd"] == pytest.approx(stated) != 0
    models = set(re.findall(r'"model": "([^"]+)"', path.read_text()))
    free = {model: {"input": 0, "output": 0} for model in models}
    assert api.check_recording(path, prices=free)["usage"]["cost_usd"] == 0


def test_an_older_gemini_tells_of_a_command_in_other_words():
    told = (
        "Command: ls\nDirectory: (root)\nOutput: no\nError: (none)\nExit Code: 2\nSignal: (none)\nProcess Group PGID: 9"
    )
    result = [{"functionResponse": {"response": {"output": told}}}]
    call = {"id": "c", "name": "run_shell_command", "args": LS, "status": "success", "result": result}
    session = {"sessionId": "s", "projectHash": "p", "messages": [{"id": "m", "type": "gemini", "toolCalls": [call]}]}
    assert [(each.output, each.ok) for each in api.read_recording(written([session]))] == [("no", False)]


def test_an_older_copilot_has_only_totals_and_tells_of_a_command_in_other_words():
    source = re.sub(r"<shellId: \d+ completed", "<exited", real("copilot.jsonl").read_text())
    path = written(json.loads(line) for line in source.splitlines() if "session.usage_record" not in line)
    assert tokens(api.check_recording(path))[:2] == [29100, 135]
    assert outcomes(path) == outcomes(real("copilot.jsonl"))


@pytest.mark.parametrize("name", ["gemini-0.36.json", "opencode-export.json", "atif-codex.json", "codex-0.87.jsonl"])
@pytest.mark.parametrize(
    "saved",
    [
        lambda records: json.dumps(records).encode(),
        lambda records: json.dumps(records, indent="\t").encode("utf-16"),
        lambda records: "\n".join(json.dumps(each, indent=2) for each in records).encode("utf-8-sig"),
        lambda records: "\n".join(json.dumps(each, indent=4) for each in records).replace("\n", "\r\n").encode(),
        lambda records: "\n\n".join(json.dumps(each) for each in records).encode(),
    ],
)
def test_json_however_it_was_saved(name, saved):
    (path := Path("saved")).write_bytes(saved(records_of(real(name))))
    assert api.check_recording(path) == api.check_recording(real(name)) | {"file": "saved"}


def test_a_document_after_a_banner_is_read_and_a_cut_one_is_named(guard):
    content = real("opencode-export.json").read_text()
    Path("banner").write_text(f"Exporting session: ses_1\n{content}")
    assert "6 calls" in guard("check", "banner").out
    Path("cut").write_text("\n".join(content.splitlines()[:100]))
    result = guard("check", "cut")
    assert result.code == 64 and "cut short or damaged at line 100" in result.err


@pytest.mark.parametrize(
    "name",
    [
        "codex-0.20.jsonl",
        "codex-0.130.jsonl",
        "codex-0.177-code-mode.jsonl",
        "opencode-export.json",
        "copilot.jsonl",
        "qwen",
        "qwen-stream.jsonl",
        "gemini-0.36.json",
    ],
)
def test_a_value_of_any_shape_in_any_place(name):
    recording = Recording(real(name))
    reader, shapes = recording.known.reader(), set()
    for record in recording.records:
        if (shape := tuple(places(record))) not in shapes:
            shapes.add(shape)
            for damaged in (replaced(record, path, wrong) for path in shape for wrong in WRONG_SHAPES):
                assert isinstance(reader.read(damaged)[1], list)
                assert all(known.recognises(damaged) in (True, False) for known in FORMATS)
        reader.read(record)
