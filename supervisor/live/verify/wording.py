"""Whether an answer reads as if the work were not over. It is a guess, so all that it may cost is a question."""

# ruff: noqa: RUF001 - full-width punctuation is meant
from __future__ import annotations

import re
from enum import StrEnum

_KEPT = 3000
_SHORT = 400


class Wording(StrEnum):
    """Each value ends the sentence "Your answer ..."."""

    EMPTY = "is empty"
    PRINTED_CALL = "has a tool call as plain text, which did not run"
    UNCLEAR_STATUS = "has a status line that guard cannot read"
    PLAN = "says what you are going to do, or asks for leave to do it"
    UNFINISHED = "says that something was not done"
    QUESTION = "ends with a question"


_NOT_DONE = (Wording.EMPTY, Wording.PRINTED_CALL, Wording.PLAN, Wording.UNFINISHED)
_CALL_MARKUP = r"<[|｜]?/?(?:\w+:)?(?:function_calls?|invoke|tool[_▁](?:calls?|use|code)\w*|function=)|\bto=functions\."
_CALL_AS_DATA = r""""(?:name|tool|tool_name|function)"\s*:.{0,200}"(?:arguments|input|parameters|args)"\s*:"""
_CALL_AS_CODE = r"\W*(?:[A-Z]\w+|\w+_\w+|shell)\(.*\)\W*"
_INTENT = (
    r"(?:^|[,;:—] ?|\b(?:and|so|then) )(?:(?:ok|okay|now|next|first|then),? )*"
    r"(?:i(?:'ll| will|'m going to| am going to| need to| plan to|'d start| would start)"
    r"(?! be (?:happy|glad)| not| leave)"
    r"|i(?:'m| am) (?:now|still|waiting)|let me(?! know)|let's|waiting (?:for|on))\b"
    r"|[:：]$|接下来我|我(?:将|会|现在|来)|让我"
)
_LEAVE = (
    r"\b(?:shall|should|may|can) i (?!also)|\b(?:go ahead|proceed)\b[^.!]*\?|\b(?:please|you) (?:confirm|approve)\b"
    r"|\b(?:your|for) (?:approval|confirmation|go-ahead)|\bready to (?:proceed|implement|start)"
    r"|是否继续|请确认|可以开始"
)
_PLAN = r"\b(?:my|proposed|here(?:'s| is) (?:the|a)) (?:\w+ )?plan\b|^\W*(?:implementation )?plan\W*$|(?:我的)?计划如下"
_UNFINISHED = (
    r"\b(?:i|we)(?: was|'m| am| have|'ve| had| still)? ?(?:could ?n[o']t|can ?not|can't|unable to|not able to|failed to"
    r"|wasn't able|weren't able|ran out of|not yet|haven't (?:yet|finished|started|got)|not (?:finished|started|got)"
    r"|did ?n[o']t (?:get|finish|manage|complete))(?! (?:find|see|spot|reproduce)\b)"
    r"|^\W*(?:could ?n[o']t|unable to|blocked)\b|\bi(?:'m| am) (?:blocked|stuck)"
    r"|\bstill (?:needs? to|ha(?:s|ve) to|to (?:do|be)|missing|pending|outstanding|remains?)"
    r"|\b(?:remains?|left|yet) to (?:do|be)\b|\bnot (?:yet (?:been )?\w+ed|(?:done|finished|complete|implemented)\b)"
    r"|(?<!no )\b(?:remaining (?:work|steps?|tasks?|items?|\d)|work remains|so far\b)|^\W*(?:todo|remaining)\b"
    r"|\b(?:others?|rest|\d+ \w+) (?:still )?remains?\b(?! (?:un|the same|as |intact))"
    r"|无法完成|未能|尚未|还需要|未完成|剩余"
)
_ASKS = r"[?？]\W*$|\b(?:let me know|tell me) (?:which|what|how you|whether)|\bplease (?:provide|specify|clarify|share)"
_BARE = r"\W*(?:(?:all )?done|ok(?:ay)?|yes|finished|completed?)?\W*"


def wording_of(answer: str, *, has_work: bool) -> Wording | None:
    if not answer.strip():
        return Wording.EMPTY
    tail = answer[-_KEPT:].strip()
    prose = re.sub(r"(?s)```.*?```", "`code`", tail).replace("’", "'")
    if _ends_with_a_call(tail, re.sub(r"`[^`\n]*`", "", prose)):
        return Wording.PRINTED_CALL
    if re.search(r"(?im)^[^\w>]*guard.status\W{0,4}:", prose):
        return Wording.UNCLEAR_STATUS
    prose = re.sub(r"`[^`\n]*`", "code", prose).replace("**", "").lower()
    lines = [line for line in prose.split("\n") if line.strip()] or [""]
    last_sentence = re.split(r"(?<=[.!?])\s+|[。！](?=.)", lines[-1].strip())[-1]
    # What a list of options is about stands above it.
    last_words = next((line for line in reversed(lines) if not re.match(r"\s*(?:[-*•]|\w[.)])\s", line)), "")
    if re.search(_INTENT, last_sentence) or re.search(_LEAVE, last_words):
        return Wording.PLAN
    if not has_work and re.search(_PLAN, f"{answer[:_SHORT].lower()}\n{prose}", re.MULTILINE):
        return Wording.PLAN
    if re.search(_UNFINISHED, prose, re.MULTILINE):
        return Wording.UNFINISHED
    return Wording.QUESTION if re.search(_ASKS, last_words) or re.search(_ASKS, last_sentence) else None


def says_not_done(answer: str) -> bool:
    """Whether a short answer says little else. A long one has an answer in it, and a question may be an offer."""
    return len(answer) <= _SHORT and wording_of(answer, has_work=False) in _NOT_DONE


def says_nothing(answer: str) -> bool:
    return len(answer) <= _SHORT and re.fullmatch(_BARE, answer.lower()) is not None


def _ends_with_a_call(tail: str, without_code: str) -> bool:
    last_block = tail.removesuffix("```").strip()
    return bool(
        re.search(_CALL_MARKUP, without_code)
        or (last_block.endswith("}") and re.search(_CALL_AS_DATA, last_block, re.DOTALL))
        or (tail.endswith(")") and re.fullmatch(_CALL_AS_CODE, tail.rpartition("\n")[2][:_SHORT]))
    )
