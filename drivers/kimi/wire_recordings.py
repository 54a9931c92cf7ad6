"""kimi-cli's own recordings: its `wire.jsonl` files, and saved `--wire` output."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from guardrun.drivers.common.shapes import Json, obj, prose, seconds
from guardrun.drivers.events import Event, Outcome, Prompted, TurnEnded
from guardrun.drivers.kimi.wire_events import WireEvents


def recognises(record: Json) -> bool:
    message = obj(record.get("params") if record.get("method") == "event" else record.get("message"))
    return message.get("type") == "TurnBegin"


def sessions(project: Path | None, env: Mapping[str, str]) -> Iterator[Path]:
    home = Path(env.get("KIMI_SHARE_DIR") or Path.home() / ".kimi")
    folder = hashlib.md5(bytes(project), usedforsecurity=False).hexdigest() if project else "*"
    return home.glob(f"sessions/{folder}/*/wire.jsonl")


class WireReader:
    def __init__(self) -> None:
        self._events = WireEvents(hooked=False)

    def read(self, record: Json) -> tuple[float | None, list[Event]]:
        message = obj(record.get("params") if record.get("method") == "event" else record.get("message"))
        time = seconds(record.get("timestamp"))
        if message.get("type") == "TurnBegin":
            return time, [Prompted(prose(obj(message.get("payload")).get("user_input")))]
        if message.get("type") == "TurnEnd" and self._events.answer and not self._events.used_tools:
            return time, [TurnEnded(Outcome.FINISHED, self._events.answer)]
        return time, self._events.read(message) if message else []
