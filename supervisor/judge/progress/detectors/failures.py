"""Errors that keep coming."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile

from guardrun.supervisor.judge.analysis.programs import RUNNING, Effect
from guardrun.supervisor.judge.findings import Category, Finding, Severity, graded
from guardrun.supervisor.judge.progress.history import CallRecord, History
from guardrun.supervisor.judge.progress.tuning import Tuning

_SCRIPT_WORDS = 12
_RUT_FAILURES = 3


def same_error(call: CallRecord, history: History, tuning: Tuning) -> Finding | None:
    if call.effect == Effect.EDIT:
        # Reading in between does not help the count. Only an edit that landed does.
        tries = [each for each in history.backwards() if each.effect == Effect.EDIT and each.target == call.target]
        failed = list(takewhile(lambda each: not each.edited, tries))
        advice = "Read those lines again and anchor on different text, or rewrite the whole block."
    elif call.effect in RUNNING:
        since = takewhile(lambda each: not each.edited and each.effect != Effect.WAIT, history.backwards())
        tries = [each for each in since if each.effect in RUNNING and each.result is not None]
        failed = list(takewhile(lambda each: each.error, tries))
        advice = "Read the error and fix its cause before you try again."
    else:
        return None
    same = [each for each in failed if each.error == failed[0].error]
    limit = tuning.max_same_errors
    rehash = not call.fresh and (call.effect == Effect.EDIT or any(_is_rehash(call, each) for each in same))
    if len({each.key for each in same}) < 2 or not (severity := graded(len(same), limit - 1, limit, blockable=rehash)):
        return None
    evidence = f"{len(same)} attempts have ended in the same error, the latest `{same[0].label}`."
    return Finding("same_error", Category.ERRORS, severity, evidence, advice)


def failure_spiral(call: CallRecord, history: History, tuning: Tuning) -> Finding | None:
    settled = (each for each in history.backwards() if each.result is not None or each.edited)
    failed = list(takewhile(lambda each: each.error and not each.edited and each.effect != Effect.WAIT, settled))
    limit = tuning.max_failures
    tried = any(each.shape == call.shape for each in failed)
    if not (severity := graded(len(failed), limit, limit + 1, blockable=tried)):
        return None
    evidence = f"Your last {len(failed)} calls all failed."
    advice = "Stop and check your assumptions with one simple call that should work, then build from there."
    return Finding("failure_spiral", Category.ERRORS, severity, evidence, advice)


def rut(call: CallRecord, history: History, tuning: Tuning) -> Finding | None:
    """Loops that drift: no two rounds are alike, and hardly a call has a new word, a new error or a new line."""
    if call.fresh or call.opaque:
        return None
    limit = tuning.max_failures
    settled = [each for each in history.backwards() if each.result is not None and each.effect != Effect.WAIT]
    recent = settled[: limit + limit // 4]
    if any(each.passed for each in recent) or len([each for each in recent if each.error]) < _RUT_FAILURES:
        return None
    stale = len([each for at, each in enumerate(recent) if _is_stale(each, settled[at + 1 :])])
    if call.effect == Effect.EDIT:
        is_tried = any(each.is_like_edit(call) for each in recent)
    else:
        is_tried = any(each.key == call.key for each in takewhile(lambda each: not each.edited, recent))
    if stale < limit or not is_tried:
        return None
    evidence = f"{stale} of your last {len(recent)} calls repeated what you had tried or seen, as `{call.label}` would."
    advice = "Say why those attempts failed, then try something of another kind. If there is none, say so and finish."
    return Finding("rut", Category.LOOP, Severity.HIGH, evidence, advice)


def _is_stale(call: CallRecord, earlier: Sequence[CallRecord]) -> bool:
    is_old_error = bool(call.error) and any(each.error == call.error for each in earlier)
    if call.effect == Effect.EDIT:
        return not call.opaque and (not call.fresh or (is_old_error and not call.edited))
    return is_old_error if call.error else not call.progress


def _is_rehash(call: CallRecord, earlier: CallRecord) -> bool:
    """A script is one if it is much the same. In a short command any one word may be the remedy."""
    return call.shape == earlier.shape or (len(call.words) >= _SCRIPT_WORDS and call.is_like(earlier))
