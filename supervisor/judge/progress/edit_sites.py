"""Which lines an agent's edits have been at. One mistake that is mended in many places needs no new word."""

import re
from collections.abc import Iterator

from guardrun.supervisor.judge.analysis.arguments import leaves
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.identity import WORD
from guardrun.supervisor.judge.analysis.programs import Effect
from guardrun.supervisor.judge.digests import digests

_CHARACTERS, _LINES = 16_000, 32
_SUBSTITUTION = r"s([/|#@])(?P<old>.*?)\1(?P<new>.*?)\1"


def replaced_lines(call: CallAnalysis) -> list[int]:
    """Digests of the lines that an edit, a patch or `sed` takes out or anchors on."""
    return _digests(call, "old", "-")


def replacing_lines(call: CallAnalysis) -> list[int]:
    return _digests(call, "new", "+")


def _lines(call: CallAnalysis, side: str, patch_mark: str) -> Iterator[str]:
    scripts = (word[:300] for command in call.running(("sed", "perl")) for word in command.argv[1:8])
    yield from (found[side] for script in scripts if (found := re.match(_SUBSTITUTION, script)))
    for key, value in leaves(call.call.args):
        lines = value[:_CHARACTERS].split("\n")
        if key.startswith(side):
            yield from lines
        elif any(line.startswith(("@@", "*** Update File")) for line in lines):
            yield from (line for line in lines if line.startswith(patch_mark))


def _digests(call: CallAnalysis, side: str, patch_mark: str) -> list[int]:
    if call.effect != Effect.EDIT:
        return []
    worded = (" ".join(WORD.findall(line.lower())) for line in _lines(call, side, patch_mark))
    return digests([line for line in worded if line][:_LINES])
