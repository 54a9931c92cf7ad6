"""`--lock`: one run of a name at a time. The kernel holds the lock, so it ends with guard however guard ends."""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
from collections.abc import Iterator
from pathlib import Path

from guardrun.reports import folders
from guardrun.reports.endings import UsageError


class Locked(Exception):
    def __init__(self, name: str, may_use_out: bool) -> None:
        super().__init__(f"Another run holds --lock {name}. Try again when it has ended.")
        self.may_use_out = may_use_out  # Whether this run's `--out` is known not to be the holder's.


@contextlib.contextmanager
def holding(name: str | None, state: Path, out: Path | None) -> Iterator[None]:
    if name is None:
        yield
        return
    if not re.fullmatch(r"\w[\w.-]{0,99}", name, re.ASCII):
        raise UsageError(f"--lock takes a name of up to 100 letters, digits, '.', '_' and '-', not {name[:120]!r}.")
    path, ours = state / "locks" / f"{name}.lock", os.fsencode(f"{out.resolve() if out else ''}\n")
    with contextlib.ExitStack() as stack:
        try:
            folders.make_private_folder(path.parent)
            # The file is never deleted: two runs could then each lock a different one.
            file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
            stack.callback(os.close, file)
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            theirs = os.read(file, 8192)
            raise Locked(name, theirs.endswith(b"\n") and theirs != ours) from None
        except OSError as error:
            raise UsageError(f"--lock: cannot lock {path}: {error.strerror}. Move it with GUARD_HOME.") from None
        with contextlib.suppress(OSError):
            os.ftruncate(file, 0)
            os.write(file, ours)
            stack.callback(os.ftruncate, file, 0)
        yield
