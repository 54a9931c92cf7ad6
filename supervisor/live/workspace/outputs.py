"""The files that guard's own stdout and stderr end up in, as with `> run.log` or `| tee run.log`."""

from __future__ import annotations

import contextlib
import os
import stat
from pathlib import Path

import psutil


def output_files() -> list[Path]:
    streams, files = [os.fstat(descriptor) for descriptor in (1, 2)], []
    with contextlib.suppress(psutil.Error, OSError):
        guard = psutil.Process()
        if any(stat.S_ISREG(stream.st_mode) for stream in streams):
            files += [file.path for file in guard.open_files() if file.fd in (1, 2)]
        piped = any(stat.S_ISFIFO(stream.st_mode) for stream in streams)
        parent = guard.parent() if piped else None
        for sibling in parent.children() if parent else ():
            with contextlib.suppress(psutil.Error):
                if sibling.name() == "tee":
                    files += [file.path for file in sibling.open_files() if file.fd]
    return [Path(file) for file in files]
