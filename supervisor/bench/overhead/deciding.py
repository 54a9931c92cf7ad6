"""Deciding one call in process, in CPU time."""

from __future__ import annotations

import collections
import itertools
import time
from collections.abc import Iterator

from guardrun.drivers.events import Action, ToolResult
from guardrun.drivers.registry import reference
from guardrun.supervisor.bench import corpus
from guardrun.supervisor.bench.overhead.figures import Figure, Setup, Skipped, medians
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.supervision import Supervision

_BATCH = 20  # Whole rounds of the session's four kinds of call.
_NOISE = 1.05  # Two judges at the same call differ by a few percent.


def on_corpus(setup: Setup) -> list[Figure]:
    if setup.corpus is None:
        raise Skipped("it needs recorded runs. Name their folder with --corpus.")
    seconds = corpus.call_seconds(corpus.measure(setup.corpus, [corpus.DEFAULT_PROFILE]))
    if not seconds:
        raise Skipped(f"{setup.corpus} holds no call of a healthy or stuck run.")
    return [Figure("deciding a call, 99th percentile", "ms", seconds[len(seconds) * 99 // 100] * 1000, "under", 2)]


def late_in_a_session(setup: Setup) -> list[Figure]:
    """Compare the time to decide late in a session with the time early on.

    Two judges take turns, one early in its session and one late in its own.
    """
    early, late, rounds = setup.size(1000, 20), setup.size(100_000, 200), setup.size(100, 2)
    young, old = _deciding(early), _deciding(late)
    cases = {
        "early": lambda: sum(itertools.islice(young, _BATCH)) / _BATCH * 1000,
        "late": lambda: sum(itertools.islice(old, _BATCH)) / _BATCH * 1000,
    }
    taken = medians(cases, rounds)
    return [
        Figure(f"deciding call {late:,}", "ms", taken["late"], "at most", _NOISE, f"call {early:,}", taken["early"])
    ]


def _deciding(first: int) -> Iterator[float]:
    """The seconds that a new judge takes for each call and its result, from this call on."""

    def each_call() -> Iterator[float]:
        supervision, reader, seconds = Supervision(Settings(approve="all"), "/project"), reference().reader(), 0.0
        for record in reference().transcript(2**31):
            now, events = reader.read(record)
            began = time.thread_time()
            decisions = [decision for event in events for decision in supervision.feed(event, now).decisions]
            seconds += time.thread_time() - began
            faults = supervision.judge.faults
            if faults or any(decision.action is not Action.STEER for decision in decisions):
                raise RuntimeError(f"the judge did not let a healthy call through: {faults or decisions}")
            if any(isinstance(event, ToolResult) for event in events):
                yield seconds
                seconds = 0.0

    calls = each_call()
    collections.deque(itertools.islice(calls, first), maxlen=0)
    return calls
