"""Showing more lines than a terminal holds."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence


def page(lines: Sequence[str], *, wanted: bool = True) -> None:
    content = "".join(f"{line}\n" for line in lines)
    is_long = sys.stdout.isatty() and len(lines) >= shutil.get_terminal_size().lines
    if not (wanted and is_long and os.environ.get("TERM") != "dumb" and _paged(content)):
        sys.stdout.write(content)


def _paged(content: str) -> bool:
    try:
        command = shlex.split(os.environ.get("PAGER", "less"))
        options = os.environ.get("LESS", "FX") + " -R"  # Without -R, less would show the colours' codes.
        pager = subprocess.Popen(command, stdin=subprocess.PIPE, env={**os.environ, "LESS": options})
    except (OSError, ValueError, IndexError):
        return False
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the pager's, which must restore the terminal.
    with contextlib.suppress(BrokenPipeError):
        pager.communicate(content.encode(errors="replace"))
    signal.signal(signal.SIGINT, handler)
    return True
