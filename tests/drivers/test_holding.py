"""Every driver can keep several calls waiting, and answers each by its id. The frames are the real agents' own."""

import gzip
import json
from pathlib import Path

import pytest

from guardrun.drivers.base import Answer, Enforcement, Send
from guardrun.drivers.events import ToolCall
from guardrun.drivers.registry import PROGRAMS
from tests.support.driving import TASK

LOGS = Path(__file__).parents[1] / "formats/1/logs"
pytestmark = pytest.mark.parametrize("program", [log.name.removesuffix(".jsonl.gz") for log in sorted(LOGS.iterdir())])


def frames_of(program):
    records = map(json.loads, gzip.decompress((LOGS / f"{program}.jsonl.gz").read_bytes()).splitlines())
    return [(record["channel"], record["frame"]) for record in records if record.get("dir") == "out"]


def asker(frame):
    return frame.get("guard_ticket") or frame.get("request_id") or frame.get("id")


def addressee(command):
    if isinstance(command, Answer):
        return command.ticket
    if isinstance(command, Send):
        return command.frame.get("response", {}).get("request_id") or command.frame.get("id")
    return None


def holding_three(program):
    """The driver, each held call with whoever asked, and all who have been answered meanwhile."""
    driver, held, answered = PROGRAMS[program].driver(), [], []
    driver.launch(TASK)
    for channel, frame in frames_of(program):
        events = driver.receive(channel, frame)
        answered += map(addressee, driver.respond())
        held += [(event, asker(frame)) for event in events if isinstance(event, ToolCall) and event.held]
        if len(held) == 3:
            return driver, held, answered
    raise AssertionError(f"only {len(held)} calls were held")


def test_a_held_call_gets_no_answer_until_it_is_resolved(program):
    _, held, answered = holding_three(program)

    assert {who for _, who in held}.isdisjoint(answered)


def test_calls_are_resolved_in_any_order(program):
    driver, (first, second, third), _ = holding_three(program)

    for (call, who), refusal in ((second, "Not this one."), (third, None), (first, None)):
        (command,) = driver.resolve(call.id, refusal)
        assert addressee(command) == who
        assert ("Not this one." in json.dumps(command.frame)) == bool(refusal)


def test_enforcement_is_claimed_only_once_the_agent_has_shown_it(program):
    assert PROGRAMS[program].driver().enforcement == Enforcement(deny=False, steer=False, metering=False)
    assert holding_three(program)[0].enforcement == Enforcement(deny=True, steer=True, metering=True)
