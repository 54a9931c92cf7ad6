"""Writing any recording as one ATIF trajectory, with its subagents' trajectories inside it."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import UTC, datetime

from guardrun.drivers.common.shapes import Json, obj, text
from guardrun.drivers.events import (
    MAIN,
    Closing,
    Compacted,
    Cost,
    Decision,
    Event,
    Kind,
    Prompted,
    SessionStarted,
    StepStarted,
    SubagentStarted,
    Text,
    ToolCall,
    ToolResult,
    Usage,
    UserSaid,
)
from guardrun.reports.atif import marks
from guardrun.reports.log.reader import Entry, Note
from guardrun.reports.log.recording import Recording, recording_scrubber
from guardrun.reports.log.records import decision_record

SCHEMA_VERSION = "ATIF-v1.7"  # The first that can hold a subagent's trajectory.
_DATES = range(10**9, 2**35)  # A clock that is outside these counts from somewhere else.


def trajectory_of(recording: Recording, entries: Iterable[Entry]) -> Json:
    writer = _Writer(recording)
    for entry in entries:
        writer.add(entry)
    # A secret that was streamed in pieces is whole only now.
    return recording_scrubber().scrub(writer.finished())[0]


class _Agent:
    def __init__(self, parent: str | None) -> None:
        self.parent = parent
        self.steps: list[Json] = []
        self.step: Json | None = None  # The model request that is under way.
        self.has_steps = False  # The recording says where each begins.
        self.delegations: list[tuple[Json, str]] = []  # Calls that no subagent has been matched with yet.


class _Writer:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._agents = {MAIN: _Agent(None)}
        self._latest = MAIN  # Usage names no agent, so it goes to the one that last began a step.
        self._calls: dict[str, tuple[Json, str]] = {}  # By the recording's id: the step, and the id here.
        self._ids: set[str] = set()
        self._events: list[Json] = []
        self._decisions: list[Json] = []
        self._session = SessionStarted("")
        self._model: str | None = None
        self._usd: float | None = None
        self._mark: Json = {"n": 0}
        self._is_timed = False

    def add(self, entry: Entry) -> None:
        self._mark = {"n": self._mark["n"] + 1} | ({} if entry.time is None else {"t": round(entry.time, 6)})
        self._is_timed = self._is_timed or entry.time is not None
        item = entry.item
        if isinstance(item, Decision):
            call = self._calls.get(item.call_id or "")
            self._decisions.append(self._mark | decision_record(item.addressed(call[1] if call else None)))
        elif isinstance(item, Note):
            return
        elif entry.judged or isinstance(item, Usage | Cost | Text | ToolResult):
            self._content(item)
            self._structure(item)

    def _content(self, event: Event) -> None:
        match event:
            case Text() if event.text:
                self._say(event)
            case ToolCall():
                self._call(event)
            case ToolResult() if event.id in self._calls:
                self._result(event)
            case Usage() if any(event[:4]):
                self._count(event)
            case Cost():
                self._usd = (self._usd or 0.0) + event.usd
            case SessionStarted():
                self._session = self._session if self._session.session_id else event
                self._model = event.model or self._model
            case Closing() if event.text and not any(step["message"] for step in self._answers()):
                self._say(Text(event.text))

    def _structure(self, event: Event) -> None:
        match event:
            case Prompted() | UserSaid():
                step = self._new_step(MAIN, "user", event.text)
                marks.mark_on(step).update({"midway": True} if isinstance(event, UserSaid) else {})
                if isinstance(event, Prompted):
                    self._agents[MAIN].step = None
                return
            case Compacted():
                step = self._new_step(event.agent, "system", "The context was compacted.")
                step["extra"]["context_management"] = {"type": "compaction"}
            case StepStarted():
                agent = self._agent(event.agent)
                agent.step, agent.has_steps, self._latest = None, True, event.agent
                self._step_of(event.agent)
            case SubagentStarted():
                self._agent(event.agent, event.parent)
        if record := marks.event_record(event):
            self._events.append(self._mark | record)

    def _answers(self) -> list[Json]:
        return [step for step in self._agents[MAIN].steps[-1:] if step["source"] == "agent"]

    def _agent(self, name: str, parent: str = MAIN) -> _Agent:
        if name not in self._agents:
            parent = parent if parent in self._agents else MAIN
            self._agents[name] = _Agent(parent)
            if delegations := self._agents[parent].delegations:
                step, call_id = delegations.pop(0)
                _result_in(step, call_id)["subagent_trajectory_ref"] = [{"trajectory_id": name}]
        return self._agents[name]

    def _new_step(self, name: str, source: str, message: str = "") -> Json:
        steps, start, time = self._agent(name).steps, self._recording.start, self._mark.get("t")
        step: Json = {"step_id": len(steps) + 1}
        if start and time is not None and int(start + time) in _DATES:
            step["timestamp"] = datetime.fromtimestamp(start + time, UTC).isoformat(timespec="milliseconds")
        steps.append(step | {"source": source, "message": message, "extra": {marks.KEY: dict(self._mark)}})
        return steps[-1]

    def _step_of(self, name: str, *, is_output: bool = False) -> Json:
        """Where a recording marks no steps, the model's first output after a result begins one."""
        agent = self._agent(name)
        if agent.step is None or (is_output and not agent.has_steps and "observation" in agent.step):
            agent.step = self._new_step(name, "agent")
        return agent.step

    def _say(self, said: Text) -> None:
        step, field = self._step_of(said.agent, is_output=True), "reasoning_content" if said.thinking else "message"
        step[field] = step.get(field, "") + said.text
        marks.mark_on(step).update(self._mark)

    def _call(self, call: ToolCall) -> None:
        step = self._step_of(call.agent, is_output=True)
        call_id = call.id if call.id and call.id not in self._ids else f"{call.id}#{self._mark['n']}"
        self._ids.add(call_id)
        self._calls[call.id] = step, call_id
        mark = self._mark | {"kind": call.kind.value} | {name: True for name in marks.CALL_FLAGS if getattr(call, name)}
        written = {"tool_call_id": call_id, "function_name": call.tool, "arguments": dict(call.args)}
        step.setdefault("tool_calls", []).append(written | {"extra": {marks.KEY: mark}})
        if call.kind is Kind.SUBAGENT:
            waiting = self._agents[call.agent].delegations
            waiting[:] = [*(each for each in waiting if each[0] is step), (step, call_id)]

    def _result(self, result: ToolResult) -> None:
        mark = self._mark | {name: True for name in marks.RESULT_FLAGS if getattr(result, name)}
        mark |= {"digest": result.digest} if result.digest else {}
        extra = ({} if result.ok is None else {"is_error": not result.ok}) | {marks.KEY: mark}
        _result_in(*self._calls[result.id]).update(content=result.output, extra=extra)

    def _count(self, usage: Usage) -> None:
        step = self._step_of(self._latest)
        if usage.input_tokens + usage.cache_read_tokens and obj(step.get("metrics")).get("prompt_tokens"):
            step = self._new_step(self._latest, "agent")  # Another request, such as a compaction, with its own price.
        if model := usage.model or self._model:
            step.setdefault("model_name", model)
        metrics = step.setdefault("metrics", {"prompt_tokens": 0, "completion_tokens": 0, "cached_tokens": 0})
        metrics["prompt_tokens"] += usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens
        metrics["completion_tokens"] += usage.output_tokens
        metrics["cached_tokens"] += usage.cache_read_tokens
        extra = metrics.setdefault("extra", {marks.KEY: self._mark})
        if usage.cache_write_tokens:
            extra["cache_creation_input_tokens"] = (
                extra.get("cache_creation_input_tokens", 0) + usage.cache_write_tokens
            )
        if usage.hour_cache_tokens:
            extra.setdefault("cache_creation", {"ephemeral_1h_input_tokens": 0})
            extra["cache_creation"]["ephemeral_1h_input_tokens"] += usage.hour_cache_tokens

    def finished(self) -> Json:
        recording, trajectory = self._recording, self._trajectory(MAIN)
        steps = [step for agent in self._agents.values() for step in agent.steps if "metrics" in step]
        names = ("prompt_tokens", "completion_tokens", "cached_tokens") if steps else ()
        totals: Json = {f"total_{name}": sum(step["metrics"][name] for step in steps) for name in names}
        totals |= {} if self._usd is None else {"total_cost_usd": round(self._usd, 9)}
        own = {"version": marks.VERSION, "source": recording.format} | ({"t": 0} if self._is_timed else {})
        own |= {"run": recording.header} if recording.header else {}
        own |= {"passed_over": recording.passed_over.as_json(), "decisions": self._decisions, "events": self._events}
        return trajectory | {
            "final_metrics": totals | {"total_steps": len(trajectory["steps"])},
            "extra": {marks.KEY: own},
        }

    def _trajectory(self, name: str) -> Json:
        header, known = self._recording.header, self._recording.known
        program = text(obj(header.get("settings")).get("harness")) or (known.harness if known else "") or "unknown"
        if not self._agents[name].steps:  # ATIF asks for one.
            self._new_step(name, "system", "Nothing was recorded.")
        trajectory: Json = {"schema_version": SCHEMA_VERSION}
        trajectory["session_id"] = self._session.session_id or text(header.get("run_id")) or self._recording.path.stem
        trajectory |= {"trajectory_id": name} if name else {}
        trajectory["agent"] = {"name": program, "version": "unknown"}
        trajectory["agent"] |= {"model_name": self._session.model} if self._session.model else {}
        trajectory["steps"] = self._agents[name].steps
        if children := [self._trajectory(child) for child, agent in self._agents.items() if agent.parent == name]:
            trajectory["subagent_trajectories"] = children
        return trajectory


def _result_in(step: Json, call_id: str) -> Json:
    results: list[Json] = step.setdefault("observation", {"results": []})["results"]
    if not any(each["source_call_id"] == call_id for each in results):
        results.append({"source_call_id": call_id})
    return next(each for each in results if each["source_call_id"] == call_id)
