"""Secrets that show by their shape: a vendor's token, a password in a URL, or a value under a telling name."""

from __future__ import annotations

import re
from collections.abc import Iterator

PLACEHOLDER = "[redacted:"  # How each one begins.

_WORD = r"[A-Za-z0-9_\-]"
# Each shape is listed under literal text that it must contain, because searching for that is far quicker.
TOKENS = {
    "sk-": rf"\bsk-(?={_WORD}{{0,99}}?\d){_WORD}{{20,}}",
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
    "AGE-SECRET-KEY-": r"AGE-SECRET-KEY-1[A-Z0-9]{50,}",
}
# The user may be empty, as Redis has it, or an address. A password may hold an `@`: the last one ends it.
_IN_URL = r"://[^\s/:\"\\\[]{0,100}:(?![$\[]|\d+[?#,])([^\s/\"\\]{1,200})@"

# How the name of a secret ends. `key` and `token` alone are everyday words in code.
_NAME = (
    r"(?i:pass(?:w(?:or)?d|phrase)|pwd|[_\-]pass|secret|credentials?"
    r"|(?:account|access|api|secret|private|shared|signing|encryption|master|subscription)[_\-]?key"
    r"|(?:access|refresh|auth|api|session|bearer|security|bot|id)[_\-]?token|accesssignature)"
)
_NAME_ENDS = (
    *("password", "passwd", "passphrase", "pwd", "pass", "secret"),
    *("credential", "credentials", "key", "token", "sig", "signature"),
)
_QUOTE = r"\\{0,7}[\"']"
_VALUE = r"(?:[^\s\"'\\]|\\{1,4}[/u]){6,4096}+"
_IN_JSON = rf"{_QUOTE} ?: {{0,8}}{_QUOTE}({_VALUE}){_QUOTE}"
_SETTING = rf"=(?:{_QUOTE}({_VALUE}){_QUOTE}|([^\s\"'\\;&]{{6,4096}}+))"
# What makes `name=value` part of a connection string or a query, and not of a program: another setting beside it.
_SETTING_BEFORE = r"(?:=[^\s;]*; ?[\w ]+|[\w/][?&][\w.\-]+|\b(?:host|port|user|dbname)=[^\s,]+ \w+|AccountKey)\Z"
_SETTING_AFTER = r"; ?\w[\w ]{0,30}=[^\s=]| (?:host|port|user|dbname|sslmode)="
_LONGEST_NAME, _REACH = 20, 80

# One short word that can be spoken, a slot in a template, or the line that opens or closes any key.
_ORDINARY = (
    r"(?=.{1,12}\Z)(?!.*(?i:[b-df-hj-np-tv-xz]{5}))(?:[A-Z]?[a-z]+|[A-Z]+)"
    r"|\{+[\w.]+\}+|<[\w\-]+>|%\(\w+\)s|\*+|(?i:(?:your|my|db|test)[_\-]?password)|-----[A-Z ]+-----"
)
# What a program has where a secret would be: a variable, an expression, or a name for the secret.
_REFERENCE = (
    r"[$%#@]?[{(<].*|\$[A-Za-z_]+|%\w+%|[A-Z]+(?:_[A-Z]+)+|[A-Za-z_]+(?:\.[A-Za-z_]+)+[,)]*|[A-Za-z_.]+[(\[].*"
    r"|[~^<>=]*\d+(?:\.\d+){2}\S*|(?:\w+://|~/|\./)\S*|(?:/[a-z_.\-]+)+|same-origin"
    rf"|(?:[a-z]{{1,12}}[_\-]?)?{_NAME}[,)]*"
)


def is_ordinary(value: str) -> bool:
    return re.fullmatch(_ORDINARY, value) is not None


def tokens_in(text: str) -> Iterator[tuple[int, int]]:
    """Where the vendors' tokens are."""
    shapes = [shape for needle, shape in TOKENS.items() if needle in text]
    # An escaped newline before a token would hide the word boundary.
    spaced = re.sub(r"\\[nrt]", "\n\n", text) if shapes else text
    return (found.span() for shape in shapes for found in re.finditer(shape, spaced))


def url_passwords_in(text: str) -> Iterator[tuple[int, int]]:
    matches = re.finditer(_IN_URL, text) if "://" in text and "@" in text else ()
    return (found.span(1) for found in matches if PLACEHOLDER not in found[1])


def named_secrets_in(text: str) -> Iterator[tuple[int, int]]:
    """Where the values are that a connection string or a JSON object calls a secret."""
    end = 0
    for at in sorted(_ends_of_names(text)):
        if at < end or not re.search(rf"(?:{_NAME}|[?&](?:sig|token))\Z", text[max(at - _LONGEST_NAME, 0) : at]):
            continue
        if not (found := re.compile(_SETTING if text[at] == "=" else _IN_JSON).match(text, at)):
            continue
        start, end = found.span(found.lastindex or 0)
        if _is_literal(text[start:end]) and (text[at] != "=" or _is_among_settings(text, found)):
            yield start, end


def may_name_a_secret(text: str) -> bool:
    return any(_ends_of_names(text))


def is_named_secret(name: str, value: str) -> bool:
    """The same for one member of an object that has been parsed."""
    if not name.lower().endswith(_NAME_ENDS) or value.startswith("/"):  # Where a file of that name leads.
        return False
    return bool(re.search(rf"{_NAME}\Z", name) and re.fullmatch(_VALUE, value)) and _is_literal(value)


def looks_generated(value: str) -> bool:
    """Whether a machine chose it. People write a few runs of letters and digits, as in the `testPass123` of a test."""
    return len(value) >= 12 and len(re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", value)) * 3 > len(value)


def _ends_of_names(text: str) -> Iterator[int]:
    """Where a secret's name may end and its value follow. Plain searches are far quicker than a pattern."""
    lowered = text.encode("ascii", "replace").lower()  # Each character keeps its place.
    for word in map(str.encode, _NAME_ENDS):
        at = lowered.find(word)
        while at >= 0:
            at += len(word)
            if text.startswith(("=", '"', "'", "\\"), at):
                yield at
            at = lowered.find(word, at)


def _is_literal(value: str) -> bool:
    return PLACEHOLDER not in value and not is_ordinary(value) and not re.fullmatch(_REFERENCE, value)


def _is_among_settings(text: str, setting: re.Match[str]) -> bool:
    start, end = setting.span()
    return bool(
        re.search(_SETTING_BEFORE, text[max(start - _REACH, 0) : start])
        or (text[end - 1] != "," and re.match(_SETTING_AFTER, text[end : end + _REACH]))  # A comma parts arguments.
    )
