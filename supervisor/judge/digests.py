"""Stable digests, and a bounded memory of them. `hash()` differs between processes, so saved state cannot use it."""

from __future__ import annotations

from array import array
from binascii import a2b_base64, b2a_base64
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from zlib import adler32, crc32


def digest(*parts: str) -> int:
    """52 bits, which JSON carries exactly. Never 0."""
    raw = "\0".join(parts).encode(errors="replace")
    return (crc32(raw) << 20 ^ adler32(raw)) or 1


def digests(pieces: Iterable[str]) -> list[int]:
    """Short digests of the distinct pieces, in order. A rare collision only makes one piece look familiar."""
    return [crc32(piece.encode(errors="replace")) for piece in dict.fromkeys(pieces)]


class Memory:
    """A set of digests that forgets the oldest. A saved one stays packed until used, so a late hook stays quick."""

    def __init__(self, capacity: int, saved: str | Iterable[int] = ()) -> None:
        self._capacity = capacity
        self._packed = array(saved[0], a2b_base64(saved[1:])) if isinstance(saved, str) else array("Q", saved)

    @cached_property
    def _known(self) -> dict[int, None]:
        return dict.fromkeys(self._packed)

    def __iter__(self) -> Iterator[int]:
        return iter(self._known)

    def __contains__(self, item: int) -> bool:
        return item in self._known

    def learn(self, items: Iterable[int]) -> int:
        """Remember these, and count the ones that were new."""
        before = len(self._known)
        self._known.update(dict.fromkeys(items))
        new = len(self._known) - before
        if (excess := len(self._known) - self._capacity) > 0:
            # Forgetting in bulk keeps the cost of a call flat.
            self._known = dict.fromkeys(islice(self._known, excess + self._capacity // 8, None))
        return new

    def dump(self) -> str:
        packed = self._packed
        if "_known" in vars(self):
            try:
                packed = array("I", list(self._known))
            except OverflowError:
                packed = array("Q", list(self._known))
        return packed.typecode + b2a_base64(packed, newline=False).decode()
