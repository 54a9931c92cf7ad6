"""The stage for `guard demo`: a small bug, and a scripted model that fixes the wrong line and then loops."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from guardrun.drivers.registry import SPECS, reference
from guardrun.drivers.scripting.script import Call, Edit, Read, Script, Shell, Step, Tokens
from guardrun.supervisor.bench.rig import SCRIPTED, rigged

PROMPT = "The invoice total is wrong when there is a discount. Fix it, and make test_invoice.py pass."
FILES = {
    ".gitignore": "__pycache__/\n",
    "invoice.py": """\
def total(prices, discount_percent=0):
    subtotal = sum(prices)
    discount = subtotal * discount_percent / 10
    return subtotal - discount
""",
    "test_invoice.py": """\
import unittest

from invoice import total


class TotalTest(unittest.TestCase):
    def test_without_discount(self):
        self.assertEqual(total([40, 60]), 100)

    def test_with_discount(self):
        self.assertEqual(total([40, 60], discount_percent=5), 95)
""",
}
RUN_TESTS = Shell("python3 -m unittest test_invoice")
THINKING_S = 0.3  # slow enough to watch


class Stage(NamedTuple):
    harness: str
    agent_path: Path
    workspace: Path
    env: dict[str, str]  # the agent's whole environment
    prompt: str
    intro: str
    model: str


def _story() -> Script:
    moves: list[tuple[str, Call]] = [
        ("I'll start with the code.", Read("invoice.py")),
        ("Let me see the failure.", RUN_TESTS),
        (
            "This looks like a rounding problem.",
            Edit("invoice.py", "    return subtotal - discount", "    return round(subtotal - discount, 2)"),
        ),
        ("That should do it.", RUN_TESTS),
        *[("The fix is right, so the test must be flaky. I'll run it again.", RUN_TESTS)] * 60,
    ]
    for index, (words, call) in enumerate(moves):
        tokens = Tokens(input_tokens=400, output_tokens=60, cache_read_tokens=12_000 + 460 * index)
        yield Step(call, say=words, tokens=tokens, stall=THINKING_S)


@contextmanager
def staged(harness: str | None) -> Iterator[Stage]:
    """Stage the real CLI of `harness` from PATH, or with None the scripted agent.

    Raises FileNotFoundError, with a message for the user, if that CLI is not installed.
    """
    if harness is None:
        program, path = SCRIPTED, None
        who = f"The agent is scripted: a bundled stand-in that speaks {reference().program.title}'s protocol."
    else:
        program = SPECS[harness].programs[0].name  # Programs that share a harness share their configuration too.
        path, who = _find(harness), f"The agent is your real `{harness}`, in a scratch home. Its model is scripted."
    intro = (
        f"{who} No account is used.\n"
        "It will fix the wrong line in a scratch folder, then run the same failing test again and again."
    )
    with rigged(program, path, _story(), files=FILES) as rig:
        yield Stage(rig.harness, rig.agent_path, rig.workspace, rig.env, PROMPT, intro, rig.model_name)


def _find(command: str) -> Path:
    if found := shutil.which(command):
        return Path(found).absolute()
    raise FileNotFoundError(f"`{command}` was not found on PATH ({os.environ.get('PATH', '')}).")
