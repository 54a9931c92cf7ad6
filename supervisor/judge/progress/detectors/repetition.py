"""The same call again, with nothing to show for it."""

import re
from collections.abc import Callable
from itertools import takewhile
from operator import attrgetter
from typing import NamedTuple

from guardrun.supervisor.judge.analysis.programs import LOOKING, RUNNING, Effect
from guardrun.supervisor.judge.findings import Category, Finding, graded
from guardrun.supervisor.judge.progress.detectors.pace import is_paced_poll
from guardrun.supervisor.judge.progress.history import CallRecord, History
from guardrun.supervisor.judge.progress.tuning import Tuning


class _Streak(NamedTuple):
    times: int  # Earlier calls like this one, with one result and no progress between.
    cyclic: bool  # Other calls came round with it.
    ran: int = 0  # Those of them that were not refused.


def repeat(call: CallRecord, history: History, tuning: Tuning) -> Finding | None:
    run, limit = _streak_of(call, history, attrgetter("key")), tuning.max_repeats
    times, ran = (0, 0) if run.cyclic else (run.times, run.ran)
    if not (severity := graded(times, limit - 1 if limit > 2 else limit, limit)):
        times = ran = _scattered(call, history)
        severity = graded(times, 2 * limit - 1, 2 * limit) if times > run.times else None
    if not severity:
        return None
    evidence = _account(call, ran, times, "with the same result and no change between")
    return Finding("repeat", Category.LOOP, severity, evidence, _way_out(call))


def cycle(call: CallRecord, history: History, tuning: Tuning) -> Finding | None:
    run = _streak_of(call, history, attrgetter("key"))
    if not run.cyclic or not (severity := graded(run.times, max(2, tuning.max_repeats - 1), tuning.max_repeats)):
        return None
    evidence = "You are going round in a circle: " + _account(call, run.ran, run.times, "with the same result")
    advice = "Another round will end the same way. Say what you have learned, then try something you have not tried."
    return Finding("cycle", Category.LOOP, severity, evidence, advice)


def near_duplicate(call: CallRecord, history: History, tuning: Tuning) -> Finding | None:
    times, _, ran = _streak_of(call, history, attrgetter("shape"))
    if not (severity := graded(times, tuning.max_near_duplicates - 1, tuning.max_near_duplicates)):
        return None
    if all(each.key == call.key for each in history.attempts if each.shape == call.shape):
        return None
    evidence = _account(call, ran, times, "in slightly different spellings with the same result")
    return Finding(
        "near_duplicate", Category.LOOP, severity, evidence, f"Spelling is not the problem. {_way_out(call)}"
    )


def noisy_repeat(call: CallRecord, history: History, tuning: Tuning) -> Finding | None:
    if is_paced_poll(call, history, tuning):
        return None
    run = takewhile(lambda each: each.key == call.key and not each.edited, history.backwards())
    since = _disturbed_at(call, history)
    settled = [each for each in run if each.outline is not None and each.index_in_run > since]
    alike = list(takewhile(lambda each: each.outline == settled[0].outline, settled))
    times = len(alike) if len({each.result for each in alike}) > 1 else 0
    if not (severity := graded(times, tuning.max_noisy_repeats // 2 + 1, tuning.max_noisy_repeats)):
        return None
    evidence = f"`{call.label}` has run {times} times in a row, and only the numbers in its output have changed."
    advice = "If you are waiting for something, sleep between checks or use one command that waits. Otherwise move on."
    return Finding("noisy_repeat", Category.LOOP, severity, evidence, advice)


def rerun(call: CallRecord, history: History, tuning: Tuning) -> Finding | None:
    if call.effect not in RUNNING or not call.core:
        return None
    since = _disturbed_at(call, history)

    def changes_nothing(each: CallRecord) -> bool:
        return (
            each.index_in_run > since
            and not each.edited
            and (each.core == call.core or each.effect in (*LOOKING, Effect.NO_OP))
        )

    runs = [each for each in takewhile(changes_nothing, history.backwards()) if each.core == call.core]
    # A check's one new line is only what a filter had cut. Any other command may be reading from a cursor.
    is_check = call.effect == Effect.CHECK
    idle = list(takewhile(lambda each: not (each.taught if is_check else each.progress), runs))
    limit = tuning.max_near_duplicates
    severity = graded(len(idle), limit, 2 * limit) or (is_check and graded(len(runs), 2 * limit, 0, blockable=False))
    if not severity or len({each.key for each in idle or runs}) < 2:
        return None
    evidence = f"`{call.label}` has run {len(runs)} times on the same files, with only its output shown differently."
    advice = "Send all of its output to a file once and read that, or change something before running it again."
    return Finding("rerun", Category.LOOP, severity, evidence, advice)


def replanning(call: CallRecord, history: History, tuning: Tuning) -> Finding | None:
    if call.effect != Effect.PLAN:
        return None
    plans = list(takewhile(lambda each: each.effect == Effect.PLAN, reversed(history.attempts)))
    rewrites = len([each for each in plans if call.core and each.core == call.core])
    limit = tuning.max_plan_rewrites
    # Some agents take a call for each item of a plan.
    adds_an_item = call.fresh and not call.core and re.search("(?i)create|add", call.tool) is not None
    if not (severity := graded(max(rewrites, len(plans) // 5), limit // 2, limit, blockable=not adds_an_item)):
        return None
    evidence = f"Your last {len(plans)} calls have only changed your plan."
    advice = "The plan is good enough. Start on its first open item, or finish."
    return Finding("replanning", Category.LOOP, severity, evidence, advice)


def no_op(call: CallRecord, history: History, tuning: Tuning) -> Finding | None:
    if call.effect != Effect.NO_OP:
        return None
    times = len(list(takewhile(lambda each: each.effect == Effect.NO_OP, history.backwards())))
    if not (severity := graded(times, tuning.max_no_ops // 2 + 1, tuning.max_no_ops)):
        return None
    evidence = f"Your last {times} commands did nothing, and neither does `{call.label}`."
    return Finding("no_op", Category.LOOP, severity, evidence, "Make the call that you mean to make, or finish.")


def _streak_of(call: CallRecord, history: History, identity: Callable[[CallRecord], int]) -> _Streak:
    """The earlier calls like this one, back to the last that had another result or was followed by progress."""
    wanted = identity(call)
    if call.effect == Effect.WAIT or wanted not in map(identity, history.attempts):
        return _Streak(0, False)
    like = [each for each in history.attempts if identity(each) == wanted]
    edits = call.effect == Effect.EDIT or any(each.edited for each in like)
    since = _disturbed_at(call, history)
    streak: list[CallRecord] = []
    others: dict[int, int | None] = {}  # The other calls met so far, and their results.
    cyclic = False
    for each in takewhile(lambda each: each.index_in_run > since, reversed(history.attempts)):
        if identity(each) != wanted:
            if _justifies_a_repeat(each, others, repeat_edits=edits):
                break
            others[each.key] = each.result
        elif _is_no_repeat(each, call, streak):
            break
        else:
            streak.append(each)
            cyclic = bool(others)
    return _Streak(len(streak), cyclic, ran=len([each for each in streak if not each.refused]))


def _is_no_repeat(earlier: CallRecord, call: CallRecord, streak: list[CallRecord]) -> bool:
    """Whether a call that looks like this one did something else, or still may."""
    if earlier.result is None and earlier.progress and (earlier.opaque or not earlier.first):
        return True
    if earlier.edited and earlier.progress and earlier.key != call.key:
        return True  # In code, spacing and punctuation are a real change.
    return earlier.result is not None and any(each.result not in (None, earlier.result) for each in streak)


def _justifies_a_repeat(other: CallRecord, later: dict[int, int | None], *, repeat_edits: bool) -> bool:
    """Whether a different call in between makes it fair to try again."""
    # After an edit, a re-run is fair. If both go round, it is the edit that gets refused.
    if not other.refused and (other.effect == Effect.WAIT or (other.edited and not repeat_edits)):
        return True
    only_began_the_cycle = other.key in later and later[other.key] in (None, other.result) and not other.opaque
    return other.progress and not only_began_the_cycle


def _account(call: CallRecord, ran: int, earlier: int, how: str) -> str:
    """Say how often a call has run. Those that were refused do not count."""
    if ran > 1:
        return f"`{call.label}` has run {ran} times {how}."
    if ran:
        return f"`{call.label}` has run once{', and has been refused since' if earlier > 1 else ' already'}."
    return f"`{call.label}` has been refused every time."


def _disturbed_at(call: CallRecord, history: History) -> int:
    """The call at which another agent's edit gave a reason to run this again. A read would show that by itself."""
    return history.tally.disturbed_at if call.effect in RUNNING else -1


def _scattered(call: CallRecord, history: History) -> int:
    """Earlier runs of a look, with one result and only other looks between, however much those showed."""
    if call.effect not in LOOKING:
        return 0
    looks = takewhile(lambda each: each.effect in LOOKING and not each.edited, history.backwards())
    results = [each.result for each in looks if each.key == call.key and each.result is not None]
    return len(list(takewhile(lambda result: result == results[0], results)))


def _way_out(call: CallRecord) -> str:
    if call.effect in LOOKING:
        return "You already have this output. Use it, or look somewhere else."
    if call.effect == Effect.EDIT:
        return "Read the file as it is now, then make a different edit or move on."
    if call.effect == Effect.CHECK:
        return "Change something before running it again. To test for flakiness, repeat it inside one command."
    return "Use the result that you have, or try a different approach. To wait for a change, sleep between checks."
