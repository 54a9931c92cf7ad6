"""Taking secrets out of text. Different secrets get different placeholders, so redacted calls still compare."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable

from guardrun.reports.redaction import private_keys, shapes
from guardrun.reports.redaction.shapes import PLACEHOLDER

MIN_LENGTH = 8  # Shorter values turn up in ordinary text.

_COLOUR = r"(?:\x1b|\\{1,8}u001b)\[[0-9;:]*[mK]"  # Also as JSON spells it.
_LONGEST_SHAPE = 4096
_LONGEST_KEY = 16384
_LEADS_UP = ("Bearer", ":", ";", '"', "'")  # A word that ends so may be what shows the next to be a secret.
_LEADING_WORDS = 4


class Redactor:
    def __init__(self, secrets: set[str], salt: bytes | None = None) -> None:
        """A placeholder cannot be used to test guesses without its salt. The same salt gives the same placeholders."""
        self._salt = os.urandom(16) if salt is None else salt
        self._spellings: list[str] = []
        self._keys = private_keys.PrivateKeys()
        self._needles = [needle.encode() for needle in (*shapes.TOKENS, *private_keys.NEEDLES, "://", "u001b[")]
        for secret in secrets:
            self.add(secret)

    def add(self, secret: str) -> None:
        # Each line counts too, since a line is what a patch or stderr shows.
        parts = {part.strip() for part in (secret, *secret.splitlines())}
        spellings = {spelling for part in parts if len(part) >= MIN_LENGTH for spelling in _escaped(part)}
        self._spellings = sorted({*self._spellings, *spellings}, key=len, reverse=True)
        self._needles += [json.dumps(text, ensure_ascii=False)[1:-1].encode(errors="replace") for text in spellings]

    def learn_keys(self, text: str) -> None:
        """Take in the private keys in a text, so that any of their lines is known when it is shown alone."""
        self._keys.learn(text)

    def suspects(self, encoded_json: bytes) -> bool:
        """False only if no string in this JSON needs redacting."""
        if self._keys.known or any(needle in encoded_json for needle in self._needles):
            return True
        return shapes.may_name_a_secret(encoded_json.decode("latin-1"))

    def redact(self, text: str) -> str:
        if len(text) < MIN_LENGTH:
            return text
        if "\x1b[" in text or "u001b[" in text:
            # Colour can split a secret, as `grep` does with its match, and is dropped again before text is shown.
            plain = re.sub(_COLOUR, "", text)
            if (redacted := self._redact(plain)) != plain:
                return redacted
        return self._redact(text)

    def redact_member(self, name: str, value: str) -> str:
        """The value of an object's member, whose name may show it to be a secret."""
        return self._placeholder(value) if shapes.is_named_secret(name, value) else self.redact(value)

    def _redact(self, text: str) -> str:
        text = self._hidden(text, self._keys.find(text))
        for spelling in self._spellings:
            if spelling in text:
                text = text.replace(spelling, self._placeholder(spelling))
        passwords = (span for span in shapes.url_passwords_in(text) if _is_worth_hiding(text[span[0] : span[1]]))
        return self._hidden(text, [*passwords, *shapes.named_secrets_in(text), *shapes.tokens_in(text)])

    def _hidden(self, text: str, spans: Iterable[tuple[int, int]]) -> str:
        pieces, done = [], 0
        for start, end in sorted(spans):
            if end > done:
                pieces += [text[done:start], self._placeholder(text[start:end])]
                done = end
        return "".join([*pieces, text[done:]])

    def holds_secret(self, text: str) -> bool:
        """Whether a text or a diff holds a real secret. `redact` also hides ordinary words, as a log can spare them."""
        text = re.sub(_COLOUR, "", text)
        passwords = (text[start:end] for start, end in shapes.url_passwords_in(text))
        return (
            any(spelling in text and not shapes.is_ordinary(spelling) for spelling in self._spellings)
            or any(len(password) >= MIN_LENGTH and not shapes.is_ordinary(password) for password in passwords)
            or any(shapes.looks_generated(text[start:end]) for start, end in shapes.named_secrets_in(text))
            or any(shapes.tokens_in(re.sub(r"(?m)^-", "", text)))
            or any(private_keys.keys_in(text))
            or any(self._keys.known_lines_in(text))
        )

    def restore(self, text: str) -> str:
        """For the agent and the file system alone: a password such as `postgres` is also a word in tasks and paths.

        Known shapes stay redacted, because out of their context they might not be recognised again.
        """
        for spelling in self._spellings if PLACEHOLDER in text else ():
            text = text.replace(self._placeholder(spelling), spelling)
        return text

    def settled(self, text: str) -> int:
        """How much of a text that is still arriving can be redacted now, because no secret could straddle the cut."""
        tail = text[-_LONGEST_SHAPE:]
        word = len(tail) - 1 - max(tail.rfind(" "), tail.rfind("\n"))
        cut = len(text) - (word if word < _LONGEST_SHAPE else 0)
        for _ in range(_LEADING_WORDS):
            earliest = max(cut - _LONGEST_SHAPE, 0)
            words = text[earliest:cut].rsplit(maxsplit=1)
            if not words or not (words[-1].endswith(_LEADS_UP) or "=" in words[-1]):
                break
            cut = text.rfind(words[-1], earliest, cut)
        key = text.rfind("-----BEGIN", max(len(text) - _LONGEST_KEY, 0))
        if key >= 0 and "-----END" not in text[key:cut]:
            cut = min(cut, key)
        for spelling in self._spellings:
            start = text.find(spelling[0], max(cut - len(spelling) + 1, 0), cut)
            while start >= 0 and not spelling.startswith(text[start : start + len(spelling)]):
                start = text.find(spelling[0], start + 1, cut)
            cut = start if start >= 0 else cut
        return cut

    def _placeholder(self, secret: str) -> str:
        import hashlib  # Slow to import, and most hooks meet no secret.

        digest = hashlib.blake2s(secret.encode(errors="replace"), key=self._salt, digest_size=4).hexdigest()
        return f"{PLACEHOLDER}{digest}]"


def _is_worth_hiding(password: str) -> bool:
    """A short one is too, unless it is the `pass` or `%s` of an example."""
    return len(password) >= MIN_LENGTH or (len(password) > 3 and not shapes.is_ordinary(password))


def _escaped(secret: str) -> set[str]:
    """The secret as it is, and as it looks inside JSON or inside JSON within JSON."""
    spellings = {secret}
    for _ in range(2):
        spellings |= {json.dumps(text, ensure_ascii=only)[1:-1] for text in spellings for only in (True, False)}
    return spellings | {text.replace("/", "\\/") for text in spellings}
