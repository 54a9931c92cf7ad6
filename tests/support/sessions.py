"""Real recordings of every agent, and what guard makes of one."""

import contextlib
import json
import sqlite3
import warnings
from pathlib import Path

from guardrun.supervisor import api
from tests.support.recorded import FRAMES, from_agent

SESSIONS = FRAMES.parent / "sessions"
LOGS = sorted((FRAMES.parents[1] / "formats/1/logs").iterdir())
OPENCODE_SESSION = "ses_d514d83c0ffeYayAUsGi7I2bIE"
STORED = {
    **{path.name: path for path in sorted([*SESSIONS.glob("*.json*"), *FRAMES.glob("*-transcript.jsonl")])},
    "qwen": SESSIONS / "qwen/chats/session.jsonl",
}
STREAMS = ("claude-clean", "claude-deny", "claude-cancel", "codex-clean", "kimi-wire-clean", "kimi-wire-subagent")
REAL = (*STORED, *STREAMS, "opencode.db")
NOTHING = {"calls": 0, "usage": 0, "files": [], "subagents": 0}

WITHOUT_THEIR_SUBAGENT = (
    *("gemini-transcript.jsonl", "kimi-code-transcript.jsonl", "opencode-export.json", "opencode-stream.jsonl"),
    *("atif-copilot.json", "atif-opencode.json", "atif-qwen.json"),
)


def missing_from(name):
    return NOTHING | {"subagents": int(name in WITHOUT_THEIR_SUBAGENT)}


def real(name):
    """A recording's path. Those that have to be made go into the current folder."""
    if name == "opencode.db":
        return opencode_database(Path(name)) / OPENCODE_SESSION
    return STORED.get(name) or written(from_agent(name), name)


def records_of(path):
    content = path.read_text()
    return [json.loads(content)] if path.suffix == ".json" else list(map(json.loads, content.splitlines()))


def written(records, path="recording.jsonl"):
    (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def opencode_database(path, workspace="/workspace"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(sqlite3.connect(path)) as connection:
        dump = (SESSIONS / "opencode.sql").read_text().replace("'/workspace'", f"'{workspace}'")
        connection.executescript(f"PRAGMA journal_mode = wal; BEGIN; {dump} COMMIT;")
    return path


def calls_of(path):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"\S+: The work of 1 subagent")
        return list(api.read_recording(path))


def outcomes(path):
    """Each call's kind, with ! if it failed and ? if that is not known."""
    return " ".join(call.kind + {True: "", False: "!", None: "?"}[call.ok] for call in calls_of(path))


def tokens(result):
    return [count for name, count in result["usage"].items() if name != "cost_usd"]
