"""Taking secrets out of text. Different secrets get different placeholders, so redacted calls still compare."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping

PLACEHOLDER = "[redacted:"  # How each one begins.
MIN_LENGTH = 8  # Shorter values turn up in ordinary text.

_SECRET_NAME = (
    r"(?i)secret|passw(?:or)?d|passphrase|credential|api_?key|private_?key|webhook|authorization"
    r"|token(?!s|iz)|(?:^|_)(?:key|keys|pass|pat|auth|dsn|cookie|headers)(?:$|_)|._pwd$"
)
_NAMES_A_PLACE = r"(?i)_(?:file|path|dir|sock|env|name|type|mode|method|provider)$|^GIT_CONFIG_KEY_"
_WORD = r"[A-Za-z0-9_\-]"
# Each shape is listed under literal text that it must contain, because searching for that is far quicker.
_SHAPES = {
    "sk-": rf"\bsk-(?={_WORD}*\d){_WORD}{{20,}}",
    "k_live_": r"\b[sr]k_live_[A-Za-z0-9]{16,}",
    **{f"gh{kind}_": rf"gh{kind}_[A-Za-z0-9]{{20,}}" for kind in "pousr"},
    "github_pat_": r"github_pat_\w{20,}",
    "glpat-": rf"glpat-{_WORD}{{20,}}",
    "AKIA": r"\bAKIA[A-Z0-9]{16}\b",
    "ASIA": r"\bASIA[A-Z0-9]{16}\b",
    "AIza": rf"AIza{_WORD}{{30,}}",
    "ya29.": rf"ya29\.{_WORD}{{20,}}",
    "xox": rf"xox[abeprs]-{_WORD}{{10,}}",
    "npm_": r"\bnpm_[A-Za-z0-9]{36}",
    "pypi-": rf"pypi-AgE{_WORD}{{20,}}",
    "hf_": r"\bhf_[A-Za-z0-9]{30,}",
    "eyJ": rf"(?<!{_WORD})eyJ{_WORD}{{8,}}\.eyJ{_WORD}{{8,}}\.{_WORD}{{8,}}",
    "Bearer ": r"(?<=Bearer )(?=[\w.~+/\-]*\d)[\w.~+/\-]{16,}=*",
    "://": r"(?<=://)[^\s/:@\"\\]{1,100}:[^\s/@\"\\\[$]{8,200}(?=@)",
    "PRIVATE KEY": (
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:(?:\\+[nr]|\s)+[+\-]?[A-Za-z0-9+/=]{4,}(?![^\s\\\"]))+"
    ),
}
_COLOUR = r"(?:\x1b|\\+u001b)\[[0-9;:]*[mK]"  # Also as JSON spells it.
_LONGEST_SHAPE = 4096
_LONGEST_KEY = 16384
# One short word that can be spoken, a slot in a template, or the line that opens or closes any key.
_ORDINARY = (
    r"(?!.*(?i:[b-df-hj-np-tv-xz]{5}))(?:[A-Z]?[a-z]{1,12}|[A-Z]{1,12})"
    r"|\{+[\w.]+\}+|<[\w\-]+>|%\(\w+\)s|\*+|(?i:(?:your|my|db|test)[_\-]?password)|-----[A-Z ]+-----"
)
# A hunk may show only one end of a key, and a key may have headers or be quoted line by line.
_KEY_GAP = r"(?:\\+[nr]|[\s\"',+])"
_KEY_BODY = (
    rf"BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:\s+[\w\-]+: .*){{0,8}}{_KEY_GAP}{{1,200}}[A-Za-z0-9+/]{{20}}"
    rf"|[A-Za-z0-9+/]{{20}}(?:{_KEY_GAP}|[A-Za-z0-9/=]){{0,200}}-----END [A-Z ]*PRIVATE KEY"
)


def secrets_in(env: Mapping[str, str]) -> set[str]:
    """The values of secret-looking variables."""
    return {
        value
        for name, value in env.items()
        if re.search(_SECRET_NAME, name) and not re.search(_NAMES_A_PLACE, name) and not _is_path(value)
    }


def _is_path(value: str) -> bool:
    return value.startswith("/") and os.path.exists(value)


class Redactor:
    def __init__(self, secrets: set[str], salt: bytes | None = None) -> None:
        """A placeholder cannot be used to test guesses without its salt. The same salt gives the same placeholders."""
        self._salt = os.urandom(16) if salt is None else salt
        self._spellings: list[str] = []
        self._needles = [needle.encode() for needle in (*_SHAPES, "u001b[")]
        for secret in secrets:
            self.add(secret)

    def add(self, secret: str) -> None:
        # Each line counts too, since a line is what a patch or stderr shows.
        parts = {part.strip() for part in (secret, *secret.splitlines())}
        spellings = {spelling for part in parts if len(part) >= MIN_LENGTH for spelling in _escaped(part)}
        self._spellings = sorted({*self._spellings, *spellings}, key=len, reverse=True)
        self._needles += [json.dumps(text, ensure_ascii=False)[1:-1].encode(errors="replace") for text in spellings]

    def suspects(self, encoded_json: bytes) -> bool:
        """False only if no string in this JSON needs redacting."""
        return any(needle in encoded_json for needle in self._needles)

    def redact(self, text: str) -> str:
        if len(text) < MIN_LENGTH:
            return text
        if "\x1b[" in text or "u001b[" in text:
            # Colour can split a secret, as `grep` does with its match, and is dropped again before text is shown.
            plain = re.sub(_COLOUR, "", text)
            if (redacted := self._redact(plain)) != plain:
                return redacted
        return self._redact(text)

    def _redact(self, text: str) -> str:
        for spelling in self._spellings:
            if spelling in text:
                text = text.replace(spelling, self._placeholder(spelling))
        for needle, shape in _SHAPES.items():
            if needle in text:
                # An escaped newline before a token would hide the word boundary, so those are matched apart.
                pieces = [text] if needle == "PRIVATE KEY" else re.split(r"(\\[nrt])", text)
                text = "".join(re.sub(shape, lambda found: self._placeholder(found[0]), piece) for piece in pieces)
        return text

    def holds_secret(self, text: str) -> bool:
        """Whether a text or a diff holds a real secret. `redact` also hides ordinary words, as a log can spare them."""
        plain = re.sub(_COLOUR, "", text)
        if any(spelling in plain and not re.fullmatch(_ORDINARY, spelling) for spelling in self._spellings):
            return True
        return _has_secret_shape(plain) or _has_secret_shape(re.sub(r"(?m)^[+\- ]", "", plain))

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
        if text.endswith("Bearer ", 0, cut):
            cut -= len("Bearer ")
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


def _has_secret_shape(text: str) -> bool:
    if "PRIVATE KEY" in text and re.search(_KEY_BODY, text):
        return True
    text = re.sub(r"\\[nrt]", "\n", text)
    return any(
        needle != "://" or not re.fullmatch(_ORDINARY, found.partition(":")[2])
        for needle, shape in _SHAPES.items()
        if needle != "PRIVATE KEY" and needle in text
        for found in re.findall(shape, text)
    )


def _escaped(secret: str) -> set[str]:
    """The secret as it is, and as it looks inside JSON or inside JSON within JSON."""
    spellings = {secret}
    for _ in range(2):
        spellings |= {json.dumps(text, ensure_ascii=only)[1:-1] for text in spellings for only in (True, False)}
    return spellings | {text.replace("/", "\\/") for text in spellings}
