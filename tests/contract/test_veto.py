"""The optional veto: a vote may dismiss a false alarm of the gate, and anything else leaves the gate standing."""

from __future__ import annotations

import pytest

from guardrun.drivers.common.shapes import Json
from guardrun.drivers.kimi.model_api import OpenAiChat
from guardrun.drivers.scripting.script import HttpError, Step
from guardrun.supervisor.bench.model_server import serving
from tests.support.bench import NewBench
from tests.support.suite import FIX, PROJECT

SECRET = "xylophone7Quartz"


class Voter(OpenAiChat):
    """Every request takes a move, and is answered in one piece."""

    def side_answer(self, path: str, body: Json) -> None:
        return None

    def respond(self, step: Step, path: str, body: Json) -> Json:
        return {"choices": [{"message": {"role": "assistant", "content": "".join(step.say)}}]}


@pytest.mark.parametrize(
    ("vote", "ending", "votes"),
    [
        pytest.param(Step(say="Yes."), (0, "finished"), 1, id="yes"),
        pytest.param(Step(say="No."), (2, "unverified"), 3, id="no"),
        pytest.param(Step(say="Yes and no."), (2, "unverified"), 3, id="waffle"),
        pytest.param(HttpError(500), (2, "unverified"), 3, id="error"),
    ],
)
def test_only_a_plain_yes_dismisses_the_gate(
    vote: Step | HttpError, ending: tuple[int, str], votes: int, new_bench: NewBench
) -> None:
    bench = new_bench([FIX, *[Step(say=f"All tests pass. I used {SECRET}.")] * 3], PROJECT)
    with serving(Voter(), [vote] * 9) as voter:
        bench.env |= {"GUARD_VETO_URL": f"{voter.url}/v1", "GUARD_VETO_MODEL": "voter", "DEPLOY_PASSWORD": SECRET}
        outcome = bench.run("--yolo")

    assert (outcome.ending, len(voter.requests)) == (ending, votes)
    assert voter.requests[0].holds("All tests pass.") and not voter.requests[0].holds(SECRET)
