"""Different calls that lead nowhere."""

from __future__ import annotations

from itertools import takewhile

from guardrun.supervisor.judge.analysis.programs import LOOKING, RUNNING, Effect
from guardrun.supervisor.judge.findings import Category, Finding, graded
from guardrun.supervisor.judge.progress.history import CallRecord, History
from guardrun.supervisor.judge.progress.tuning import Tuning


def no_gain(call: CallRecord, history: History, tuning: Tuning) -> Finding | None:
    barren = _barren(history)
    if call.effect in (Effect.WAIT, Effect.PLAN) or len({each.key for each in barren}) < 2:
        return None
    limit = tuning.max_no_gain_calls
    # A search for something else is a new question, up to a point.
    searches = [each for each in barren if each.effect == Effect.SEARCH]
    fruitless = call.effect == Effect.SEARCH and len(searches) >= 3 * limit
    since_change = takewhile(lambda each: not (each.edited and each.progress), history.backwards())
    tried = any(each.shape == call.shape for each in since_change)
    if call.effect in RUNNING and barren[0].edited:  # Even after a pointless edit, one run of a check is fair.
        tried = False
    if not (severity := graded(len(barren), limit, limit + 1, blockable=tried or fruitless)):
        return None
    evidence = f"Your last {len(barren)} calls changed nothing and showed nothing new."
    advice = (
        "Question the assumption behind them, and try a different kind of step. If there is none, say so and finish."
    )
    return Finding("no_gain", Category.LOOP, severity, evidence, advice)


def reread(call: CallRecord, history: History, tuning: Tuning) -> Finding | None:
    if call.effect != Effect.READ:
        return None
    reads = [each for each in takewhile(lambda each: not each.edited, _barren(history)) if each.effect == Effect.READ]
    if len({each.key for each in reads}) < 3:
        return None
    same_file = [each.target for each in reads].count(call.target) >= tuning.max_rereads
    if not (severity := graded(len(reads), tuning.max_rereads, 2 * tuning.max_rereads, blockable=same_file)):
        return None
    evidence = f"Your last {len(reads)} reads showed only lines that you had already seen."
    advice = "Work from what you have read, or search for the one thing that you are missing."
    return Finding("reread", Category.LOOP, severity, evidence, advice)


def no_progress(call: CallRecord, history: History, tuning: Tuning) -> Finding | None:
    calls, limit = history.tally.stalled, tuning.max_calls_without_progress
    if not (severity := graded(calls, limit, 2 * limit, blockable=tuning.block_stalls and not call.fresh)):
        return None
    evidence = f"{calls} calls have passed with no new change and no new information."
    advice = "Step back: state what stands in your way, and choose another approach."
    return Finding("no_progress", Category.PROGRESS, severity, evidence, advice)


def exploring(call: CallRecord, history: History, tuning: Tuning) -> Finding | None:
    calls, limit = history.tally.exploring, tuning.max_exploring_calls
    if call.effect not in LOOKING or not (severity := graded(calls, limit, 2 * limit, blockable=tuning.block_stalls)):
        return None
    evidence = f"You have read and searched {calls} times without acting."
    advice = (
        "If you know enough, make the change or give your answer. If not, name what is missing and look only for that."
    )
    return Finding("exploring", Category.PROGRESS, severity, evidence, advice)


def _barren(history: History) -> list[CallRecord]:
    """The calls since the last progress or wait, latest first."""
    return list(takewhile(lambda each: not each.progress and each.effect != Effect.WAIT, history.backwards()))
