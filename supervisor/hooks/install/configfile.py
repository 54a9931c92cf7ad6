"""One of an agent's configuration files, and the copy of it from before guard's hooks."""

from __future__ import annotations

import codecs
import contextlib
import hashlib
import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from guardrun.reports.endings import UsageError
from guardrun.reports.folders import make_private_folder, write_atomically

_MAX_BYTES = 4 * 2**20


class ConfigFile:
    """One of an agent's files, to be edited and then saved. `text` is None for a file that is not there."""

    def __init__(self, path: Path, state: Path) -> None:
        self.path = path
        # Not beside the file: it may hold a key, and be in a repository.
        self.backup = state / "backups" / f"{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}-{path.name}"
        self.original, self._mark = _read(path)
        self.text = self.original
        self.clean = self.original  # Without guard's hooks.

    @property
    def is_changed(self) -> bool:
        return self.text != self.original

    def take_out(self, remove: Callable[[str], str], put_back: Callable[[str], str]) -> None:
        """Remove guard's part of the text.

        The backup's own bytes come back if `put_back` makes of them exactly what is there now.
        """
        if self.text is None or (removed := remove(self.text)) == self.text:
            return
        with contextlib.suppress(ValueError):  # A backup that is damaged is no backup.
            earlier, _ = _read(self.backup)
            if put_back(earlier or "") == self.text:
                self.text = self.clean = earlier
                return
        self.text = self.clean = removed

    def save(self) -> None:
        target = self.path.resolve()  # A link into a dotfiles repository stays a link.
        with _writing(self.path):
            if _read(self.path)[0] != self.original:
                raise UsageError(f"{self.path} changed while guard was reading it. Run the command again.")
            if self.text is None:
                target.unlink()
                with contextlib.suppress(OSError):
                    self.path.parent.rmdir()  # If nothing else is in it.
                return
            make_private_folder(target.parent)
            before = target.stat() if self.original is not None else None
            write_atomically(target, self._mark + self.text.encode())
            if before:
                target.chmod(stat.S_IMODE(before.st_mode))
                with contextlib.suppress(PermissionError):
                    os.chown(target, before.st_uid, before.st_gid)

    def back_up(self) -> None:
        with _writing(self.backup):
            if self.clean is None:
                self.backup.unlink(missing_ok=True)
            else:
                make_private_folder(self.backup.parent)
                write_atomically(self.backup, self._mark + self.clean.encode())

    def drop_equal_backup(self) -> None:
        with contextlib.suppress(OSError, UsageError):
            if _read(self.backup)[0] == self.text:
                self.backup.unlink()

    @contextlib.contextmanager
    def understood(self) -> Iterator[None]:
        try:
            yield
        except UsageError:
            raise
        except (ValueError, RecursionError) as error:
            cause = str(error).rstrip(".")
            raise UsageError(
                f"{self.path} was left alone, because guard cannot read it: {cause}. Correct it."
            ) from None


def _read(path: Path) -> tuple[str | None, bytes]:
    """The text as it is, line ends and all, and its byte-order mark."""
    try:
        if not stat.S_ISREG((status := path.stat()).st_mode) or status.st_size > _MAX_BYTES:
            raise UsageError(f"{path} is not a file of at most {_MAX_BYTES >> 20} MiB, so it was left alone.")
        data = path.read_bytes()
        return data.decode("utf-8-sig"), codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    except FileNotFoundError:
        return None, b""
    except UnicodeDecodeError:
        raise UsageError(f"{path} was left alone, because it is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}. Check its permissions.") from None


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}. Check its folder's permissions.") from None
