"""Measuring the judge on a labelled corpus of recorded runs."""

from __future__ import annotations

import gzip
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import orjson

from guardrun.drivers.common.shapes import Json, count, obj, text
from guardrun.drivers.events import Action, Decision, Event, ToolCall, ToolResult
from guardrun.drivers.trace import TraceReader
from guardrun.reports.endings import UsageError
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.health.monitor import HealthScorer
from guardrun.supervisor.health.score import STATUSES
from guardrun.supervisor.judge.access.rules.rule import ALERT, AUDIT, BLOCK, Hit
from guardrun.supervisor.judge.judge import DETECTORS
from guardrun.supervisor.judge.progress.tuning import PROFILES
from guardrun.supervisor.recorded.rejudge import objects
from guardrun.supervisor.supervision import Supervision

DEFAULT_PROFILE = "balanced"


class Judged(NamedTuple):
    """One run under one profile."""

    id: str
    label: str  # healthy or stuck.
    onset: int  # The first call of a stuck run's loop.
    limit_sample: bool  # Found by reading runs that hit a limit, not by a repetition signal.
    decisions: list[Decision]
    hits: tuple[Hit, ...] = ()
    scores: tuple[int, ...] = ()  # Its health after each record from the onset on, under the default profile.


class Measurement(NamedTuple):
    runs: dict[str, list[Judged]]  # By profile.
    call_seconds: list[float]  # To decide each call and take in its result, under the default profile.
    faults: list[str]
    objections: dict[str, list[bool]]  # For the healthy runs and the failed ones: whether the gate objects to each.


def measure(folder: Path, profiles: Sequence[str] = tuple(PROFILES)) -> Measurement:
    """Judge the healthy and stuck runs in `labels.jsonl` under each profile, and put failed ones to the gate too."""
    if not (folder / "labels.jsonl").is_file():
        raise UsageError(f"{folder} has no labels.jsonl. A corpus holds that file and its traces under runs/.")
    traces = {path.name.removesuffix(".gz").removesuffix(".jsonl"): path for path in folder.glob("runs/**/*.jsonl*")}
    result = Measurement({profile: [] for profile in profiles}, [], [], {"healthy": [], "failed": []})
    for label in _records(folder / "labels.jsonl"):
        run_id, verdict = text(label.get("id")), text(label.get("label"))
        is_labelled = verdict in ("healthy", "stuck")
        if not is_labelled and run_id not in traces:
            continue
        if run_id not in traces:
            raise UsageError(f"labels.jsonl names {run_id!r}, but {folder / 'runs'} holds no such trace.")
        reader, records = TraceReader(), _records(traces[run_id])
        timeline = [reader.read(record) for record in records]
        has_failed = any(record.get("outcome") == "failed" for record in records[:1])
        if verdict == "healthy" or has_failed:
            result.objections["healthy" if verdict == "healthy" else "failed"].append(_gate_objects(timeline))
        for profile in profiles if is_labelled else ():
            onset, is_default = count(label.get("onset")), profile == DEFAULT_PROFILE
            supervision = Supervision(Settings(approve="all", tuning=PROFILES[profile]), "")
            monitor = HealthScorer(Settings(approve="all")) if is_default else None
            found = _replay(supervision, monitor, timeline, onset, result.call_seconds if is_default else [])
            sampled = label.get("found") == "limit-sample"
            result.runs[profile].append(Judged(run_id, verdict, onset, sampled, *found))
            faults = [*supervision.judge.faults, monitor and monitor.fault]
            result.faults.extend(f"{run_id}: {fault}" for fault in faults if fault)
    return result


def table(result: Measurement) -> str:
    """The rates by profile and by detector, as Markdown."""
    default = result.runs[DEFAULT_PROFILE]
    lines = _header("Profile") + [_row(profile, runs) for profile, runs in result.runs.items()]
    lines += ["", *_header(f"Detector ({DEFAULT_PROFILE})")]
    for name in DETECTORS:
        own = [run._replace(decisions=[each for each in run.decisions if each.detector == name]) for run in default]
        lines.append(_row(name, own))
    healthy = [run for run in default if run.label == "healthy"]
    shares = (f"{severity} {_share(healthy, partial(_matched, severity))}" for severity in (BLOCK, ALERT, AUDIT))
    lines += ["", f"Healthy runs that a default rule or the write floor matches: {', '.join(shares)}."]
    rates = (f"{_rate(sum(found), len(found))} of {name} runs" for name, found in result.objections.items())
    lines += ["", f"The gate objects to {' and to '.join(rates)}."]
    lines += ["", *_health_rows(default)]
    if seconds := sorted(result.call_seconds):
        median, slow = statistics.median(seconds) * 1000, seconds[len(seconds) * 99 // 100] * 1000
        lines += [
            "",
            f"Judging a call and its result: median {median:.2f} ms, 99th percentile {slow:.2f} ms, "
            f"over {len(seconds):,} calls.",
        ]
    if result.faults:
        lines += ["", f"The judge had {len(result.faults)} faults. The first: {result.faults[0]}"]
    return "\n".join(lines)


def _records(path: Path) -> list[Json]:
    try:
        raw = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        return [obj(orjson.loads(line)) for line in raw.split(b"\n") if line.strip()]
    except (OSError, EOFError, orjson.JSONDecodeError) as error:
        raise UsageError(f"{path} cannot be read: {error}") from error


def _replay(
    supervision: Supervision,
    monitor: HealthScorer | None,
    timeline: Iterable[tuple[float | None, list[Event]]],
    onset: int,
    seconds: list[float],
) -> tuple[list[Decision], tuple[Hit, ...], tuple[int, ...]]:
    scores: list[int] = []
    decisions: list[Decision] = []
    hits: list[Hit] = []
    for now, events in timeline:
        spent = 0.0
        for event in events:
            began = time.thread_time()  # Not the wall clock, which would measure the machine's other work.
            judgement = supervision.feed(event, now)
            spent += time.thread_time() - began
            if monitor:
                monitor.hear(judgement)  # Apart, so that only deciding is timed.
            hits += judgement.hits
            if isinstance(event, ToolCall):
                decisions += judgement.decisions
            else:  # A decision between two calls bears on the next one.
                decisions += [each._replace(call_index=supervision.judge.calls) for each in judgement.decisions]
        if any(isinstance(event, ToolCall | ToolResult) for event in events):
            seconds.append(spent)
        if monitor and supervision.judge.calls >= onset and (health := monitor.health()):
            scores.append(health["score"])
    return decisions, tuple(hits), tuple(scores)


def _gate_objects(timeline: Iterable[tuple[float | None, list[Event]]]) -> bool:
    settings = Settings(approve="all")
    supervision = Supervision(settings, "")
    for now, events in timeline:
        for event in events:
            supervision.feed(event, now)
    return objects(supervision.judge.verification(), settings)


def _health_rows(runs: Sequence[Judged]) -> list[str]:
    groups = {
        "Healthy": [run for run in runs if run.label == "healthy"],
        "Stuck": [run for run in runs if run.label == "stuck"],
        "Limit sample": [run for run in runs if run.label == "stuck" and run.limit_sample],
    }
    lines = ["| Health | Ends healthy | Reaches warning or worse | Ends at warning or worse |", "|---|" + "---:|" * 3]
    for name, group in groups.items():
        scored = [run for run in group if run.scores]
        cells = [
            _share(scored, lambda run: run.scores[-1] >= STATUSES["healthy"]),
            _share(scored, lambda run: min(run.scores) < STATUSES["degraded"]),
            _share(scored, lambda run: run.scores[-1] < STATUSES["degraded"]),
        ]
        lines.append(f"| {name} | {' | '.join(cells)} |")
    return lines


def _header(subject: str) -> list[str]:
    columns = "Healthy steered | Healthy blocked | Healthy stopped | Stuck caught | Median calls after onset"
    return [f"| {subject} | {columns} | Limit sample caught |", "|---|" + "---:|" * 6]


def _row(name: str, runs: Sequence[Judged]) -> str:
    healthy = [run for run in runs if run.label == "healthy"]
    stuck = [run for run in runs if run.label == "stuck"]
    delays = [delay for delay in map(_delay, stuck) if delay is not None]
    cells = [
        name,
        _share(healthy, lambda run: _has(run, Action.STEER)),
        _share(healthy, lambda run: _has(run, Action.BLOCK, Action.STOP)),
        _share(healthy, lambda run: _has(run, Action.STOP)),
        _share(stuck, lambda run: _delay(run) is not None),
        f"{statistics.median(delays):g}" if delays else "-",
        _share([run for run in stuck if run.limit_sample], lambda run: _delay(run) is not None),
    ]
    return f"| {' | '.join(cells)} |"


def _has(run: Judged, *actions: Action) -> bool:
    return any(decision.action in actions for decision in run.decisions)


def _matched(severity: str, run: Judged) -> bool:
    return any(hit.severity == severity for hit in run.hits)


def _delay(run: Judged) -> int | None:
    """Calls from the onset to the first block or stop at or after it."""
    refused = (each.call_index or 0 for each in run.decisions if each.action in (Action.BLOCK, Action.STOP))
    return next((index - run.onset for index in refused if index >= run.onset), None)


def _share(runs: Sequence[Judged], counts: Callable[[Judged], bool]) -> str:
    return _rate(sum(map(counts, runs)), len(runs))


def _rate(hits: int, total: int) -> str:
    return f"{hits / total:.1%} ({hits}/{total})" if total else "-"
