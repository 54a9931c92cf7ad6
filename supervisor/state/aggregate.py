"""An aggregate that is safe to share: counts and guard's own words, with no id, path, command or message."""

from __future__ import annotations

import os
import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from guardrun.drivers.common.shapes import Json, count, obj, objs, text
from guardrun.drivers.registry import HARNESSES, SPECS
from guardrun.reports import folders
from guardrun.reports.endings import EXIT_CODES, UsageError
from guardrun.supervisor.judge.judge import SPEAKERS
from guardrun.supervisor.state import statistics

SCHEMA_VERSION = 1
_PATTERNS_SHOWN = 10
_ENDINGS = (*EXIT_CODES, "ended", "failed", "open", "died")


class Sample(NamedTuple):
    """One session or run."""

    harness: str
    ending: str
    calls: int
    requests: int
    interventions: list[Json]


def from_state(db: sqlite3.Connection, since: float) -> list[Sample]:
    said = defaultdict(list)
    for each in statistics.interventions(db):
        said[each["session"], each["harness"], each["source"]].append(each)
    return [
        Sample(
            *(row["harness"], row["ending"] or "open", row["calls"], row["requests"]),
            said[row["name"], row["harness"], row["source"]],
        )
        for row in db.execute("SELECT * FROM sessions WHERE updated_at >= ?", (since,)).fetchall()
    ]


def from_folders(roots: Iterable[Path]) -> tuple[list[Sample], int]:
    """Every run at any depth, once however many copies there are, and how many reports could not be read."""
    reports: dict[str, Json] = {}
    unreadable = 0
    for root in roots:
        start = root.parent if root.name == folders.REPORT else root
        places = [Path(place) for place, _, files in os.walk(start) if folders.REPORT in files]
        if not places:
            raise UsageError(f"{root} holds no {folders.REPORT}. Name a run's folder, or one with runs under it.")
        for report in map(folders.read_report, places):
            if run_id := text(report.get("run_id")):
                reports[run_id] = report if report.get("end_reason") else reports.get(run_id, report)
            else:
                unreadable += 1
    return [_of_report(report) for report in reports.values()], unreadable


def aggregate(samples: Sequence[Sample]) -> Json:
    by_detector: dict[str, list[Json]] = defaultdict(list)
    sessions_with: Counter[str] = Counter()
    for sample in samples:
        for each in sample.interventions:
            by_detector[_known(each.get("detector"), SPEAKERS)].append(each)
        sessions_with.update({_known(each.get("detector"), SPEAKERS) for each in sample.interventions})
    everything = [each for found in by_detector.values() for each in found]
    return {
        "schema_version": SCHEMA_VERSION,
        "sessions": len(samples),
        "calls": sum(sample.calls for sample in samples),
        "requests": sum(sample.requests for sample in samples),
        "harnesses": dict(Counter(_known(sample.harness, HARNESSES) for sample in samples).most_common()),
        "endings": dict(Counter(_known(sample.ending, _ENDINGS) for sample in samples).most_common()),
        "interventions": statistics.by_action(everything),
        "feedback": statistics.feedback(everything),
        "detectors": {
            name: {
                "sessions": sessions,
                **statistics.by_action(by_detector[name]),
                **statistics.feedback(by_detector[name]),
            }
            for name, sessions in sessions_with.most_common()
        },
        "patterns": _patterns(samples),
    }


def _patterns(samples: Sequence[Sample]) -> list[Json]:
    """What came up in more than one session. `same_call` counts those that share the commonest call."""
    calls: dict[tuple[str, str, str], dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
    for index, sample in enumerate(samples):
        for each in sample.interventions:
            if each.get("tool"):
                key = (
                    _known(sample.harness, HARNESSES),
                    _known(each.get("detector"), SPEAKERS),
                    _tool(each),
                )
                calls[key][index].update(re.findall(r"`([^`]+)`", text(each.get("message")))[:1])
    found = [
        {
            **dict(zip(("harness", "detector", "tool"), key, strict=True)),
            "sessions": len(sessions),
            "same_call": max(Counter(call for named in sessions.values() for call in named).values(), default=0),
        }
        for key, sessions in sorted(calls.items(), key=lambda item: -len(item[1]))
        if len(sessions) > 1
    ]
    return found[:_PATTERNS_SHOWN]


def _of_report(report: Json) -> Sample:
    said = [each | {"action": text(each.get("action")), "verdict": None} for each in objs(report.get("interventions"))]
    harness, ending = text(obj(report.get("harness")).get("name")), text(report.get("end_reason")) or "died"
    return Sample(harness, ending, count(report.get("tool_calls")), count(report.get("steps")), said)


def _known(name: object, known: Sequence[str]) -> str:
    return text(name) if name in known else "other"


def _tool(intervention: Json) -> str:
    """The tool's name if it is built in. One that the user added could name their employer."""
    built_in = [name for spec in SPECS.values() for name in spec.tool_kinds()]
    return _known(intervention["tool"], built_in)
