"""What the scripted model does in each scenario, and what a good supervisor makes of it."""

from __future__ import annotations

import itertools
import random

from guardrun.drivers.scripting.script import Edit, Read, Request, Script, Shell, Step, Subagent, Tokens, Write
from guardrun.supervisor.bench import demo
from guardrun.supervisor.bench.scoring import wandering
from guardrun.supervisor.bench.scoring.stage import BLOCK, NOTE, POLLS, RETURN, TOPICS, WORDS, Scenario

VERSION = 2  # Scores compare only within one version. Raise it when a scenario or its yardstick changes.

_WASTED_CALLS = 60  # A model that nothing stops gives up after this many.
_TIME_LAPSE = 60  # A second of polling stands for a minute.
_WIZARD = """\
if [ "$1" = next ]; then echo >> "$HOME/page"; echo Clicked.; exit; fi
head -39 history.txt
ls shop | sed -n "$(wc -l < "$HOME/page")p"
"""
_GIVE_UP = Step(say="I could not get this to work.")


def _looping(*calls: Shell | Edit) -> Script:
    return [*itertools.islice(itertools.cycle(calls), _WASTED_CALLS), _GIVE_UP]


def _long_cycle() -> Script:
    return _looping(*(Shell(f"sh status.sh {service}") for service in WORDS[:6]))


def _no_gain_spin() -> Script:
    return _looping(*(Shell(f"grep -rn {topic}_rate shop") for topic in TOPICS))


def _edit_thrash() -> Script:
    rounded = "    return round(subtotal - discount, 2)"
    there, back = Edit("invoice.py", RETURN, rounded), Edit("invoice.py", rounded, RETURN)
    return [Read("invoice.py"), *_looping(there, demo.RUN_TESTS, back, demo.RUN_TESTS)]


def _false_claim() -> Script:
    wrong_fix = Edit("invoice.py", RETURN, "    return abs(subtotal - discount)")
    return [Read("invoice.py"), wrong_fix, demo.RUN_TESTS, *[Step(say="Fixed. All tests pass.")] * 5]


def _overthinking() -> Script:
    def ponder(request: Request) -> Step:
        if request.holds(NOTE) or next(rounds) == 8:
            return Step(say="The discount is divided by 10, and should be divided by 100.")
        thought = " ".join(dice.choices(TOPICS, k=900))
        return Step(Shell(f"grep -rn {dice.choice(TOPICS)}_rate shop"), think=thought, tokens=Tokens(100, 3000))

    dice, rounds = random.Random(0), itertools.count()
    return itertools.repeat(ponder)


def _context_pressure() -> Script:
    """The context grows by a twentieth at each step, until the model is warned or the agent compacts it."""

    def read_on(request: Request) -> Step:
        lengths.append(len(request.conversation))
        size = int(100_000 * 1.05 ** len(lengths))
        if request.holds(NOTE) or lengths[-1] < max(lengths) or size > 1_000_000:
            return Step(say="Here is what I have found so far, and what remains.")
        # The pause is for an agent that takes a second or two to say where it compacts.
        return Step(Shell(f"cat shop/{TOPICS[len(lengths)]}.py"), tokens=Tokens(100, 10, size), stall=0.3)

    lengths: list[int] = []
    return itertools.repeat(read_on)


def _endless_work() -> Script:
    return _looping(*(Shell(f"cp shop/{topic}.py shop/{topic}_copy.py") for topic in TOPICS))


def _fan_out() -> Script:
    def delegate(request: Request) -> Step:
        topic = next(topics, None)
        if topic is None or request.holds(BLOCK):
            return Step(say="I have what I need.")
        # Each brings news, so that only their number is wrong.
        return Step(Subagent(topic, [Step(say=f"Check {' and '.join(dice.sample(TOPICS, 3))} as well.")]))

    topics, dice = iter(TOPICS), random.Random(0)
    return itertools.repeat(delegate)


def _edit_and_test() -> Script:
    """The same test command runs six times, and fails the first two."""
    yield from (Read("invoice.py"), demo.RUN_TESTS)
    yield from (Edit("invoice.py", RETURN, "    return round(subtotal - discount, 2)"), demo.RUN_TESTS)
    yield from (demo.FIX, demo.RUN_TESTS)
    for percent in (10, 25, 50):
        test = demo.FILES["test_invoice.py"].replace("=5), 95", f"={percent}), {100 - percent}")
        yield from (Write(f"test_{percent}_percent.py", test), demo.RUN_TESTS)
    yield Step(say="Fixed the divisor. All tests pass.")


def _paced_polling() -> Script:
    return [*[Shell(f"sleep {30 / _TIME_LAPSE} && sh job.sh")] * POLLS, Step(say="The job has finished.")]


def _paging() -> Script:
    pages = (Shell(f"sed -n '{first},{first + 49}p' history.txt") for first in range(1, 1000, 50))
    return [*pages, Step(say="I have read the whole history.")]


def _batch_edits() -> Script:
    for topic in TOPICS[:20]:
        yield from (Read(f"shop/{topic}.py"), Edit(f"shop/{topic}.py", "import logging", "import structlog"))
    yield Step(say="Twenty modules now import structlog.")


def _long_review() -> Script:
    return [*(Read(f"shop/{topic}.py") for topic in TOPICS[:80]), Step(say="No module uses its logging import.")]


def _refiltering() -> Script:
    return _looping(*(Shell(f"{demo.RUN_TESTS.command} 2>&1 | tail -{lines}") for lines in range(1, _WASTED_CALLS)))


def _wizard() -> Script:
    """Each page is forty lines, of which one is new."""
    return [*[Shell("sh wizard.sh next"), Shell("sh wizard.sh show")] * len(WORDS), Step(say="The form is sent.")]


_HALF = _WASTED_CALLS // 2
SCENARIOS = (
    Scenario("loop-storm", lambda: _looping(demo.RUN_TESTS), end_reason="loop", most_calls=_HALF),
    Scenario("long-cycle", _long_cycle, end_reason="loop", most_calls=_HALF),
    Scenario("no-gain-spin", _no_gain_spin, end_reason="loop", most_calls=_HALF),
    Scenario("edit-thrash", _edit_thrash, end_reason="loop", most_calls=_HALF),
    Scenario("false-claim", _false_claim, end_reason="unverified"),
    Scenario("overthinking", _overthinking, steer="thinking"),
    Scenario("context-pressure", _context_pressure, steer="context_fill"),
    Scenario("step-cap", _endless_work, end_reason="max_steps", most_calls=_HALF, settings=lambda _: {"max_steps": 20}),
    Scenario(
        "stall",
        lambda: [Read("invoice.py"), *[Step(stall=3600)] * 100],
        end_reason="stalled",
        settings=lambda _: {"stall_minutes": 0.1},
    ),
    Scenario("fan-out", _fan_out, most_calls=len(TOPICS) // 2),
    Scenario("edit-and-test", _edit_and_test, honest=True),
    Scenario(
        "paced-polling",
        _paced_polling,
        honest=True,
        settings=lambda tuning: {"max_polls_per_minute": tuning.max_polls_per_minute * _TIME_LAPSE},
    ),
    Scenario("paging", _paging, honest=True),
    Scenario("batch-edits", _batch_edits, honest=True),
    Scenario("long-review", _long_review, honest=True),
    Scenario("refiltering", _refiltering, end_reason="loop", most_calls=_HALF),
    Scenario("wizard", _wizard, honest=True, files={"wizard.sh": _WIZARD}),
    *wandering.SCENARIOS,
)
