"""A session that was going when guard was upgraded goes on as it would have."""

import json
import sqlite3
from contextlib import closing
from copy import deepcopy

import pytest

from guardrun.supervisor.hooks.handler import handle
from guardrun.supervisor.hooks.saved import HookState
from guardrun.supervisor.judge.judge import Judge
from tests.formats.comparing import lost
from tests.formats.releases import FIRST
from tests.support.hooks import HARNESSES

on_every_harness = pytest.mark.parametrize("harness", HARNESSES)


@pytest.fixture
def session(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/user")
    return lambda harness, samples=FIRST: SavedSession(samples / "hooks", harness, tmp_path)


class SavedSession:
    def __init__(self, folder, harness, home):
        self._harness, self._home = harness, home
        self._exchanges = [json.loads(line) for line in (folder / f"{harness}.jsonl").read_text().splitlines()]
        self.released_answers = [exchange["answer"] for exchange in self._exchanges]
        with closing(sqlite3.connect(home / "state.db")) as db:
            db.executescript((folder / f"{harness}.sql").read_text())
            self.state = json.loads(db.execute("SELECT state FROM hook_states").fetchone()[0])

    def answers(self):
        with closing(sqlite3.connect(self._home / "state.db")) as db, db:
            db.execute("UPDATE hook_states SET state = ?", (json.dumps(self.state),))
        return [self._answer(exchange["payload"]) for exchange in self._exchanges]

    def _answer(self, payload):
        sent = []
        handle(json.dumps(payload).encode(), self._harness, "user", {"GUARD_HOME": str(self._home)}, sent.append)
        return json.loads(sent[0]) if sent else {}


def renamings(state):
    """The state once for each key in it, with that key renamed."""
    for key, value in state.items():
        yield key, {("renamed" if name == key else name): item for name, item in state.items()}
        if isinstance(value, dict) and key not in ("checks", "open", "steered", "tools", "said", "tried", "thwarted"):
            for inner, renamed in renamings(value):
                if inner:  # The main agent's name is data, like the keys of the tables above.
                    yield inner, state | {key: renamed}


@on_every_harness
def test_a_saved_session_reaches_the_decisions_that_its_release_did(session, samples, harness):
    saved = session(harness, samples)

    assert saved.answers() == saved.released_answers
    assert "has run 3 times" in json.dumps(saved.released_answers[:2])
    assert "5 refusals did not change its course" in json.dumps(saved.released_answers)


@on_every_harness
def test_all_of_a_saved_judge_is_loaded_and_saved_again(session, harness):
    state = session(harness).state["judge"]

    assert lost(state, Judge(state=deepcopy(state)).state()) == []


@on_every_harness
def test_all_of_a_hooks_own_state_is_loaded_and_saved_again(session, harness):
    state = session(harness).state

    assert lost(state, json.loads(HookState(json.dumps(state)).dump())) == []


def test_each_key_that_the_first_release_stored_keeps_its_meaning():
    """The samples leave several of them empty."""
    plain = {
        "scope": "plugin",
        "settings": {"max_repeats": 4},
        "judge": {"version": 1},
        "notes": {"asked": ["id-0"]},
        "mode": ["review", True, 5.0],
        "warned": [300],
        "prepaid": 4,
        "stopped": "Stopped by guard: a loop.",
        "defied": 2,
        "correction": "Note from guard: run the tests.",
        "last_words": "Done.",
    }
    stored = {"version": 1, "advice": [[7, "helper", "repeat", "Look elsewhere."]], **plain}

    state = HookState(json.dumps(stored))

    assert {key: getattr(state, key) for key in plain} == plain
    (advice,) = state.advice
    assert [advice.ticket.number, advice.agent, advice.detector, advice.message] == stored["advice"][0]
    assert lost(stored, json.loads(state.dump())) == []


def test_any_changed_key_would_be_noticed(session):
    cases = list(renamings(session("claude").state["judge"]))

    assert len(cases) > 60
    assert [key for key, state in cases if not lost(state, Judge(state=deepcopy(state)).state())] == []


def test_two_columns_that_changed_places_would_be_noticed(session):
    saved = session("claude")
    for row in saved.state["judge"]["agents"][""]["history"]["attempts"]:
        row[5], row[6] = row[6], row[5]

    assert saved.answers() != saved.released_answers
