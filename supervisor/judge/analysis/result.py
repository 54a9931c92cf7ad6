"""What a result says, with everything taken out that changes without meaning."""

import re
from collections.abc import Collection
from typing import NamedTuple

from guardrun.drivers.events import ToolResult
from guardrun.supervisor.judge.analysis.identity import WORD
from guardrun.supervisor.judge.analysis.programs import LOOKING, Effect
from guardrun.supervisor.judge.digests import digest, digests

_KEPT = 24_000  # Characters from each end of a long output.
_SHORT = 300  # Up to here an output is a remark about the call, not content.
# Patterns are compiled on first use: a hook that only judges a call never needs them.
_WRAPPERS = (
    r"(?s)<system[-_]reminder>.*?(?:</system[-_]reminder>|\Z)|</?untrusted_context>|\x1b\[[0-9;?]*[A-Za-z]"
    r"|<hook_context>.*?(?:</hook_context>|\Z)|\nNote from guard: .*"
    r"|\n(?:Chunk ID|Wall time|Process Group PGID|Original token count): [^\n]*"
)
# Each is tried only on text that holds its cue, since a failed search costs as much as a good one.
_NOISE = (
    (":", r"\d\d?:\d\d:\d\d(?:[.,]\d+)?"),
    ("s", r"\d(?<![\w.]\d)\d{0,8}(?:\.\d+)? ?(?:[mµn]?s|secs?|seconds?)\b"),
    ("0x", r"0x[0-9a-fA-F]{8,16}\b"),
    ("-", r"[0-9a-f]{8}-(?:[0-9a-f]{4}-){3}[0-9a-f]{12}"),
    ("/tmp", r"/tmp(?:\w{8}\b|\.\w{10}\b)"),
    ("pytest-", r"pytest-\d+/"),
    ("tool-results", r"tool-results/[\w.-]+"),
)
_ID = r"(?i)\b(?:pid|seed|(?:request|trace|span)[-_ ]?id)\b[\"':= ]+[\w-]+"
_ID_CUES = ("pid", "PID", "seed", "equest", "race", "span")
_ACCOUNTING = (
    r"(?s:<(usage|\w{0,12}metadata)>.{0,500}?</\1>)"
    r"|\b(?:\w{0,12}(?:_id|Id|[ _]ID|[Tt]okens)|[Ii]d|ID|duration\w{0,8}|elapsed\w{0,8})[\">:= ]{1,4}[\w-]{1,64}"
)
_DIGITS = frozenset("0123456789")
_LINE_NUMBER = r"(?<=line )\d+|(?<=\w:)\d+(?::\d+)?"
_TROUBLE = r"(?i)error|exception|fail|panic|fatal|not found|no such|cannot|denied|assert|expect|\bgot\b|\bwant\b|^E "
_PLAIN_FAILURE = (
    r"(?m)^(?:Traceback \(most recent call last\)|[\w.]*(?:Error|Exception): |(?:error|fatal|panic)(?:\[\w+\])?: |FAIL"
    r"|.{0,80}: (?:command not found|No such file or directory|Permission denied)$|=* ?\d+ failed)"
)


class ResultAnalysis(NamedTuple):
    result: int  # Equal for the same output.
    outline: int  # Equal for short outputs that differ only in their numbers.
    error: int  # Equal for the same error; 0 if the call did not fail.
    lines: list[int]  # What the output could teach.
    wording: int  # Equal for outputs of any length that differ only in their numbers and ids.


def cleaned(output: str) -> str:
    """An output without what the harness put around it, cut to a size that is quick to search."""
    return re.sub(_WRAPPERS, "", "\n" + _ends(output)).strip()


def interpret(result: ToolResult, effect: str, words: Collection[str], *, is_answer: bool = False) -> ResultAnalysis:
    """Digest a result. `words` are the call's own: an output that only echoes them teaches nothing.

    `is_answer`: it is a subagent's, which comes with a new id and its own bill each time.
    """
    text = cleaned(result.output)
    if is_answer and not result.background:
        text = re.sub(_ACCOUNTING, "", text)
    quiet = _without_noise(text)
    # What was cut counts only if the rest is free of noise, or noise in it would hide every repeat.
    noisy = quiet != _ends(result.output).strip()
    identity = digest(quiet, "" if noisy else result.digest or result.output[_KEPT:-_KEPT])
    short = len(quiet) <= _SHORT
    error = _error(quiet, effect) if _failed(result, text, effect) else 0
    if error:
        quiet = re.sub(_LINE_NUMBER, "", quiet)
    lines = [line for line in map(str.strip, quiet.split("\n")) if line]
    if short:
        echoes = words if error or effect != Effect.READ else ()  # A small file is content, even if it names itself.
        lines = [" ".join(word for word in WORD.findall(line.lower()) if word not in echoes) for line in lines]
    outline = digest(re.sub(r"\d+", "", quiet)) if short else identity
    return ResultAnalysis(identity, outline, error, digests(filter(None, lines)), _wording(quiet))


def _wording(text: str) -> int:
    return digest(*(word for word in text.split() if _DIGITS.isdisjoint(word)))


def _ends(output: str) -> str:
    return output if len(output) <= 2 * _KEPT else f"{output[:_KEPT]}\n{output[-_KEPT:]}"


def _without_noise(text: str) -> str:
    for cue, noise in _NOISE:
        if cue in text:
            text = re.sub(noise, "~", text)
    return re.sub(_ID, "~", text) if any(cue in text for cue in _ID_CUES) else text


def _failed(result: ToolResult, text: str, effect: str) -> bool:
    if result.background:
        return False
    if effect in LOOKING:  # `grep` exits 1 when it has nothing to say.
        return result.ok is False and bool(re.sub(r"(?i).*exit code.*", "", text[:_SHORT]).strip())
    if result.ok is False:
        return True
    # A status that is missing, or is a pipeline's, leaves the output to go by.
    unsure = effect == Effect.CHECK or (result.ok is None and effect == Effect.UNKNOWN)
    return unsure and re.search(_PLAIN_FAILURE, text) is not None


def _error(text: str, effect: str) -> int:
    if effect == Effect.EDIT and len(text) <= _SHORT:  # What follows the complaint quotes the attempt.
        return digest(re.sub(r"""(["'`]).*\1|\d+""", "", text.partition("\n")[0]))
    lines = text[-4000:].split("\n")
    salient = [line.strip() for line in lines[-40:] if re.search(_TROUBLE, line[:200])]
    return digest(re.sub(_LINE_NUMBER, "", "\n".join([*salient, lines[-1]])))
