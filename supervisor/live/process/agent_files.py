"""Reading an agent's own files, whatever has been put in their place."""

from __future__ import annotations

import contextlib
import glob
import os

_LONGEST = 2**24  # In characters. No settings come near it.


def text_of(path: str) -> str:
    """Nothing for a file that cannot be read. Whatever needs it will complain of that."""
    if os.path.isfile(path):  # Opening a FIFO would wait for ever.
        with contextlib.suppress(OSError), open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read(_LONGEST)
    return ""


def matches_of(pattern: str) -> list[str]:
    """Without those that are links, which agents pass over in a folder of policies."""
    return sorted(path for path in glob.glob(pattern, include_hidden=True) if not os.path.islink(path))
