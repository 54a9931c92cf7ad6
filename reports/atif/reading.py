"""Reading Harbor's Agent Trajectory Interchange Format, ATIF-v1.0 to v1.8."""

from __future__ import annotations

from guardrun.drivers.common.formats import Format
from guardrun.drivers.common.framing import embedded
from guardrun.drivers.common.shapes import Json, count, number, obj, remember, text
from guardrun.drivers.events import (
    MAIN,
    Alive,
    Compacted,
    ContextFill,
    Cost,
    Event,
    Kind,
    Prompted,
    SessionStarted,
    StepStarted,
    SubagentEnded,
    SubagentStarted,
    Text,
    ToolCall,
    ToolResult,
    Usage,
    UserSaid,
)
from guardrun.reports.atif import marks
from guardrun.reports.atif.pieces import content_of, marked_pieces, pieces
from guardrun.reports.atif.tools import tools_of
from guardrun.reports.endings import UsageError
from guardrun.reports.plain import one_line

_KINDS = {kind.value: kind for kind in Kind}
_COUNTS = ("prompt_tokens", "completion_tokens", "cached_tokens")
# ATIF has no field for cache writes. Harbor's converters put them in `extra`, and count these among the prompt's.
_WRITES = ("cache_creation_input_tokens", "cache_write_input_tokens", "input_cache_creation")
_WRITES_BESIDES = "cache_write_tokens"


def _version(record: Json) -> str:
    return text(record.get("schema_version") or obj(record.get("meta")).get("schema_version")).strip().upper()


def recognises(record: Json) -> bool:
    """The version may be left out, as Harbor's models have a default for it."""
    has_shape = isinstance(record.get("steps"), list) and "name" in obj(record.get("agent"))
    return _version(record).startswith("ATIF-V1") or (has_shape and not _version(record))


def unknown_version(record: Json) -> str:
    version = _version(record)
    return one_line(version.replace("-V", "-v"), 20) if version.startswith("ATIF-V") and not recognises(record) else ""


def is_guards(record: Json) -> bool:
    """Raises UsageError for a later guard's. Read without its marks, it would be judged otherwise than its source."""
    version = count(marks.mark_on(record).get("version")) if recognises(record) else 0
    if version > marks.VERSION:
        raise UsageError(
            f"the trajectory's marks have version {version}, and this guard reads {marks.VERSION}. Upgrade guard."
        )
    return version == marks.VERSION


def run_header(record: Json) -> Json:
    """The header of the run that guard made this trajectory from, if it did."""
    return obj(marks.mark_on(record).get("run")) if is_guards(record) else {}


def passed_over_in_source(record: Json) -> Json:
    """What guard could not read of the recording that it made this trajectory from."""
    return obj(marks.mark_on(record).get("passed_over")) if is_guards(record) else {}


class AtifReader:
    def __init__(self) -> None:
        self._calls: dict[str, ToolCall] = {}
        self._has_begun = False
        self._counted = [0, 0, 0]
        self._usd = 0.0

    def read(self, record: Json) -> tuple[float | None, list[Event]]:
        return number(record.get("time")), self._events(record, obj(record.get("body")), text(record.get("agent")))

    def _events(self, piece: Json, body: Json, agent: str) -> list[Event]:
        model = text(piece.get("model")) or None
        match piece.get("piece"):
            case "trajectory" if not self._has_begun:
                self._has_begun = True
                return [SessionStarted(text(body.get("session_id") or body.get("trajectory_id")), model)]
            case "subagent":
                return [SubagentStarted(agent, text(piece.get("parent")))]
            case "subagent_end":
                return [SubagentEnded(agent)]
            case "step":
                return self._step(piece, body, agent)
            case "metrics":
                return self._metrics(piece, body, model)
            case "call":
                call = self._call(piece, body, agent)
                remember(self._calls, call.id, call)
                return [call]
            case "result":
                call_id = text(body.get("source_call_id"))
                return [
                    self._result(piece, body, self._calls.get(call_id, ToolCall(call_id, "", Kind.OTHER, {}, agent)))
                ]
            case "totals":
                return [*(self._rest(body, model) if agent == MAIN else []), Alive()]
        return []

    def _step(self, piece: Json, step: Json, agent: str) -> list[Event]:
        said, thought = content_of(step.get("message")), text(step.get("reasoning_content"))
        events: list[Event] = [Compacted(agent)] if piece.get("compacts") else []
        source = text(step.get("source")).strip().lower()
        if source == "user" and agent == MAIN:
            events.append(UserSaid(said) if obj(piece.get("mark")).get("midway") else Prompted(said))
        elif source not in ("user", "system"):
            if step.get("llm_call_count") != 0 and not piece.get("mark"):
                events.append(StepStarted(agent))
            events += [words for words in (Text(thought, True, agent), Text(said, False, agent)) if words.text]
        return events

    def _metrics(self, piece: Json, metrics: Json, model: str | None) -> list[Event]:
        counts, extra = [count(metrics.get(name)) for name in _COUNTS], obj(metrics.get("extra"))
        self._counted = [before + more for before, more in zip(self._counted, counts, strict=True)]
        prompt, completion, cached = counts
        within = max(count(extra.get(name)) for name in _WRITES)
        written = within or count(extra.get(_WRITES_BESIDES))
        for_an_hour = min(count(obj(extra.get("cache_creation")).get("ephemeral_1h_input_tokens")), written)
        usage = Usage(max(prompt - cached - within, 0), completion, cached, written, model, for_an_hour)
        events: list[Event] = [usage] if any(usage[:4]) else []
        if prompt and not piece.get("mark"):
            events.append(ContextFill(prompt, None, text(piece.get("agent"))))
        if usd := number(metrics.get("cost_usd")):
            self._usd += usd
            events.append(Cost(usd))
        return events

    def _rest(self, totals: Json, model: str | None) -> list[Event]:
        """What the totals have and the steps do not, which is everything if the steps have no metrics."""
        stated = (count(totals.get(f"total_{name}")) for name in _COUNTS)
        gain = [max(total - counted, 0) for total, counted in zip(stated, self._counted, strict=True)]
        usd = number(totals.get("total_cost_usd")) or 0.0
        rest = dict(zip(_COUNTS, gain, strict=True))
        events = [each for each in self._metrics({}, rest, model) if isinstance(each, Usage)]
        if usd and (usd > self._usd + 1e-9 or events):
            unpaid = max(usd - self._usd, 0.0)
            self._usd += unpaid
            return [*events, Cost(unpaid)]
        return [*events]

    def _call(self, piece: Json, body: Json, agent: str) -> ToolCall:
        call_id, name, mark = (
            text(body.get("tool_call_id")),
            text(body.get("function_name")),
            obj(piece.get("mark")),
        )
        call = ToolCall(call_id, name, Kind.OTHER, embedded(body.get("arguments")), agent)
        if kind := _KINDS.get(text(mark.get("kind"))):
            return call._replace(kind=kind, escapes="escapes" in mark, defers="defers" in mark)
        return tools_of(text(piece.get("program"))).call(call)

    def _result(self, piece: Json, body: Json, call: ToolCall) -> ToolResult:
        output, extra = content_of(body.get("content")), obj(body.get("extra"))
        if not (mark := obj(piece.get("mark"))):
            return tools_of(text(piece.get("program"))).result(call, output, [extra, obj(piece.get("step_extra"))])
        return ToolResult(
            call.id,
            output,
            not extra["is_error"] if "is_error" in extra else None,
            call.agent,
            background="background" in mark,
            refused="refused" in mark,
            digest=text(mark.get("digest")) or None,
            refused_by_guard="refused_by_guard" in mark,
        )


class MarkedReader(AtifReader):
    def _events(self, piece: Json, body: Json, agent: str) -> list[Event]:
        if piece.get("piece") != "event":
            return super()._events(piece, body, agent)
        event = marks.event_in(body)
        return [] if event is None else [event]


FORMATS = (
    Format("atif", recognises, AtifReader, unpack=pieces),
    Format("atif", is_guards, MarkedReader, unpack=marked_pieces, marks_closing=True),
)
