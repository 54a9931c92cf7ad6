"""A hooked session's checkpoint, made from what the state holds of it."""

from __future__ import annotations

import re
from pathlib import Path

from guardrun.drivers.events import Kind, Prompted, Text, ToolCall, ToolResult
from guardrun.reports.checkpoint import Recap
from guardrun.reports.folders import make_private_folder, write_atomically
from guardrun.supervisor.hooks.saved import HookState
from guardrun.supervisor.state import database
from guardrun.supervisor.state.sessions import stored_decision

_DETAILS = {
    "ended": "The session was closed.",
    "interrupted": "The user interrupted the turn.",
    "failed": "The turn ended in an error.",
}


def latest_checkpoint(folder: Path, part_of_id: str = "") -> Path | None:
    found = (path for path in (folder / database.CHECKPOINTS).glob("*.md") if part_of_id in path.stem)
    return max(found, key=lambda path: path.stat().st_mtime, default=None)


def write_checkpoint(folder: str, session_id: int) -> None:
    recap = Recap()
    with database.reading(folder) as db:
        query = "SELECT * FROM sessions JOIN hook_states ON session = id WHERE id = ?"
        session = db.execute(query, (session_id,)).fetchone()
        calls = db.execute("SELECT * FROM calls WHERE session = ? ORDER BY call_index", (session_id,)).fetchall()
        said = db.execute("SELECT * FROM interventions WHERE session = ? ORDER BY id", (session_id,)).fetchall()
    state = HookState(session["state"])
    recap.add(Prompted(session["task"]))
    for call in calls:
        recap.add(ToolCall(call["id"], call["tool"], Kind(call["kind"]), {"description": call["subject"]}))
        if status := call["status"]:
            recap.add(ToolResult(call["id"], call["error"], status == "ok", refused=status == "refused"))
    for row in said:
        recap.add(stored_decision(row))
    recap.add(Text(state.last_words))
    detail = state.stopped or _DETAILS.get(session["ending"], "")
    markdown = recap.markdown({"run_id": session["name"], "end_reason": session["ending"], "detail": detail})
    name = re.sub(r"[^A-Za-z0-9_-]", "_", session["name"])[:100]
    path = Path(folder, database.CHECKPOINTS, f"{session['harness']}-{name}.md")
    make_private_folder(path.parent)
    write_atomically(path, markdown.encode(errors="replace"))
