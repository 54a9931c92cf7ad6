"""Reading the original of a file from the user's git objects, so that a large repository need not be copied."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from guardrun.supervisor.journal.git import WITHOUT_CONFIG, Git, GitDialogue, GitFailed
from guardrun.supervisor.journal.repository import UsersRepository
from guardrun.supervisor.journal.store import MAX_FILE

_MAX_SECURED = 10_000  # Files of the object store. git packs its loose objects well before there are so many.
# With one of these attributes, what is on the disk is not what git stores, and only the user's filters could say how.
_NOT_STORED_AS_IS = ":(exclude,attr:!filter !ident !working-tree-encoding)"
_INDEX = "index"


def unlendable(repository: UsersRepository) -> set[str] | None:
    """The tracked files that may differ from what git has, by a copy of its index. None if git cannot say."""
    git = Git(repository.own_folder, repository.root, WITHOUT_CONFIG)
    try:
        (repository.own_folder / "objects/info/alternates").write_bytes(os.fsencode(repository.objects) + b"\n")
        for index in (repository.index, *repository.index.parent.glob("sharedindex.*")):
            shutil.copy2(index, repository.own_folder / (_INDEX if index == repository.index else index.name))
        differing = git.paths("diff-files", "--name-only", "--ignore-submodules", "-z")
        if len(differing) > _MAX_SECURED // 10:  # A copied repository: only its stamps may differ.
            git.run("update-index", "-q", "--ignore-submodules", "--refresh", allowed=(0, 1))
            differing = git.paths("diff-files", "--name-only", "--ignore-submodules", "-z")
        converted = git.paths("ls-files", "-z", "--", ".", _NOT_STORED_AS_IS)
        # Any letter but H means that git was told not to look at the file, or has a conflict in it.
        unwatched = re.findall(rb"\0[^H] ([^\0]*)", b"\0" + git.run("ls-files", "-v", "-z"))
    except (GitFailed, OSError):
        return None
    return {*differing, *converted, *map(os.fsdecode, unwatched)}


def secure_objects(repository: UsersRepository, room: int) -> None:
    """Hold on to the objects, in case `.git` is deleted or pruned: by hard links, or else by copies while they fit."""
    for source in islice(_object_files(repository.objects), _MAX_SECURED):
        target = repository.own_folder / "objects" / source.relative_to(repository.objects)
        with contextlib.suppress(OSError):
            target.parent.mkdir(0o700, exist_ok=True)
            try:
                os.link(source, target)
            except OSError:
                if (size := source.stat().st_size) <= room:
                    room -= size
                    shutil.copyfile(source, target)


class Lender:
    def __init__(self, git_folder: Path) -> None:
        self._objects = GitDialogue(Git(git_folder, git_folder, WITHOUT_CONFIG), "cat-file", "--batch")

    def content(self, path: str, size: int) -> bytes | None:
        """The bytes of a tracked file that had this size, or None if they cannot be had for certain."""
        try:
            self._objects.ask(os.fsencode(f":0:{path}\n"))
            header = self._objects.read_until(b"\n").split()
            if header[-1] == b"missing":
                return None
            if int(header[2]) > MAX_FILE:
                raise OSError("it is too large to read")
            data = self._objects.read(int(header[2]) + 1)[:-1]
        except OSError:
            self._objects.close()
            return None
        # git may have given it CRLF endings. If that accounts for the size, every line has one.
        return next((form for form in (data, data.replace(b"\n", b"\r\n")) if len(form) == size), None)

    def close(self) -> None:
        self._objects.close()


def _object_files(objects: Path) -> Iterator[Path]:
    for pack in objects.glob("pack/*.pack"):
        yield pack
        yield pack.with_suffix(".idx")
    yield from objects.glob("[0-9a-f][0-9a-f]/*")
