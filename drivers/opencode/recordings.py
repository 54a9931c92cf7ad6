"""opencode's own recordings: its database, `opencode export`, and saved `opencode run --format json` output."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Mapping
from pathlib import Path

from guardrun.drivers.common import databases, failures
from guardrun.drivers.common.formats import Database, Format, Origin, StoredSession
from guardrun.drivers.common.framing import embedded
from guardrun.drivers.common.seen import Seen
from guardrun.drivers.common.shapes import Json, count, number, obj, objs, text
from guardrun.drivers.events import (
    MAIN,
    Alive,
    Compacted,
    ContextFill,
    Cost,
    Event,
    Outcome,
    Prompted,
    SessionStarted,
    StepStarted,
    SubagentEnded,
    SubagentStarted,
    Text,
    TurnEnded,
    Usage,
)
from guardrun.drivers.opencode.tools import tool_call, tool_result

_MAX_DEPTH = 20  # Of subagents.


def recognises(record: Json) -> bool:
    if "sessionID" in record:
        return "part" in record or record.get("type") == "error"
    return "id" in obj(record.get("info")) and "messages" in record


def sessions(project: Path | None, env: Mapping[str, str]) -> Iterator[Path]:
    folder = Path(env.get("XDG_DATA_HOME") or Path.home() / ".local/share", "opencode")
    for file in [folder / env["OPENCODE_DB"]] if env.get("OPENCODE_DB") else sorted(folder.glob("opencode*.db")):
        try:
            with databases.opened(file) as connection:
                found = _stored(connection)
        except sqlite3.Error:
            yield from [file] if project is None else []  # Whoever opens it says what is wrong.
        else:
            yield from (file / each.id for each in found if project is None or each.folder == str(project))


def _stored(connection: sqlite3.Connection, session_id: str = "") -> list[StoredSession]:
    """A session's own time of change lags behind that of its parts."""
    rows = connection.execute(
        "SELECT id, directory,"
        " max(time_updated, coalesce((SELECT max(time_updated) FROM part WHERE session_id = session.id), 0)) AS changed"
        f" FROM session WHERE {'id = ?' if session_id else 'parent_id IS NULL'} ORDER BY changed DESC",
        [session_id] if session_id else [],
    )
    return [StoredSession(text(name), text(folder), count(at) / 1000) for name, folder, at in rows]


def _exported(connection: sqlite3.Connection, session_id: str, depth: int = 0) -> Json:
    """A session as `opencode export` gives it, and its subagents' sessions, which that leaves out."""

    def rows(query: str) -> list[tuple[str, ...]]:
        return connection.execute(query, (session_id,)).fetchall()

    parts: dict[str, list[Json]] = {}
    for name, message, data in rows("SELECT id, message_id, data FROM part WHERE session_id = ? ORDER BY id"):
        parts.setdefault(message, []).append(embedded(data) | {"id": name})
    messages = rows("SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id")
    children = rows("SELECT id FROM session WHERE parent_id = ? ORDER BY time_created") if depth < _MAX_DEPTH else []
    session = {
        "info": {"id": session_id},
        "messages": [{"info": embedded(data) | {"id": name}, "parts": parts.get(name, [])} for name, data in messages],
        "children": [_exported(connection, child, depth + 1) for (child,) in children],
    }
    # opencode is moving to this table. Its rows are not read, and go along so that the user hears of them.
    if not messages and connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'session_message'").fetchone():
        session["later"] = [embedded(data) for (data,) in rows("SELECT data FROM session_message WHERE session_id = ?")]
    return session


def unpack(record: Json, _: Origin) -> Iterator[Json]:
    return _records(record, MAIN) if objs(record.get("messages")) else iter([record])


def _records(session: Json, agent: str) -> Iterator[Json]:
    """A record for the session, for each part, and for the end of each message. A subagent's come within its call."""
    children = {text(obj(child.get("info")).get("id")): child for child in objs(session.get("children"))}
    yield {name: value for name, value in session.items() if name not in ("messages", "children")} | {"agent": agent}
    for message in objs(session.get("messages")):
        info, parts = obj(message.get("info")), objs(message.get("parts"))
        about = {"agent": agent} | {name: info.get(name) for name in ("role", "modelID", "time", "summary")}
        for part in parts:
            if state := obj(part.get("state")):
                begun = {"input": state.get("input"), "time": {"start": obj(state.get("time")).get("start")}}
                yield about | {"part": part | {"state": begun}}
                if child := children.pop(text(obj(state.get("metadata")).get("sessionId")), None):
                    yield from _subagent(child, agent)
            yield about | {"part": part}
        rest = {name: value for name, value in message.items() if name != "info" and not (parts and name == "parts")}
        yield about | rest | {"message": info}
    for child in children.values():
        yield from _subagent(child, agent)


def _subagent(session: Json, parent: str) -> Iterator[Json]:
    agent = text(obj(session.get("info")).get("id"))
    yield {"agent": agent, "parent": parent}
    yield from _records(session, agent)
    yield {"agent": agent, "ended": True}


class OpencodeReader:
    def __init__(self) -> None:
        self._seen = Seen()
        self._session_id = ""
        self._is_counted = False  # The message's tokens have come in a part.

    def read(self, record: Json) -> tuple[float | None, list[Event]]:
        events: list[Event] = []
        if not self._session_id and (found := text(record.get("sessionID") or obj(record.get("info")).get("id"))):
            self._session_id = found
            events.append(SessionStarted(found))
        return _time_of(record), events + self._events(record, text(record.get("agent")))

    def _events(self, record: Json, agent: str) -> list[Event]:
        if "part" in record:
            return self._part(obj(record["part"]), record, agent)
        if "message" in record:
            info, is_counted, self._is_counted = obj(record["message"]), self._is_counted, False
            spent = [] if is_counted else _spending(info, record, agent)
            return [*spent, *(_failure(obj(info.get("error"))) if agent == MAIN else [])]
        if "parent" in record:
            return [SubagentStarted(agent, text(record["parent"]))]
        if "ended" in record:
            return [SubagentEnded(agent)]
        is_header = record.keys() == {"info", "agent"}  # Which has the session's totals.
        return [Alive()] if is_header else _failure(obj(record.get("error")))

    def _part(self, part: Json, record: Json, agent: str) -> list[Event]:
        said = text(part.get("text"))
        match part.get("type"):
            case "text" if record.get("role") == "user":
                return [Prompted(said)] if agent == MAIN and not part.get("synthetic") else []
            case "text" | "reasoning" if record.get("summary") is not True:
                return [Text(said, part["type"] == "reasoning", agent)]
            case "step-start" if record.get("summary") is not True:
                return [StepStarted(agent)]
            case "step-finish":
                spent = _spending(part, record, agent)
                self._is_counted = self._is_counted or bool(spent)
                return spent
            case "compaction":
                return [Compacted(agent)]
            case "tool":
                return self._tool(part, agent)
        return []

    def _tool(self, part: Json, agent: str) -> list[Event]:
        state = obj(part.get("state"))
        call = tool_call(part.get("callID"), part.get("tool"), state.get("input"), agent)
        events: list[Event] = [call] if self._seen.add((text(part.get("id")), call.id)) else []
        if state.get("status") in ("completed", "error"):
            events.append(tool_result(call, state))
        return events


def _time_of(record: Json) -> float | None:
    part, of_message = obj(record.get("part")), obj(record.get("time"))
    own = obj(obj(part.get("state")).get("time")) or obj(part.get("time"))
    is_end = not part or part.get("type") == "step-finish"
    times = (own.get("end"), own.get("start"), is_end and of_message.get("completed"), of_message.get("created"))
    return next((time / 1000 for time in map(number, (record.get("timestamp"), *times)) if time), None)


def _spending(holder: Json, record: Json, agent: str) -> list[Event]:
    tokens = obj(holder.get("tokens"))
    read, written = (count(obj(tokens.get("cache")).get(name)) for name in ("read", "write"))
    context = count(tokens.get("input")) + read + written
    # Releases differ on whether `output` includes reasoning. The total does.
    output = max(count(tokens.get("total")) - context, count(tokens.get("output")))
    if not context + output:
        return []
    usage = Usage(count(tokens.get("input")), output, read, written, text(record.get("modelID")) or None)
    usd = number(holder.get("cost"))  # 0 where it has no price for the model, or under a subscription.
    return [usage, ContextFill(context, None, agent), *([Cost(usd)] if usd else [])]


def _failure(error: Json) -> list[Event]:
    if not error:
        return []
    data = obj(error.get("data"))
    message = text(data.get("message") or error.get("name"))
    if error.get("name") == "MessageAbortedError":
        return [TurnEnded(Outcome.AGENT_STOPPED, detail=message)]
    return [failures.failed(message, count(data.get("statusCode")))]


FORMAT = Format(
    "opencode",
    recognises,
    OpencodeReader,
    sessions,
    harness="opencode",
    unpack=unpack,
    database=Database(_stored, lambda connection, session_id: iter([_exported(connection, session_id)])),
)
