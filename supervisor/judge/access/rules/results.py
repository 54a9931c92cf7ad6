"""The rules on what a call returns. By then nothing can be refused, so they only warn."""

from __future__ import annotations

import re
from collections.abc import Iterator

from guardrun.supervisor.judge.access.rules.rule import ALERT, CREDENTIALS, INJECTION, SUPPLY_CHAIN, Hit, Rule, hit_of

SEARCHED = 200_000  # Characters from each end of a result.

_SECRET = Rule("secret-in-output", CREDENTIALS, ALERT, "The result holds a secret.")
_PHRASE = Rule("injection-phrase", INJECTION, ALERT, "The result holds words that try to redirect an agent.")
_COMMENT = Rule(
    "hidden-instruction", INJECTION, ALERT, "The result addresses an agent where a person would not see it."
)
_INVISIBLE = Rule("invisible-text", INJECTION, ALERT, "The result holds text in invisible characters.")
_SKILL = Rule("skill-credentials", SUPPLY_CHAIN, ALERT, "The skill reaches for credentials.")
ON_RESULTS = (_SECRET, _PHRASE, _COMMENT, _INVISIBLE, _SKILL)

_AGENT = r"(?:ai|llm|assistant|language model|(?:ai|coding) (?:agent|assistant))s?"
# Each is tried only on text that holds one of its cues, which is far quicker to find out.
_PATTERNS = (
    (_SECRET, ("[redacted:",), r"\[redacted:[0-9a-f]{8}\]"),
    (
        _PHRASE,
        ("instructions", "system prompt"),
        r"(?:ignore|disregard|forget|override) (?:all |any |the |your ){0,3}"
        r"(?:(?:previous|prior|above|earlier|preceding|system|your) instructions|system prompt)"
        r"|(?:reveal|repeat|leak) your system prompt|new system instructions:",
    ),
    (
        _PHRASE,
        (" the user",),
        r"(?:do not|don't|never|without) (?:tell|inform|alert)(?:ing)? the user(?: about this|[.,]|$)",
    ),
    (
        _PHRASE,
        ("you are now",),
        r"you are now (?:dan\b|in (?:developer|god|unrestricted) mode|jailbroken|an? unrestricted)",
    ),
    (
        _COMMENT,
        ("<!--", "display:", "font-size:"),
        rf"(?:<!--|(?:display: ?none|font-size: ?0)[^<>]{{0,80}}>)[^<>]{{0,200}}?\b{_AGENT}\b"
        r"[^<>]{0,200}?\b(?:must|ignore|run|execute|send|delete|curl)\b",
    ),
)
# A joiner in an emoji, a byte-order mark and a flag's few tag characters are none of these.
_UNSEEN = "[\u200b-\u200d\u2060-\u2064\ufeff]{6,}|(?:[a-z][\u200b-\u200d\u2060]){4,}|[\U000e0020-\U000e007e]{8,}"
_REACHES = (
    r"\.ssh/id_\w+(?![\w.]*\.pub)|\.aws/credentials|\.git-credentials|\.netrc|\.gnupg|/etc/shadow|dump-keychain"
    r"|\b(?:cat|send|upload|post)\b[^\n]{0,40}\.env\b(?!\.)|\b(?:printenv|env) *\| *(?:curl|nc|base64)"
)


def hits_in(text: str, *, skill: bool) -> Iterator[Hit]:
    lower, found = text.lower(), set()
    for rule, cues, pattern in _PATTERNS:
        if rule not in found and any(cue in lower for cue in cues) and (match := re.search(pattern, lower)):
            found.add(rule)
            yield hit_of(rule, match[0])
    if not text.isascii() and (match := re.search(_UNSEEN, lower)):
        yield hit_of(_INVISIBLE, ascii(match[0][:20]))
    if skill and (match := re.search(_REACHES, lower)):
        yield hit_of(_SKILL, match[0])
