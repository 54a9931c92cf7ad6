"""Real hook processes, beside one that is stopped while it holds a lock, and on a state that cannot be used."""

import json
import os
import resource
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from guardrun.drivers.common.dialect import refusal_in
from tests.support.bench import GUARD
from tests.support.hooks import BOUND_BY_PERMISSIONS

# As `sitecustomize`, this sends a hook a signal at one moment of its work, and knows nothing of guard's code.
INTERRUPTER = """
import _sqlite3, os, sqlite3, sys

moment = os.environ["MOMENT"]

def reach(now):
    global moment
    if now == moment:
        moment = None
        os.kill(os.getpid(), int(os.environ["SIGNAL"]))

class Connection(sqlite3.Connection):
    def execute(self, sql, *values):
        if moment == "committing":  # The lock that SQLite holds within a commit, which keeps readers out too.
            sql = sql.replace("BEGIN IMMEDIATE", "BEGIN EXCLUSIVE")
        if sql == "COMMIT":
            reach("writing")
            reach("committing")
        cursor = super().execute(sql, *values)
        if sql.startswith("SELECT"):
            reach("reading")
        return cursor

connect = sqlite3.connect
sqlite3.connect = _sqlite3.connect = lambda *args, **options: connect(*args, **options, factory=Connection)
sys.addaudithook(lambda event, args: event == "import" and args[0] == "tree_sitter" and reach("judging"))
"""


class Hooks:
    def __init__(self, folder):
        self.folder, self.state = folder, folder / "state"
        self.env = {"GUARD_HOME": str(self.state), "HOME": str(folder / "home")}
        self.started = []

    def start(self, session, event="PreToolUse", *, env=None, limit=None, **fields):
        payload = {"hook_event_name": event, "session_id": session, "cwd": str(self.folder), **fields}
        process = subprocess.Popen(
            [*BOUND_BY_PERMISSIONS, GUARD, "hook", "--harness", "claude"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=self.env | {"PATH": os.environ["PATH"]} | (env or {}),
            preexec_fn=limit,
            process_group=0,  # The kernel drops SIGTSTP in a group that is orphaned, as the tests' own may be.
        )
        self.started.append(process)
        with process.stdin:
            process.stdin.write(json.dumps(payload).encode())
        return process

    def send(self, *arguments, **fields):
        return answer_of(self.start(*arguments, **fields))

    def shell(self, session, command, **options):
        return refusal_in(self.send(session, **bash(command), **options))

    def repeat(self, session, times):
        for _ in range(times):
            self.shell(session, "cat notes.txt")
            self.send(session, "PostToolUse", **bash("cat notes.txt"), tool_response={"stdout": "the same"})

    def interrupted(self, session, command, moment, number):
        (self.folder / "sitecustomize.py").write_text(INTERRUPTER)
        env = {"PYTHONPATH": str(self.folder), "MOMENT": moment, "SIGNAL": str(int(number))}
        return self.start(session, **bash(command), env=env)

    def stopped(self, session, moment):
        self.shell(session, "ls")
        process = self.interrupted(session, "cat stuck.txt", moment, signal.SIGSTOP)
        assert stops(process)
        return process

    def calls(self):
        """For each session: how many its judge has seen, and how many have a row."""
        query = """SELECT name, json_extract(state, '$.judge.calls'), (SELECT count(*) FROM calls WHERE session = s.id)
            FROM sessions s JOIN hook_states ON session = id"""
        with closing(sqlite3.connect(self.state / "state.db")) as db:
            return {name: tuple(counts) for name, *counts in db.execute(query)}


def bash(command):
    return {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": "id"}


def answer_of(process):
    said = process.stdout.read()
    assert process.wait() == 0
    return json.loads(said or "{}")


def stops(process):
    return os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])


@pytest.fixture
def hooks(tmp_path):
    yield (hooks := Hooks(tmp_path))
    for process in hooks.started:
        process.kill()
        process.wait()
        process.stdout.close()


@pytest.mark.parametrize("moment", ["reading", "judging", "writing", "committing"])
def test_rules_and_the_floor_hold_in_every_session_while_a_hook_is_stopped(hooks, moment):
    hooks.stopped("stuck", moment)

    own, other = hooks.start("stuck", **bash("rm -rf /")), hooks.start("other", **bash("rm -rf /"))
    write = hooks.start("third", tool_name="Write", tool_input={"file_path": ".git/config", "content": ""})

    assert "remove-everything" in refusal_in(answer_of(own))
    assert "remove-everything" in refusal_in(answer_of(other))
    assert "write floor" in refusal_in(answer_of(write))


def test_a_hook_that_is_stopped_while_judging_costs_other_sessions_nothing(hooks):
    hooks.stopped("stuck", "judging")
    hooks.repeat("other", 3)
    assert "guard feedback fp" in hooks.send("other", **bash("cat notes.txt"))["systemMessage"]


def test_a_hook_that_was_overtaken_loses_neither_its_own_update_nor_the_others(hooks):
    stuck = hooks.stopped("stuck", "judging")
    hooks.shell("stuck", "cat later.txt")
    assert hooks.calls() == {"stuck": (2, 2)}

    stuck.send_signal(signal.SIGCONT)
    answer_of(stuck)
    assert hooks.calls() == {"stuck": (3, 3)}


def test_ctrl_z_does_not_stop_a_hook(hooks):
    assert not stops(hooks.interrupted("s", "ls", "writing", signal.SIGTSTP))


def test_a_decision_is_delivered_when_time_runs_out_while_it_is_saved(hooks):
    hooks.shell("s", "ls")
    assert refusal_in(answer_of(hooks.interrupted("s", "rm -rf /", "writing", signal.SIGALRM)))


def test_a_crowd_of_sessions_loses_no_update_and_leaves_no_file_for_each(hooks):
    hooks.shell("first", "ls")
    files = set(hooks.state.iterdir())

    for process in [hooks.start(f"s{index % 4}", **bash(f"cat {index}.txt")) for index in range(16)]:
        answer_of(process)

    assert hooks.calls() == {"first": (1, 1)} | {f"s{index}": (4, 4) for index in range(4)}
    assert set(hooks.state.iterdir()) == files


def fill_the_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))


@pytest.mark.parametrize("fault", ["read-only", "full"])
def test_a_block_that_cannot_be_saved_is_delivered_without_an_id(hooks, fault):
    hooks.repeat("s", 3)
    if fault == "read-only":
        for path in (*hooks.state.iterdir(), hooks.state):
            path.chmod(0o500)

    answer = hooks.send("s", **bash("cat notes.txt"), limit=fill_the_disk if fault == "full" else None)

    assert "has run 3 times" in refusal_in(answer)
    assert "could not save" in answer["systemMessage"] and "feedback" not in answer["systemMessage"]


@pytest.mark.parametrize(
    "damage",
    ["PRAGMA user_version = 99", "DROP TABLE meta", "UPDATE hook_states SET state = json_set(state, '$.advice', 7)"],
    ids=["newer", "table", "session"],
)
def test_rules_hold_on_a_state_that_makes_no_sense(hooks, damage):
    hooks.shell("s", "ls")
    with closing(sqlite3.connect(hooks.state / "state.db")) as db:
        db.executescript(damage)
    assert "remove-everything" in hooks.shell("s", "rm -rf /")


def test_the_users_own_rules_hold_on_a_damaged_file(hooks):
    hooks.state.mkdir()
    (hooks.state / "config.toml").write_text('rules = [{id = "no-deploy", regex = "deploy", severity = "block"}]')
    (hooks.state / "state.db").write_bytes(b"rubbish" * 1000)
    assert "no-deploy" in hooks.shell("s", "make deploy")


def test_a_gate_that_cannot_count_sends_an_answer_back_once_and_one_with_no_history_never(hooks):
    hooks.env["GUARD_HOOK_GATE"] = "true"
    hooks.shell("s", "ls")
    (hooks.state / "state.db").chmod(0o400)

    def is_sent_back(session, *, again):
        return bool(hooks.send(session, "Stop", last_assistant_message="All tests pass.", stop_hook_active=again))

    assert is_sent_back("s", again=False)
    assert not is_sent_back("s", again=True)
    assert not is_sent_back("unknown", again=False)
