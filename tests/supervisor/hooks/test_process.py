"""`guard hook` as a process: it fails open, loses nothing in a crowd, and imports little."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from guardrun.drivers.registry import dialect_of
from guardrun.supervisor.bench import hook_time
from guardrun.supervisor.hooks.install.command import hook_command
from guardrun.supervisor.state import database, logs
from tests.support.bench import GUARD


def call(index=0, command="cat notes.txt"):
    fields, _ = dialect_of("claude").shell_exchange(f"id-{index}", command, "")
    return json.dumps({"hook_event_name": "PreToolUse", "session_id": "s", "cwd": "/", **fields}).encode()


def hook(home, payload, *arguments, **env):
    done = subprocess.run(
        [GUARD, "hook", *arguments], input=payload, env={"GUARD_HOME": home, **env}, capture_output=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    return " ".join(entry["fault"] for entry in logs.entries({"GUARD_HOME": str(home)}, logs.FAULTS))


def recorded_calls(home):
    with database.reading(home) as db:
        return db.execute("SELECT count(*) FROM calls").fetchone()[0]


@pytest.mark.parametrize("payload", [b"", b"[]", b"\xff{", b"[" * 100_000, b'{"hook_event_name": 7}'], ids=range(5))
def test_a_bad_payload_is_allowed_and_logged(tmp_path, payload):
    assert "payload" in hook(tmp_path, payload)


@pytest.mark.parametrize(
    "payload",
    [
        b"\xef\xbb\xbf" + call(),
        call().replace(b"notes", b"\xff\xfe"),
        call(command="echo \ud83d"),
        call(command=f"cat <<E >a\n{'x' * 2**21}\nE"),
    ],
    ids=["mark", "bytes", "half-a-character", "huge"],
)
def test_an_odd_payload_is_still_judged(tmp_path, payload):
    assert hook(tmp_path, payload) == "" and recorded_calls(tmp_path) == 1


@pytest.mark.parametrize("arguments", [["--bogus"], ["--harness"], ["--harness", "vim"]], ids=" ".join)
def test_a_usage_error_is_allowed_and_logged(tmp_path, arguments):
    assert "--harness" in hook(tmp_path, call(), *arguments)


def test_a_damaged_database_is_set_aside(tmp_path):
    (tmp_path / "state.db").write_bytes(b"rubbish" * 1000)
    assert "damaged" in hook(tmp_path, call())
    hook(tmp_path, call())
    assert recorded_calls(tmp_path) == 1 and (tmp_path / "state.db.damaged").exists()


def test_a_locked_or_newer_or_unwritable_database_lets_the_call_pass(tmp_path):
    hook(tmp_path, call())
    with closing(sqlite3.connect(tmp_path / "state.db", isolation_level=None)) as db:
        db.execute("BEGIN EXCLUSIVE")
        assert "locked" in hook(tmp_path, call(1))
        db.executescript("PRAGMA user_version = 99")
    assert "Upgrade guard" in hook(tmp_path, call(2))
    hook(tmp_path / "state.db" / "under-a-file", call())


def test_a_hook_that_cannot_finish_gives_up(tmp_path):
    with subprocess.Popen([GUARD, "hook"], stdin=subprocess.PIPE, env={"GUARD_HOME": tmp_path}) as starved:
        assert starved.wait() == 0
    assert "took over" in logs.entries({"GUARD_HOME": str(tmp_path)}, logs.FAULTS)[0]["fault"]


def test_the_installed_command_says_nothing_once_guard_is_gone(tmp_path):
    done = subprocess.run(
        hook_command(str(tmp_path / "guard"), "gemini"), shell=True, input=call(), capture_output=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


@pytest.mark.parametrize("variable", ["GUARD_RUN", "GEMINI_CLI_GUARD_RUN"])
def test_hooks_stand_aside_in_a_supervised_run(tmp_path, variable):
    hook(tmp_path, call(), **{variable: "a-run"})
    assert not list(tmp_path.iterdir())


def test_twenty_hooks_at_once_lose_no_record(tmp_path):
    env = {"GUARD_HOME": str(tmp_path / "new")}
    crowd = [
        subprocess.Popen([GUARD, "hook"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, env=env) for _ in range(20)
    ]
    for index, process in enumerate(crowd):
        process.stdin.write(call(index, f"cat {index}.txt"))
        process.stdin.close()
    assert [process.wait() for process in crowd] == [0] * 20
    with database.reading(env["GUARD_HOME"]) as db:
        assert json.loads(db.execute("SELECT state FROM hook_states").fetchone()[0])["judge"]["calls"] == 20
    assert recorded_calls(env["GUARD_HOME"]) == 20


def test_a_hook_imports_nothing_heavy(tmp_path):
    hook(tmp_path, call())
    command = [sys.executable, "-X", "importtime", GUARD, "hook", "--harness", "claude"]
    done = subprocess.run(command, input=call(1, "ls"), env={"GUARD_HOME": tmp_path}, capture_output=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    heavy = {"typer", "rich", "trio", "psutil", "orjson", "tomllib", "dataclasses", "hashlib", "tempfile", "subprocess"}
    assert "tree_sitter" in imported and not imported & {*heavy, "datetime", "guardrun.supervisor.config.price_table"}


def test_the_benchmark_times_hooks_that_really_judged():
    times = hook_time.measure({"cat": "cat"}, rounds=1, late=30)
    assert min(times.early.cpu_ms, times.late.cpu_ms) > times.peers["cat"].cpu_ms
