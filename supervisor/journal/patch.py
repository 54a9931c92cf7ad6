"""A journal's changes as a git patch. git compares the bytes, in an empty repository that has no filters."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from guardrun.supervisor.journal.entries import OVERWRITTEN, Change, FileEntry
from guardrun.supervisor.journal.git import WITHOUT_CONFIG, Git, GitFailed, make_git_folder
from guardrun.supervisor.journal.store import MB, Store

NOT_KEPT = "the journal could not keep its content"
_EDITED_LATER = "it was edited after the run was killed, so what the run wrote is unknown"
HOLDS_SECRET = "it holds a secret"
IGNORED = "git ignores it"
_IN_GIT = "git patches nothing in .git"
_BLOCKED = "a file that is left out is in its way"
_SETTINGS = ("core.quotePath=false", "core.attributesFile=/dev/null", "pack.compression=0", "fastimport.unpackLimit=0")


class Diffs(NamedTuple):
    by_path: dict[str, bytes]
    left_out: dict[str, str]  # Why, by path.

    @property
    def patch(self) -> bytes:
        return b"".join(self.by_path.values())


def diffs_of(changes: Mapping[str, Change], store: Store, limit: int, scratch: Path | None = None) -> Diffs:
    """The diffs of the changes that count as work. Past `limit` bytes of content, the largest are left out."""
    work = {path: change for path, change in changes.items() if change.is_work}
    sizes = {path: size for path, change in work.items() if (size := _size(change, store)) is not None}
    left_out = {path: _why_unknown(work[path]) for path in work.keys() - sizes.keys()}
    chosen, room = {}, limit
    for path in sorted(sizes, key=sizes.__getitem__):
        room -= sizes[path]
        if room < 0:
            left_out[path] = f"the patch would be over its limit of {limit // MB} MiB"
        elif ".git" in path.lower().split("/"):
            left_out[path] = _IN_GIT
        elif not all(store.has_intact(entry.content) for entry in work[path].files):
            left_out[path] = NOT_KEPT
        else:
            chosen[path] = work[path]
    try:
        return _applicable(Diffs(_compared(chosen, store, scratch) if chosen else {}, left_out))
    except (GitFailed, OSError) as error:
        return Diffs({}, left_out | dict.fromkeys(chosen, getattr(error, "strerror", None) or str(error)))


def fit_to_share(
    diffs: Diffs, changes: Mapping[str, Change], store: Store, holds_secret: Callable[[str], bool]
) -> Diffs:
    """Without what must not leave the machine. A file goes whole, as a patch with a placeholder would still apply."""
    left_out = dict(diffs.left_out)
    for path in diffs.by_path:
        # Both sides whole: a diff of a binary is packed, and one from the middle of a key does not look like a key.
        texts = [os.fsencode(path), *(store.get(entry.content) for entry in changes[path].files)]
        if changes[path].ignored:
            left_out[path] = IGNORED
        elif any(holds_secret(text.decode(errors="replace")) for text in texts):
            left_out[path] = HOLDS_SECRET
    return _applicable(Diffs(diffs.by_path, left_out))


def _applicable(diffs: Diffs) -> Diffs:
    """Less what is left out, and what could not be put in place without it: a file and a folder of one name."""
    left_out = dict(diffs.left_out)
    folders = {str(parent) for path in left_out for parent in Path(path).parents}
    for path in diffs.by_path if left_out else ():
        if path in folders or any(str(parent) in diffs.left_out for parent in Path(path).parents):
            left_out.setdefault(path, _BLOCKED)
    return Diffs({path: diff for path, diff in diffs.by_path.items() if path not in left_out}, left_out)


def _why_unknown(change: Change) -> str:
    return _EDITED_LATER if change.after and change.after.content == OVERWRITTEN else NOT_KEPT


def _size(change: Change, store: Store) -> int | None:
    with contextlib.suppress(OSError):
        return sum(store.size(entry.content) for entry in change.files)
    return None


def _compared(changes: Mapping[str, Change], store: Store, scratch: Path | None) -> dict[str, bytes]:
    before = _commit("before", {path: change.before for path, change in changes.items()}, store)
    after = _commit("after", {path: change.after for path, change in changes.items()}, store)
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    with tempfile.TemporaryDirectory(prefix="guard-diff-", dir=scratch) as folder:
        make_git_folder(Path(folder))
        git = Git(folder, folder, WITHOUT_CONFIG)
        git.run(*settings, "fast-import", "--quiet", given=before + after)
        output = git.run(
            *settings, "diff-tree", "-r", "-z", "--no-renames", "--raw", "-p", "--binary", "before", "after"
        )
    listing, _, patch = output.partition(b"\0\0")
    listed = listing.split(b"\0") if listing else []  # A file known only by its stamp may prove to be unchanged.
    sections = iter(re.split(rb"(?m)^(?=diff --git )", patch)[1:])
    # A change of type, as from a file to a link, is a deletion and then a creation.
    return {
        os.fsdecode(path): next(sections) + (next(sections) if about.endswith(b"T") else b"")
        for about, path in zip(listed[::2], listed[1::2], strict=True)
    }


def _commit(name: str, entries: Mapping[str, FileEntry | None], store: Store) -> bytes:
    """In the language of `git fast-import`."""
    parts = [f"commit refs/heads/{name}\ncommitter guard <> 0 +0000\ndata 0\n".encode()]
    for path, entry in entries.items():
        if entry and not entry.is_folder:
            quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
            data = store.get(entry.content)
            parts += [f'M {entry.git_mode} inline "{quoted}"\ndata {len(data)}\n'.encode(), data, b"\n"]
    return b"".join([*parts, b"\n"])
