"""Getting the task from the argument, a file or stdin."""

from __future__ import annotations

import select
import sys
from pathlib import Path

from guardrun.reports.endings import UsageError
from guardrun.supervisor.config.textfile import read_stream, read_text

MAX_PROMPT = 8 * 2**20
_PIPE_SECONDS = 3  # A pipe that nobody named may be one that nobody will ever write to or close.
_HOW = "Give the task as an argument, with --prompt-file FILE, or on stdin with --prompt-file -."


def read_prompt(argument: str | None, file: str | None) -> str:
    if argument is not None and file is not None:
        raise UsageError("give the task once: as PROMPT or with --prompt-file, not both.")
    if "-" in (argument, file) or (argument is None and file is None and _is_piped()):
        source, prompt = "on stdin", read_stream(sys.stdin.buffer, MAX_PROMPT, "the prompt on stdin")
    elif file is not None:
        source, prompt = f"in --prompt-file {file}", read_text(Path(file), MAX_PROMPT, "--prompt-file")
    else:
        source, prompt = "(PROMPT)", (argument or "").encode(errors="replace").decode()
    if not prompt.strip():
        raise UsageError(f"the prompt {source} is empty. {_HOW}")
    return prompt


def _is_piped() -> bool:
    return not sys.stdin.isatty() and bool(select.select([sys.stdin], [], [], _PIPE_SECONDS)[0])
