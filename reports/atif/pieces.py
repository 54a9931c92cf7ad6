"""Taking a trajectory apart into records of one thing each, in the order in which they happened.

A record has `piece`, which says what its `body` is, and the `agent`, `program`, `model` and `time` that it belongs to.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from guardrun.drivers.common.formats import Origin
from guardrun.drivers.common.shapes import Json, number, obj, objs, seconds, text
from guardrun.drivers.events import MAIN
from guardrun.reports.atif.marks import mark_on
from guardrun.reports.atif.prose_actions import with_its_action

_MAX_DEPTH = 100  # Of subagents and continuations.


class _Place(NamedTuple):
    agent: str
    folder: Path  # Of the file, where its references start from.
    depth: int = 0


def pieces(trajectory: Json, origin: Origin) -> Iterator[Json]:
    return _Walk(origin).trajectory(trajectory, _Place(MAIN, origin.path.parent))


def marked_pieces(trajectory: Json, origin: Origin) -> Iterator[Json]:
    """Of a trajectory that guard wrote. Whatever was added to it since stays behind what it follows."""
    found = [piece for piece in pieces(trajectory, origin) if piece["piece"] not in ("subagent", "subagent_end")]
    events = [{"piece": "event", "body": event, "mark": event} for event in objs(mark_on(trajectory).get("events"))]
    placed, order = [], 0.0
    for piece in (*found, *events):
        mark = obj(piece.get("mark"))
        order = (
            float("inf") if piece["piece"] == "totals" and piece["agent"] == MAIN else number(mark.get("n")) or order
        )
        placed.append((order, piece | {"time": number(mark.get("t"))}))
    return (piece for _, piece in sorted(placed, key=lambda each: each[0]))


def _without(holder: Json, *names: str) -> Json:
    return {name: value for name, value in holder.items() if name not in names}


def _id_in(holder: Json, field: str) -> str:
    """Some writers number their calls."""
    return "" if holder.get(field) is None else str(holder[field])


def _owned(holder: Json, field: str, place: _Place) -> Json:
    """A subagent's trajectory may use the ids of calls that its parent's does."""
    return holder | {field: f"{place.agent}/{text(holder[field])}"} if place.agent else holder


class _Walk:
    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        self._agents = {MAIN}
        self._unanswered: dict[str, Json] = {}  # Calls, by id.

    def trajectory(self, trajectory: Json, place: _Place) -> Iterator[Json]:
        about, steps = obj(trajectory.get("agent")), objs(trajectory.get("steps"))
        shared = {"agent": place.agent, "program": text(about.get("name")), "model": text(about.get("model_name"))}
        taken = ("agent", "extra", "final_metrics", "subagent_trajectories", *(["steps"] if steps else []))
        body, mark = _without(trajectory, *taken), _without(mark_on(trajectory), "events", "decisions", "run")
        yield shared | {"piece": "trajectory", "body": body, "mark": mark}
        embedded = objs(trajectory.get("subagent_trajectories"))
        acts_in_prose = not any(step.get("tool_calls") for step in steps)
        for step in steps:
            is_task = step.get("source") == "user" and not place.depth
            if step.get("is_copied_context") is not True or is_task:
                yield from self._step(with_its_action(step) if acts_in_prose else step, shared, embedded, place)
        while embedded:  # No step refers to these.
            yield from self._subagent(embedded.pop(0), place)
        if reference := text(trajectory.get("continued_trajectory_ref")):
            for later, folder in self._linked(reference, place):
                yield from self.trajectory(later, _Place(place.agent, folder, place.depth + 1))
        yield shared | {"piece": "totals", "body": _without(obj(trajectory.get("final_metrics")), "extra")}

    def _step(self, step: Json, shared: Json, embedded: list[Json], place: _Place) -> Iterator[Json]:
        extra, calls = obj(step.get("extra")), objs(step.get("tool_calls"))
        results = objs(obj(step.get("observation")).get("results"))
        shared = shared | {"time": seconds(step.get("timestamp")), "model": step.get("model_name") or shared["model"]}
        if extra.get("is_sidechain") is True and place.agent == MAIN:
            shared["agent"] = text(extra.get("agent_id")) or "subagent"
        taken = ("extra", "metrics", *(["tool_calls"] if calls else []), *(["observation"] if results else []))
        compacts = obj(extra.get("context_management")).get("type") == "compaction"
        yield shared | {"piece": "step", "body": _without(step, *taken), "compacts": compacts, "mark": mark_on(step)}
        if metrics := obj(step.get("metrics")):
            body = _without(metrics, "prompt_token_ids", "completion_token_ids", "logprobs")
            yield shared | {"piece": "metrics", "body": body, "mark": mark_on(metrics)}
        calls = [
            call | {"tool_call_id": _id_in(call, "tool_call_id") or f"call-{step.get('step_id')}-{index}"}
            for index, call in enumerate(calls)
        ]
        answers = _addressed(results, calls)
        answered = {_owned(result, "source_call_id", place)["source_call_id"] for result in answers}
        for call in (_owned(call, "tool_call_id", place) for call in calls):
            call_id = call["tool_call_id"]
            # The step that has a late result may have its call again.
            if call_id not in answered or self._unanswered.get(call_id) != call:
                yield shared | {"piece": "call", "body": call, "mark": mark_on(call)}
            self._unanswered[call_id] = call
        for call_id in answered:
            self._unanswered.pop(call_id, None)
        for result in results:
            for reference in objs(result.get("subagent_trajectory_ref")):
                yield from self._referred(reference, embedded, place)
        for result in answers:
            about = (
                extra if len(calls) == 1 else obj(extra.get("tool_call_details")).get(text(result["source_call_id"]))
            )
            yield shared | {
                "piece": "result",
                "body": _owned(result, "source_call_id", place),
                "step_extra": obj(about),
                "mark": mark_on(result),
            }

    def _referred(self, reference: Json, embedded: list[Json], place: _Place) -> Iterator[Json]:
        name, path = text(reference.get("trajectory_id")), text(reference.get("trajectory_path"))
        if name and (found := next((each for each in embedded if each.get("trajectory_id") == name), None)):
            embedded.remove(found)
            yield from self._subagent(found, place)
        elif path:
            for trajectory, folder in self._linked(path, place):
                yield from self._subagent(trajectory, place._replace(folder=folder))
        elif name not in self._agents or not name:
            self._origin.lacks(f"subagent {name or text(reference.get('session_id'))}")

    def _subagent(self, trajectory: Json, parent: _Place) -> Iterator[Json]:
        name = text(trajectory.get("trajectory_id") or trajectory.get("session_id")) or "subagent"
        if parent.depth >= _MAX_DEPTH:
            self._origin.lacks(f"subagent {name}")
            return
        name = f"{name}-{len(self._agents)}" if name in self._agents else name
        self._agents.add(name)
        yield {"piece": "subagent", "agent": name, "parent": parent.agent}
        yield from self.trajectory(trajectory, _Place(name, parent.folder, parent.depth + 1))
        yield {"piece": "subagent_end", "agent": name}

    def _linked(self, reference: str, place: _Place) -> Iterator[tuple[Json, Path]]:
        """A trajectory is somebody else's file, so it leads only to what is in its own folder.

        A path from elsewhere, such as the container that the agent ran in, is looked for there by its last name.
        """
        if "://" in reference or "\0" in reference or place.depth >= _MAX_DEPTH:
            self._origin.lacks(reference)
            return
        named = Path(reference)
        path = place.folder / (named.name if named.is_absolute() or ".." in named.parts else named)
        # A download cache keeps the files in one folder, and links to them from another.
        homes = (Path(os.path.realpath(self._origin.path.parent)), Path(os.path.realpath(self._origin.path)).parent)
        if not any(map(Path(os.path.realpath(path)).is_relative_to, homes)):
            self._origin.lacks(reference)
            return
        for trajectory in self._origin.linked(path):
            if "steps" not in trajectory:
                self._origin.lacks(reference)
                return
            yield trajectory, path.parent


def _addressed(results: list[Json], calls: list[Json]) -> list[Json]:
    """The results that answer calls, each with its call's id. One that names none may be the screen after them all."""
    results = [result | {"source_call_id": _id_in(result, "source_call_id")} for result in results]
    named = [result for result in results if result["source_call_id"]]
    unnamed = [result for result in results if not result["source_call_id"] and "content" in result]
    answered = [result["source_call_id"] for result in named]
    waiting = [call["tool_call_id"] for call in calls if call["tool_call_id"] not in answered]
    if unnamed and len(unnamed) != len(waiting):
        unnamed = [{"content": "\n".join(content_of(result["content"]) for result in unnamed)}] * len(waiting)
    return [*named, *(result | {"source_call_id": call} for result, call in zip(unnamed, waiting, strict=False))]


def content_of(content: object) -> str:
    """The text of a message or result. An image or a sound shows as its path, so that two of them differ."""
    if not isinstance(content, list):
        return text(content)
    parts = [(part, text(obj(part.get("source")).get("path"))) for part in objs(content)]
    return "\n".join(
        f"[{text(part.get('type'))} {path[-200:]}]" if path else text(part.get("text")) for part, path in parts
    )
