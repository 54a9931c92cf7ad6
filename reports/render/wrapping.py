"""Wrapping a line for the terminal."""

from __future__ import annotations

import re
import textwrap

_COMMAND = r"`guard undo [^`]*`"
_GLUE = "\0"  # Never in text that is fit to show.


def wrapped(words: str, wrapper: textwrap.TextWrapper) -> list[str]:
    """A command that is there to be copied stays on one line."""
    glued = re.sub(_COMMAND, lambda command: command[0].replace(" ", _GLUE), words)
    return [line.replace(_GLUE, " ") for line in wrapper.wrap(glued)]
