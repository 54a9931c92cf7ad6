"""Calls that keep differing and bring the end no nearer. These are suspicions, so they steer and block nothing."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from guardrun.supervisor.judge.findings import Category, Finding, Severity
from guardrun.supervisor.judge.progress.convergence.course import Course, Mark, Sign
from guardrun.supervisor.judge.progress.convergence.outcomes import UNNAMED
from guardrun.supervisor.judge.progress.tuning import Tuning

_QUOTED = 120
_SEESAW_CALLS = 20  # For each relapse. A failure that comes back more rarely is the price of a long piece of work.


class Suspicion(NamedTuple):
    calls: Sequence[int]  # Those that give rise to it, oldest first.
    limit: int  # How many it takes.
    evidence: str  # With `{}` for their number.
    advice: str
    on_checks: bool = False  # A change to the source does not lay it to rest.


def rehearsing(course: Course, tuning: Tuning) -> Suspicion:
    return Suspicion(
        _dense(course, course.marks, Sign.REHEARSAL, 3 * tuning.max_rehearsals),
        tuning.max_rehearsals,
        "Your change has passed its checks, and you have since tried it out {} more times without changing it.",
        "If part of the task is left, do that part now. Otherwise give your final answer.",
    )


def failed_setup(course: Course, tuning: Tuning) -> Suspicion:
    return Suspicion(
        _dense(course, course.marks, Sign.SETUP, 5 * tuning.max_failed_installs),
        tuning.max_failed_installs,
        "{} attempts to install what you need have failed or not helped.",
        "Use the set-up that the project's README or CI gives. If that cannot work here, do what you can without it"
        " and say what is missing.",
    )


def guessing(course: Course, tuning: Tuning) -> Suspicion:
    error = course.guesses[-1].what if course.guesses else ""
    return Suspicion(
        _dense(course, course.guesses, error, 4 * tuning.max_guesses),
        tuning.max_guesses,
        f"{{}} attempts have ended in one error but for the name tried, the latest: {_quoted(course.complaint)}.",
        "Stop guessing. Look the name up in the source, the `--help` text or a listing of what exists.",
        on_checks=True,
    )


def history_digging(course: Course, tuning: Tuning) -> Suspicion:
    return Suspicion(
        _dense(course, course.marks, Sign.HISTORY, 2 * tuning.max_history_calls + 1),
        tuning.max_history_calls,
        "{} of your latest calls have dug in the repository's history, and the source has not changed.",
        "Work from the code as it is now: find the function that misbehaves, and read it.",
    )


def probing(course: Course, tuning: Tuning) -> Suspicion:
    return Suspicion(
        _dense(course, course.marks, Sign.PROBE, 4 * tuning.max_probes),
        tuning.max_probes,
        "{} of your latest calls were throwaway probes or attempts to reproduce, and the source has not changed.",
        "Say in one sentence what they have shown. Then make the change that follows from it and run the project's"
        " own tests. If the fault will not reproduce, work from the code. If the task wants only an answer, give it.",
    )


def empty_searches(course: Course, tuning: Tuning) -> Suspicion:
    return Suspicion(
        _dense(course, course.marks, Sign.EMPTY, 2 * tuning.max_empty_searches),
        tuning.max_empty_searches,
        "{} of your latest searches and reads have found nothing.",
        "It may not exist, or not by such a name. List the folder or read the code that would use it.",
    )


def seesaw(course: Course, tuning: Tuning) -> Suspicion:
    relapses = course.trend.relapses
    return Suspicion(
        [call for call in relapses if relapses[-1] - call < _SEESAW_CALLS * tuning.max_relapses],
        tuning.max_relapses,
        f"Your fixes are undoing each other: {{}} times a failure that you had mended has come back{_latest(course)}.",
        "Read the failing checks side by side, say what each requires, and make one change that meets them all."
        " If they contradict each other, say so.",
        on_checks=True,
    )


def rewriting_tests(course: Course, tuning: Tuning) -> Suspicion:
    return Suspicion(
        course.trend.rewrites,
        tuning.max_failing_rounds,
        f"You have rewritten tests {{}} times without touching the source, and they still fail{_latest(course)}.",
        "Decide from the task whether the test or the code is wrong. If it is the code, fix that. If it is the test,"
        " copy the set-up of one that passes.",
        on_checks=True,
    )


def plateau(course: Course, tuning: Tuning) -> Suspicion:
    return Suspicion(
        course.trend.standstills,
        tuning.max_failing_rounds,
        f"After {{}} rounds of changes, none of the failures has gone{_latest(course)}.",
        "Take one failure, and follow its input through the code to where it first goes wrong before you edit again.",
        on_checks=True,
    )


def adrift(course: Course, tuning: Tuning) -> Suspicion:
    span = 3 * tuning.max_fruitless_calls
    return Suspicion(
        [mark.call for mark in course.marks if course.position - mark.position < span],
        tuning.max_fruitless_calls,
        "Since the work last moved on, {} calls have gone on probes, reruns, failures, history and empty searches.",
        "List what you know and what is left to do, and make the next change to the source. If you cannot, say what"
        " stands in the way and finish.",
    )


# The keys are public, and stored. The first that has grounds speaks, so the more specific comes first.
SUSPICIONS: dict[str, Callable[[Course, Tuning], Suspicion]] = {
    each.__name__: each
    for each in (
        rehearsing,
        failed_setup,
        guessing,
        history_digging,
        probing,
        empty_searches,
        seesaw,
        rewriting_tests,
        plateau,
        adrift,
    )
}


def wandering(course: Course, call: int, latest_call: int, tuning: Tuning) -> Finding | None:
    """What is due to be said after the result of this call. The course takes note that it was said.

    The calls up to `latest_call` have been made already, so they cannot heed it.
    """
    for name, suspect in SUSPICIONS.items():
        suspicion = suspect(course, tuning)
        if name in tuning.disabled_detectors or not _is_due(suspicion, course, call):
            continue
        evidence = suspicion.evidence.replace("{}", str(len(suspicion.calls)), 1)
        steers = course.stretch.steers if course.stretch else 0
        course.note_steer(suspicion.calls[0], call, latest_call, on_checks=suspicion.on_checks)
        if tuning.stop_wandering and steers >= tuning.max_wandering_steers:
            evidence += f" {steers} notes did not change its course."
            return Finding(name, Category.WANDERING, Severity.CRITICAL, evidence, suspicion.advice)
        return Finding(name, Category.WANDERING, Severity.MEDIUM, evidence, suspicion.advice)
    return None


def _is_due(suspicion: Suspicion, course: Course, call: int) -> bool:
    """The same is said again only on nearly as many new grounds, so that the agent has had time to act."""
    if len(suspicion.calls) < suspicion.limit or suspicion.calls[-1] != call:
        return False
    return 3 * sum(each > course.steered_at for each in suspicion.calls) >= 2 * suspicion.limit


def _dense(course: Course, marks: Sequence[Mark], what: str, span: int) -> list[int]:
    """The calls with this mark among the agent's latest."""
    return [mark.call for mark in marks if mark.what == what and course.position - mark.position < span]


def _latest(course: Course) -> str:
    subject = course.trend.subject
    return "" if subject.startswith(UNNAMED) else f", most recently {_quoted(subject)}"


def _quoted(text: str) -> str:
    return f"`{text}`" if len(text) <= _QUOTED else f"`{text[:_QUOTED]}...`"
