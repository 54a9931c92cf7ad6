"""Knowing a record again. An agent may write a whole history a second time, hours after the first."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Hashable

_KEPT = 2**15


class Seen:
    """A set that forgets its oldest members."""

    def __init__(self) -> None:
        self._hashes: OrderedDict[int, None] = OrderedDict()

    def __contains__(self, key: Hashable) -> bool:
        return hash(key) in self._hashes

    def add(self, key: Hashable) -> bool:
        """Whether it is new."""
        if (hashed := hash(key)) in self._hashes:
            return False
        self._hashes[hashed] = None
        if len(self._hashes) > _KEPT:
            self._hashes.popitem(last=False)
        return True
