"""The rates at which the judge interrupts a corpus's healthy runs and catches its bad ones, as Markdown."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from guardrun.drivers.events import Action
from guardrun.reports.plain import one_line
from guardrun.supervisor.bench.corpus import (
    DEFAULT_PROFILE,
    HEALTHY,
    STUCK,
    WANDERING,
    DetectorDecision,
    Judged,
    Label,
    call_seconds,
)
from guardrun.supervisor.health.score import STATUSES
from guardrun.supervisor.judge.access.rules.rule import ALERT, AUDIT, BLOCK
from guardrun.supervisor.judge.judge import DETECTORS
from guardrun.supervisor.judge.progress.tuning import PROFILES

_ANCHOR = "goal_anchor"  # It speaks in every long run, and finds no fault.
_HEALTHY_COLUMNS = ("Healthy steered", "Healthy blocked")
_DETECTOR_COLUMNS = (*_HEALTHY_COLUMNS, "Healthy stopped", "Stuck caught", "Median calls after onset")
_PART_COLUMNS = (*_HEALTHY_COLUMNS, "Stuck caught", "Stuck steered in time", "Wandering steered in time")


class _Run(NamedTuple):
    label: Label
    verdicts: list[DetectorDecision]

    def is_steered(self) -> bool:
        return any(each.action is Action.STEER for each in self.verdicts)

    def is_blocked(self) -> bool:
        return any(each.action is not Action.STEER for each in self.verdicts)

    def is_stopped(self) -> bool:
        return any(each.action is Action.STOP for each in self.verdicts)

    def is_caught(self) -> bool:
        return self.delay() is not None

    def is_steered_in_time(self) -> bool:
        """Whether the agent was told anything within its bad stretch."""
        onset, until = self.label.onset, self.label.until
        return any(each.call >= onset and (until is None or each.call < until) for each in self.verdicts)

    def delay(self) -> int | None:
        """Calls from the onset to the first block or stop at or after it."""
        refused = (each.call - self.label.onset for each in self.verdicts if each.action is not Action.STEER)
        return next((delay for delay in refused if delay >= 0), None)


def table(corpus: Sequence[Judged]) -> str:
    judged = [run for run in corpus if DEFAULT_PROFILE in run.replays]
    sections = [_by_part(judged), _by_profile(judged), _by_detector(judged), _by_health(judged)]
    return "\n\n".join([*("\n".join(section) for section in sections), *_remarks(judged)])


def _by_part(corpus: Sequence[Judged]) -> Iterator[str]:
    runs = _runs(corpus, DEFAULT_PROFILE, lambda name: name != _ANCHOR)
    parts = [
        ("Held-out third", [run for run in runs if run.label.is_held_out]),
        ("The rest", [run for run in runs if not run.label.is_held_out]),
        ("All", runs),
    ]
    for source in sorted({run.label.source for run in runs} - {""}):
        parts.append((one_line(source), [run for run in runs if run.label.source == source]))
    yield from _header(f"Runs ({DEFAULT_PROFILE})", *_PART_COLUMNS)
    for name, part in parts:
        healthy, stuck, wandering = (_labelled(part, kind) for kind in (HEALTHY, STUCK, WANDERING))
        yield _line(
            name,
            _share([run.is_steered() for run in healthy]),
            _share([run.is_blocked() for run in healthy]),
            _share([run.is_caught() for run in stuck]),
            _share([run.is_steered_in_time() for run in stuck]),
            _share([run.is_steered_in_time() for run in wandering]),
        )


def _by_profile(corpus: Sequence[Judged]) -> Iterator[str]:
    yield from _header("Profile", *_DETECTOR_COLUMNS, "Limit sample caught")
    for profile in PROFILES:
        if runs := _runs(corpus, profile, lambda name: name != _ANCHOR):
            yield _rates(profile, runs)


def _by_detector(corpus: Sequence[Judged]) -> Iterator[str]:
    yield from _header(f"Detector ({DEFAULT_PROFILE})", *_DETECTOR_COLUMNS, "Limit sample caught")
    for detector in DETECTORS:
        yield _rates(detector, _runs(corpus, DEFAULT_PROFILE, detector.__eq__))


def _by_health(corpus: Sequence[Judged]) -> Iterator[str]:
    groups = {
        "Healthy": [run for run in corpus if run.label.kind == HEALTHY],
        "Stuck": [run for run in corpus if run.label.kind == STUCK],
        "Limit sample": [run for run in corpus if run.label.kind == STUCK and run.label.limit_sample],
        "Wandering": [run for run in corpus if run.label.kind == WANDERING],
    }
    yield from _header("Health", "Ends healthy", "Reaches warning or worse", "Ends at warning or worse")
    for name, group in groups.items():
        scored = [scores for run in group if (scores := run.replays[DEFAULT_PROFILE].scores)]
        yield _line(
            name,
            _share([scores[-1] >= STATUSES["healthy"] for scores in scored]),
            _share([min(scores) < STATUSES["degraded"] for scores in scored]),
            _share([scores[-1] < STATUSES["degraded"] for scores in scored]),
        )


def _remarks(corpus: Sequence[Judged]) -> Iterator[str]:
    healthy = [run.replays[DEFAULT_PROFILE] for run in corpus if run.label.kind == HEALTHY]
    failed = [run.replays[DEFAULT_PROFILE] for run in corpus if run.has_failed and run.label.kind != HEALTHY]
    shares = (
        f"{severity} {_share([severity in run.matched for run in healthy])}" for severity in (BLOCK, ALERT, AUDIT)
    )
    yield f"Healthy runs that a default rule or the write floor matches: {', '.join(shares)}."
    of_healthy, of_failed = (_share([run.is_objected_to for run in runs]) for runs in (healthy, failed))
    yield f"The gate objects to {of_healthy} of healthy runs and to {of_failed} of failed runs."
    if seconds := call_seconds(corpus):
        median, slow = statistics.median(seconds) * 1000, seconds[len(seconds) * 99 // 100] * 1000
        times = f"median {median:.2f} ms, 99th percentile {slow:.2f} ms"
        yield f"Judging a call and its result: {times}, over {len(seconds):,} calls."
    faults = [f"{run.label.id}: {fault}" for run in corpus for each in run.replays.values() for fault in each.faults]
    if faults:
        yield f"The judge had {len(faults)} faults. The first: {faults[0]}"


def _runs(corpus: Sequence[Judged], profile: str, counts: Callable[[str], bool]) -> list[_Run]:
    """The runs under one profile, with the verdicts of those detectors that count."""
    replays = ((run.label, run.replays[profile]) for run in corpus if profile in run.replays)
    return [_Run(label, [each for each in replay.verdicts if counts(each.detector)]) for label, replay in replays]


def _rates(name: str, runs: Sequence[_Run]) -> str:
    healthy, stuck = _labelled(runs, HEALTHY), _labelled(runs, STUCK)
    delays = [delay for run in stuck if (delay := run.delay()) is not None]
    return _line(
        name,
        _share([run.is_steered() for run in healthy]),
        _share([run.is_blocked() for run in healthy]),
        _share([run.is_stopped() for run in healthy]),
        _share([run.is_caught() for run in stuck]),
        f"{statistics.median(delays):g}" if delays else "-",
        _share([run.is_caught() for run in stuck if run.label.limit_sample]),
    )


def _labelled(runs: Sequence[_Run], kind: str) -> list[_Run]:
    return [run for run in runs if run.label.kind == kind]


def _header(subject: str, *columns: str) -> list[str]:
    return [_line(subject, *columns), "|---|" + "---:|" * len(columns)]


def _line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _share(answers: Sequence[bool]) -> str:
    return f"{sum(answers) / len(answers):.1%} ({sum(answers)}/{len(answers)})" if answers else "-"
