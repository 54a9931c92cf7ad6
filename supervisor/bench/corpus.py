"""Judging a labelled corpus of recorded runs."""

import gzip
import time
import zlib
from codecs import BOM_UTF8
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import orjson

from guardrun.drivers.common.shapes import Json, count, obj, text
from guardrun.drivers.events import Action, Event, Source, ToolCall, ToolResult
from guardrun.drivers.trace import TraceReader
from guardrun.reports.endings import UsageError
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.health.monitor import HealthScorer
from guardrun.supervisor.judge.progress.tuning import PROFILES
from guardrun.supervisor.parallel import in_order
from guardrun.supervisor.recorded.rejudge import objects
from guardrun.supervisor.supervision import Supervision

DEFAULT_PROFILE = "balanced"
HEALTHY, STUCK, WANDERING = "healthy", "stuck", "wandering"

_Timeline = Sequence[tuple[float | None, list[Event]]]


class Label(NamedTuple):
    id: str
    kind: str  # Healthy, stuck, wandering or none of them.
    source: str
    onset: int  # The first call of a bad stretch.
    until: int | None  # The first call after it.
    limit_sample: bool  # Found by reading runs that hit a limit, not by a repetition signal.

    @property
    def is_held_out(self) -> bool:
        """A third of the tasks, by a digest of the name that an id like `SOURCE.TASK.RUN` gives them."""
        task = self.id.partition(".")[2].rpartition(".")[0] or self.id
        return zlib.crc32(task.encode(errors="replace")) % 3 == 0


class DetectorDecision(NamedTuple):
    """A detector's decision."""

    action: Action
    detector: str
    call: int  # One that falls between two calls bears on the next.


class Replay(NamedTuple):
    """One run under one profile."""

    verdicts: list[DetectorDecision]
    matched: set[str]  # The severities of the rules that matched.
    scores: list[int]  # Its health after each record from the onset on, under the default profile.
    call_seconds: list[float]  # To decide each call and take in its result.
    is_objected_to: bool  # By the gate.
    faults: list[str]


class Judged(NamedTuple):
    label: Label
    has_failed: bool  # Its benchmark.
    replays: dict[str, Replay]  # By profile.


def measure(folder: Path, profiles: Sequence[str] = tuple(PROFILES)) -> list[Judged]:
    """Judge the labelled runs in `labels.jsonl` under each profile, and those that failed under the default one."""
    if not (folder / "labels.jsonl").is_file():
        raise UsageError(f"{folder} has no labels.jsonl. A corpus holds that file and its traces under runs/.")
    traces = {path.name.removesuffix(".gz").removesuffix(".jsonl"): path for path in folder.glob("runs/**/*.jsonl*")}
    labels = [_label(record, traces, folder) for record in _records(folder / "labels.jsonl")]
    if missing := next((label.id for label in labels if label.kind and label.id not in traces), None):
        raise UsageError(f"labels.jsonl names {missing!r}, but {folder / 'runs'} holds no such trace.")
    runs = [(label, traces[label.id]) for label in labels if label.id in traces]
    return list(in_order(partial(_judged, profiles), runs))


def call_seconds(corpus: Sequence[Judged]) -> list[float]:
    """The time taken over each call of the labelled runs, in order of size."""
    return sorted(each for run in corpus if run.label.kind for each in run.replays[DEFAULT_PROFILE].call_seconds)


def _label(record: Json, traces: dict[str, Path], folder: Path) -> Label:
    run_id, said = text(record.get("id")), text(record.get("label")).strip().lower()
    if text(record.get("verdict")).strip().lower() == WANDERING:
        said = WANDERING
    folders = traces[run_id].relative_to(folder / "runs").parts[:-1] if run_id in traces else ()
    return Label(
        id=run_id,
        kind=said if said in (HEALTHY, STUCK, WANDERING) else "",
        source="/".join(folders),
        onset=count(record.get("onset")),
        until=count(record.get("until")) or None,
        limit_sample=record.get("found") == "limit-sample",
    )


def _records(path: Path) -> list[Json]:
    try:
        raw = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        return [obj(orjson.loads(line)) for line in raw.removeprefix(BOM_UTF8).split(b"\n") if line.strip()]
    except (OSError, EOFError, zlib.error, orjson.JSONDecodeError) as error:
        raise UsageError(f"{path} cannot be read: {error}") from error


def _judged(profiles: Sequence[str], run: tuple[Label, Path]) -> Judged:
    label, trace = run
    reader, records = TraceReader(), _records(trace)
    timeline = [reader.read(record) for record in records]
    has_failed = any(record.get("outcome") == "failed" for record in records[:1])
    wanted = profiles if label.kind else [DEFAULT_PROFILE] if has_failed else []
    return Judged(label, has_failed, {profile: _replay(timeline, profile, label.onset) for profile in wanted})


def _replay(timeline: _Timeline, profile: str, onset: int) -> Replay:
    settings = Settings(approve="all", tuning=PROFILES[profile])
    supervision, health = Supervision(settings, ""), HealthScorer(settings)
    judge, replay = supervision.judge, Replay([], set(), [], [], False, [])
    for now, events in timeline:
        spent = 0.0
        for event in events:
            began = time.thread_time()  # Not the wall clock, which would measure the machine's other work.
            judgement = supervision.feed(event, now)
            spent += time.thread_time() - began
            if profile == DEFAULT_PROFILE:
                health.hear(judgement)  # Apart, so that only deciding is timed.
            replay.matched.update(hit.severity for hit in judgement.hits)
            call = judge.calls - 1 if isinstance(event, ToolCall) else judge.calls
            detected = (each for each in judgement.decisions if each.source is Source.DETECTOR)
            replay.verdicts.extend(DetectorDecision(each.action, each.detector, call) for each in detected)
        if any(isinstance(event, ToolCall | ToolResult) for event in events):
            replay.call_seconds.append(spent)
        if profile == DEFAULT_PROFILE and judge.calls >= onset and (found := health.health()):
            replay.scores.append(found["score"])
    faults = [*judge.faults, *filter(None, [health.fault])]
    return replay._replace(is_objected_to=objects(judge.verification(), settings), faults=faults)
