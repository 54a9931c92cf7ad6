"""A home for one run, so that an agent takes guard's hooks while the user's own files stay as they are."""

from __future__ import annotations

import contextlib
import os
import shutil
from pathlib import Path, PurePath

from guardrun.drivers.base import Overlay
from guardrun.reports.endings import UsageError


def build(overlay: Overlay) -> None:
    """Replaces the overlay of an earlier launch. The keeper deletes the last one, with the rest of the scratch."""
    source, target = Path(overlay.source), Path(overlay.path)
    shutil.rmtree(target, ignore_errors=True)
    try:
        for name in overlay.shared:
            _make_private_folder(source / name)
        own = [*overlay.files, *overlay.appended]
        folders = {folder for name in own for folder in PurePath(name).parents}
        unlinked = {*folders, *map(PurePath, [*own, *overlay.private])}
        for folder in sorted(folders):
            (target / folder).mkdir(mode=0o700)
            for entry in os.listdir(source / folder) if (source / folder).is_dir() else ():
                if folder / entry not in unlinked:
                    (target / folder / entry).symlink_to(source / folder / entry)
        for name in overlay.files:
            (target / name).touch(mode=0o600, exist_ok=False)
            (target / name).write_text(_text_for(name, overlay), encoding="utf-8")
        for name, ending in overlay.appended.items():
            (target / name).touch(mode=0o600, exist_ok=False)
            (target / name).write_bytes(_start_from(source / name) + ending.encode())
    except OSError as error:
        raise UsageError(
            f"The agent's home cannot be used: {error.filename or target}: {error.strerror}."
            f" Check that {source} is a folder that you can read and write."
        ) from None


def _make_private_folder(path: Path) -> None:
    if not path.parent.exists():
        _make_private_folder(path.parent)
    path.mkdir(mode=0o700, exist_ok=True)


def _start_from(original: Path) -> bytes:
    """The agent reads these files in any encoding and passes over one that it cannot read, so guard does too."""
    with contextlib.suppress(OSError):
        return original.read_bytes() + b"\n\n" if original.is_file() else b""
    return b""


def _text_for(name: str, overlay: Overlay) -> str:
    original = Path(overlay.source, name)
    try:
        if original.exists() and not original.is_file() and not original.is_char_device():  # Such as /dev/null.
            raise ValueError("it is not a file")
        return overlay.files[name](original.read_text(encoding="utf-8-sig") if original.is_file() else "")
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{original} is not valid: {error}. Correct it, then run again.") from None
