"""What a user would have to add to a run for a refused call to go through."""

from collections.abc import Iterable, Sequence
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


def combined(grants: Iterable[Grant]) -> Grant:
    """The least that gives each of them."""
    levels, allow, writable = zip(Grant(), *grants, strict=True)
    approve = max(levels, key=_LEVELS.index)
    return Grant(
        approve,
        () if approve in ("workspace", "all") else tuple(dict.fromkeys(glob for each in allow for glob in each)),
        () if approve == "all" else tuple(dict.fromkeys(path for each in writable for path in each)),
    )


def keeping(configured: Sequence[str], flag: str) -> str:
    """An `--allow` replaces the globs that the settings have, so a flag that has one must repeat those."""
    import shlex

    return f"{Grant(allow=tuple(configured)).flag} {flag}" if configured and "--allow" in shlex.split(flag) else flag
