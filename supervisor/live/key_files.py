"""Learning the private keys in the files that a call is about to read, since it may show only some of their lines."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Sequence

from guardrun.reports.redaction.redactor import Redactor
from guardrun.supervisor.resolving import glob_matches

_MOST_FILES = 50
_MOST_BYTES = 2**16
_IN_A_FOLDER = ("id_*", "*.pem", "*key")  # Where a search of a whole folder is likely to meet one.


def learn_keys_in(reads: Sequence[str], folder: str, redactor: Redactor) -> None:
    for path in _files(reads, folder, redactor):
        with contextlib.suppress(OSError):
            if stat.S_ISREG(os.stat(path).st_mode):  # Opening a pipe or a device has effects.
                with open(path, "rb") as file:
                    redactor.learn_keys(file.read(_MOST_BYTES).decode(errors="replace"))


def _files(reads: Sequence[str], folder: str, redactor: Redactor) -> list[str]:
    paths = [os.path.expanduser(redactor.restore(path)) for path in reads[:_MOST_FILES] if "\0" not in path]
    folders = [path for path in paths if os.path.isdir(os.path.join(folder, path))]
    found = glob_matches([*paths, *(os.path.join(each, name) for each in folders for name in _IN_A_FOLDER)], folder)
    files = (os.path.join(folder, path) for path in found[:_MOST_FILES])
    return [path for path in files if not path.startswith(("/proc/", "/sys/"))]  # A read of these may never end.
