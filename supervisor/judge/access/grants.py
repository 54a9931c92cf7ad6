"""What a user would have to add to a run for a refused call to go through."""

import posixpath
from collections.abc import Iterable
from typing import NamedTuple

_LEVELS = ("", "edits", "workspace", "all")


class Grant(NamedTuple):
    approve: str = ""
    allow: tuple[str, ...] = ()
    writable: tuple[str, ...] = ()

    @property
    def flag(self) -> str:
        """As it can be pasted into a shell."""
        import shlex  # Only a refusal needs it, and every hook imports this module.

        words = ["--approve", self.approve] if self.approve else []
        for option, values in (("--allow", self.allow), ("--writable", self.writable)):
            words += [word for value in values for word in (option, value)]
        return shlex.join(words)


EDITS, WORKSPACE, EVERYTHING = Grant("edits"), Grant("workspace"), Grant("all")


def to_write(full: str) -> Grant:
    """For a real path outside the workspace. Its folder is named, as programs replace a file by renaming another."""
    folder = posixpath.dirname(full)
    return Grant("workspace", writable=(folder,)) if folder.startswith("/") and folder != "/" else EVERYTHING


def combined(grants: Iterable[Grant]) -> Grant:
    """The least that gives each of them."""
    levels, allow, writable = zip(Grant(), *grants, strict=True)
    approve = max(levels, key=_LEVELS.index)
    return Grant(
        approve,
        () if approve in ("workspace", "all") else tuple(dict.fromkeys(glob for each in allow for glob in each)),
        () if approve == "all" else tuple(dict.fromkeys(path for each in writable for path in each)),
    )
