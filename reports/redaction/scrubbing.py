"""Making a frame fit to log and to judge: secrets out, and size bounded. Both then see exactly the same thing."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable
from typing import Any

from guardrun.drivers.base import Fragment
from guardrun.drivers.common.framing import MAX_DEPTH, encode, repaired
from guardrun.drivers.common.shapes import Json, obj, text
from guardrun.drivers.events import CLIPPED
from guardrun.reports.redaction.redactor import Redactor

MAX_STRING = 2**20

# A password that happens to be an ordinary word must not change what kind of frame this is.
_STRUCTURAL = {"type", "subtype", "method", "status", "state", "kind", "hook_event_name", "terminal_reason"}


class Scrubber:
    def __init__(self, redactor: Redactor) -> None:
        self.redactor = redactor

    def scrub(self, frame: Json) -> tuple[Json, bytes]:
        """The frame as guard keeps it, and its JSON."""
        encoded = encode(frame)
        is_deep = len(encoded) > 2 * MAX_DEPTH and encoded.count(b"[") + encoded.count(b"{") > MAX_DEPTH
        if len(encoded) <= MAX_STRING and not is_deep and not self.redactor.suspects(encoded):
            return frame, encoded
        clean: Json = self._clean(repaired(frame))
        return clean, encode(clean)

    def _clean(self, value: Any, key: str = "") -> Any:
        if isinstance(value, str):
            is_keyword = key in _STRUCTURAL and re.fullmatch(r"[A-Za-z_.]{1,32}", value)
            return value if is_keyword else _clipped(self.redactor.redact_member(key, value))
        if isinstance(value, dict):
            return {self._clean(name, "type"): self._clean(item, name) for name, item in value.items()}
        return [self._clean(item) for item in value] if isinstance(value, list) else value


def _clipped(value: str) -> str:
    if len(value) <= MAX_STRING:
        return value
    digest, kept = hashlib.sha256(value.encode()).hexdigest()[:16], MAX_STRING // 16
    return f"{value[:kept]}\n{CLIPPED}{len(value) - 2 * kept} characters, {digest}]\n{value[-kept:]}"


class Rejoiner:
    """Moves the end of each piece of streamed text into the next piece, so that no secret is split between frames."""

    def __init__(self, redactor: Redactor, fragment_of: Callable[[Json], Fragment | None]) -> None:
        self._redactor = redactor
        self._fragment_of = fragment_of
        self._held: dict[str, tuple[str, Json, str]] = {}  # By agent: the text, and its last frame and field.

    def feed(self, frame: Json) -> list[Json]:
        fragment = self._fragment_of(frame)
        if fragment is None:
            return [frame]
        held = self._held.get(fragment.agent)
        # A field's name may grow as its text goes on, from `arguments` to `arguments_part`.
        continues = held and fragment.holder is not None and not fragment.starts and fragment.field.startswith(held[2])
        released = [] if continues else self._release(fragment.agent)
        if fragment.holder is not None:
            whole = self._held.pop(fragment.agent, ("",))[0] + text(fragment.holder.get(fragment.field))
            cut = self._redactor.settled(whole)
            fragment.holder[fragment.field] = whole[:cut]
            if whole[cut:]:
                self._held[fragment.agent] = (whole[cut:], frame, fragment.field)
        return [*released, frame]

    def finish(self) -> list[Json]:
        return [frame for agent in list(self._held) for frame in self._release(agent)]

    def _release(self, agent: str) -> list[Json]:
        if agent not in self._held:
            return []
        rest, last, _ = self._held.pop(agent)
        frame = obj(repaired(last))  # A copy.
        fragment = self._fragment_of(frame)
        if fragment is None or fragment.holder is None:
            return []
        fragment.holder[fragment.field] = rest
        return [frame]
