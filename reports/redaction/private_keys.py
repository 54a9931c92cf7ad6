"""Finding the lines of a private key, whatever stands round them: line numbers, file names, quotes or escapes."""

from __future__ import annotations

import re
from collections.abc import Iterator

# How a key's first line begins, in OpenSSH's format, PKCS #1, PKCS #8 and SEC 1. A certificate begins otherwise.
_FIRST_LINE = (
    r"b3BlbnNzaC1rZXktdjE|MI[IG].{2,3}IBAAK[BC]|MII...IBADANBgkq|MIG.AgEAMB|MC4CAQAwBQYDK2V|MH[cQ]CAQEE|MIGkAgEBBD"
)
_FIRST_LINE_HOLDS = ("b3BlbnNzaC1r", "IBAAK", "IBADANBgkq", "AgEAMB", "MC4CAQAw", "CAQEE", "MIGkAgEBBD")
# A whole key in base64 once more, as Kubernetes keeps one: `PRIVATE KEY` at each of its three alignments.
_WRAPPED_HOLDS = ("UFJJVkFURSBLRV", "BSSVZBVEUgS0VZ", "QUklWQVRFIEtFW")
_KEY_FILE = r"(?:\bid_(?:rsa|dsa|ecdsa|ed25519)\w{0,30}|\.key|(?:key|_key|private)\.pem)[:\-](?:\d+[:\-])?\s*\Z"
_KEY_FILE_HOLDS = ("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", ".key:", ".key-", "key.pem", "private.pem")
NEEDLES = ("PRIVATE KEY", "Private-Lines: ", *_FIRST_LINE_HOLDS, *_WRAPPED_HOLDS, *_KEY_FILE_HOLDS)

_OPENING = r"BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-*|Private-Lines: \d+"
_CLOSING = r"END [A-Z0-9 ]{0,30}PRIVATE KEY"
_HEADER = r"(?:Proc-Type|Version|Comment): "
_BREAK = r"""(?:\n|\\n)(?:\\{0,7}["'][, +]{0,3}(?:\n|\\{1,4}n))?"""  # A line quoted in code ends twice.
# An escape is matched first, so that its letter joins no run. JSON may escape a slash or a plus sign.
_RUN = r"\\[nrt]|\+?((?:[A-Za-z0-9+/]|\\{1,4}(?:/|u002[bB])){%d,}+={0,2})"
_PART_OF_A_NAME = r"[_:(]|[.\-]\w"  # After a run, it shows a path or an identifier.
_SHORTEST, _FULL_LINE = 16, 40
_REACH = 1000  # The most characters between two parts of a key.
_REMEMBERED = 2**16

Span = tuple[int, int]


class PrivateKeys:
    """Remembers the keys that it finds, since a few lines from the middle of one look like any other base64."""

    def __init__(self) -> None:
        self.known = ""

    def learn(self, text: str) -> None:
        self.find(text)

    def find(self, text: str) -> list[Span]:
        found = list(keys_in(text))
        for key in found:
            body = "".join(_bare(text[start:end]) for start, end in key)
            if body not in self.known:
                self.known = f"{self.known} {body}"[-_REMEMBERED:]
        return sorted({*(line for key in found for line in key), *self.known_lines_in(text)})

    def known_lines_in(self, text: str) -> list[Span]:
        runs = _runs(text, _SHORTEST) if self.known else ()
        return [(start, end) for start, end in runs if self._is_known(text[start:end])]

    def _is_known(self, run: str) -> bool:
        return not run.islower() and not run.isupper() and _bare(run) in self.known


def keys_in(text: str) -> Iterator[list[Span]]:
    """The lines of each key that the text itself shows to be one."""
    if not any(needle in text for needle in NEEDLES):
        return
    for block in _blocks(text):
        start, end = block[0][0], block[-1][1]
        before, after = text[max(start - _REACH, 0) : start], text[end : end + _REACH]
        is_full = any(last - first >= _FULL_LINE for first, last in block)
        if _is_opened(before, is_full=is_full) or (is_full and (_is_closed(after) or _shows_itself(text, block))):
            yield [*block, *((end + first, end + last) for first, last in _last_lines(after))]


def _runs(text: str, shortest: int) -> Iterator[Span]:
    for found in re.finditer(_RUN % shortest, text):
        if found[1] and not re.match(_PART_OF_A_NAME, text[found.end() : found.end() + 2]):
            yield found.span(1)


def _blocks(text: str) -> list[list[Span]]:
    """The runs of base64, grouped where they follow each other line by line."""
    blocks: list[list[Span]] = []
    for start, end in _runs(text, _SHORTEST):
        if end - start < _FULL_LINE and not re.search(r"[\d+=]", text[start:end]):
            continue
        if blocks and _is_near(text[blocks[-1][-1][1] : start], lines=2):
            blocks[-1].append((start, end))
        else:
            blocks.append([(start, end)])
    return blocks


def _is_near(gap: str, lines: int) -> bool:
    is_broken = len(gap) >= _REACH or any(mark in gap for mark in ("BEGIN ", "END ", "Private-", "[redacted:"))
    return not is_broken and len(re.findall(_BREAK, gap)) <= lines


def _is_opened(before: str, *, is_full: bool) -> bool:
    *earlier, gap = re.split(_OPENING, before)
    if not earlier:
        return False
    if not is_full:  # It may be a name in a program that parses keys.
        return re.fullmatch(r"(?:\\[nr]|[\s\d\\+\-|:→])*+", gap) is not None
    return _is_near(gap, lines=8 if re.search(_HEADER, gap) else 2)


def _is_closed(after: str) -> bool:
    gap, *later = re.split(_CLOSING, after, maxsplit=1)
    return bool(later) and _is_near(gap, lines=3)


def _shows_itself(text: str, block: list[Span]) -> bool:
    """Whether it begins as only a key does, or `grep` has put the name of a key file before it."""
    return any(
        re.match(_FIRST_LINE, text[start:end])
        or any(mark in text[start : start + 60] for mark in _WRAPPED_HOLDS)
        or re.search(_KEY_FILE, text[max(start - 60, 0) : start])
        for start, end in block
    )


def _last_lines(after: str) -> list[Span]:
    """A key's last line may be too short to tell by itself. A diff has two of them."""
    gap, closing, _ = after.partition("-----END ")
    if not closing or not _is_near(gap, lines=3):
        return []
    return [(start, end) for start, end in _runs(gap, 3) if re.match(r"[\"', ]*(?:[\r\n\\$]|\Z)", gap[end:])]


def _bare(run: str) -> str:
    """Without escapes, and without plus signs, which a diff also puts before a line."""
    return re.sub(r"\\u002[bB]|[\\+]", "", run)
