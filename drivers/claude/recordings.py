"""Claude Code's own recordings: its on-disk transcripts, and saved `--output-format stream-json` output."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from guardrun.drivers.claude.messages import Conversation
from guardrun.drivers.claude.status import Status
from guardrun.drivers.claude.usage import tokens_in
from guardrun.drivers.common.formats import Bill
from guardrun.drivers.common.shapes import Json, number, obj, prose, seconds, text
from guardrun.drivers.events import Alive, Event, Prompted, SessionStarted


def recognises(record: Json) -> bool:
    if "parentUuid" in record or (record.get("type") == "queue-operation" and "sessionId" in record):
        return True
    return record.get("type") in ("system", "assistant", "stream_event") and "session_id" in record


def sessions(project: Path | None, env: Mapping[str, str]) -> Iterator[Path]:
    home = Path(env.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    folder = re.sub(r"[^A-Za-z0-9]", "-", str(project)) if project else "*"
    return home.glob(f"projects/{folder}/*.jsonl")


def request_id(record: Json, _: str) -> str:
    record = _relayed(record) or record
    message_id = text(obj(record.get("message")).get("id"))
    return message_id and f"{message_id} {text(record.get('requestId'))}"


def bills(record: Json) -> dict[str, Bill]:
    """Of a model that it does not know, Claude Code's figure is a guess."""
    if record.get("type") != "cost-state" or record.get("hasUnknownModelCost"):
        return {}
    by_model = {model.partition("[")[0]: obj(usage) for model, usage in obj(record.get("modelUsage")).items()}
    return {model: Bill(tokens_in(usage), number(usage.get("costUSD")) or 0) for model, usage in by_model.items()}


def _relayed(record: Json) -> Json:
    """A subagent's record, where a release copies it into the main transcript as progress."""
    data = obj(record.get("data"))
    if record.get("type") != "progress" or "message" not in obj(data.get("message")):
        return {}
    return obj(data["message"]) | {"agentId": text(data.get("agentId")) or "subagent", "isSidechain": True}


class ClaudeReader:
    def __init__(self) -> None:
        self._conversation = Conversation(hooked=False)
        self._status = Status()
        self._session_id = ""

    def read(self, record: Json) -> tuple[float | None, list[Event]]:
        events: list[Event] = []
        if not self._session_id and (found := text(record.get("sessionId") or record.get("session_id"))):
            self._session_id = found
            events.append(SessionStarted(found, text(record.get("model")) or None))
        return seconds(record.get("timestamp")), events + self._events(_relayed(record) or record)

    def _events(self, record: Json) -> list[Event]:
        match record.get("type"):
            case "assistant":
                return self._conversation.assistant(record)
            case "user":
                return self._conversation.results(record) or _prompt(record)
            case "stream_event":
                return self._conversation.stream_event(record)
            case "system":
                return self._status.system(record)
            case "result":
                return [*self._conversation.turn_ended(record), Alive()]  # Its totals may have nothing to add.
            case "cost-state":
                return [Alive()]  # Totals, which include the subagents that have files of their own.
        return []


def _prompt(record: Json) -> list[Event]:
    said = prose(obj(record.get("message")).get("content"))
    from_harness = any(record.get(key) for key in ("isMeta", "isCompactSummary", "isSidechain", "parent_tool_use_id"))
    return (
        []
        if from_harness or not said or said.startswith(("<task-notification", "<local-command", "[Request interrupted"))
        else [Prompted(said)]
    )
