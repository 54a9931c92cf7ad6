"""What a confined process may do with each path. The rule on the nearest folder above a path decides."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum, IntEnum, auto
from typing import NamedTuple


class Access(IntEnum):
    NONE = auto()
    READ = auto()
    WRITE = auto()


class Ground(Enum):
    """Why a path has its rule."""

    GRANTED = auto()
    OUTSIDE = auto()
    READ_ONLY_RUN = auto()
    ORIGINAL = auto()  # The user's tree, of which the workspace is a checkout.
    ORIGINAL_CODE = auto()  # Its tracked files: a check that reached them would pass on the wrong code.
    ORIGINAL_IMPORTS = auto()  # The same, for a folder on Python's path, which pip must be able to list.
    SPLIT = auto()  # A writable folder that Landlock could grant only entry by entry.
    GUARDS_OWN = auto()
    GUARDS_PRIVATE = auto()  # Its journals hold copies of hidden files, and other runs hold other agents' logins.
    CREDENTIALS = auto()
    HIDDEN = auto()  # By --hide.
    BLANKED = auto()  # The same, for a file that the agent must be able to open.
    SETTINGS = auto()  # Of git or the agent. What is put there would run later, unconfined.
    PROTECTED = auto()  # By --protect.

    @property
    def access(self) -> Access:
        if self is Ground.GRANTED:
            return Access.WRITE
        return Access.NONE if self in _UNREADABLE else Access.READ


SEEMING_EMPTY = (Ground.BLANKED, Ground.ORIGINAL_IMPORTS)
_UNREADABLE = (Ground.CREDENTIALS, Ground.HIDDEN, Ground.GUARDS_PRIVATE, Ground.ORIGINAL_CODE, *SEEMING_EMPTY)


class PathRule(NamedTuple):
    path: str
    ground: Ground


class Policy:
    """Paths are absolute, with links followed."""

    def __init__(self, rules: Mapping[str, Ground]) -> None:
        self._rules = {"/": Ground.OUTSIDE, **rules}

    def rule_for(self, path: str) -> PathRule:
        while path not in self._rules:
            path = os.path.dirname(path)
        return PathRule(path, self._rules[path])

    def access_to(self, path: str) -> Access:
        return self.rule_for(path).ground.access

    def access_around(self, path: str) -> Access:
        """What the path would have without a rule of its own."""
        return Access.READ if path == "/" else self.access_to(os.path.dirname(path))

    def with_rules(self, rules: Mapping[str, Ground]) -> Policy:
        return Policy({**self._rules, **rules})

    def with_pins(self, pins: Mapping[str, Ground]) -> Policy:
        """Make these read-only where they are writable only for lying in a writable folder."""
        rules = self._rules
        return self.with_rules(
            {path: why for path, why in pins.items() if path not in rules and self.access_to(path) is Access.WRITE}
        )

    def as_it_stands(self) -> Policy:
        """Without the rules on paths that are missing, or that have come to lead elsewhere."""
        return Policy(
            {path: why for path, why in self._rules.items() if os.path.exists(path) and os.path.realpath(path) == path}
        )

    def changes(self) -> list[PathRule]:
        """The rules that differ from what is around them, each after those above it."""
        rules = (PathRule(path, self._rules[path]) for path in sorted(self._rules, key=len))
        return [rule for rule in rules if rule.ground.access is not self.access_around(rule.path)]

    def exceptions(self, access: Access) -> list[PathRule]:
        """The rules that take this access away inside a folder that has it."""
        return [rule for rule in self.changes() if rule.ground.access < access <= self.access_around(rule.path)]

    def whole_trees(self, access: Access) -> Iterator[str]:
        """Paths that have this access throughout, and together are all that has it.

        That is for Landlock, which can only allow: it gets each sibling on the way down to an exception. So a folder
        on that way is left out itself, with whatever is put in it later.
        """
        excepted = {rule.path for rule in self.exceptions(access)}
        split = {folder for path in excepted for folder in folders_above(path)}
        known = {place for path in self._rules for place in (path, *folders_above(path))} - {"/"}
        granting = [path for path, why in self._rules.items() if why.access >= access]
        pending = [path for path in granting if path == "/" or self.access_around(path) < access]
        while pending:
            if (path := pending.pop()) not in split:
                yield path
                continue
            on_the_way = {place for place in known if os.path.dirname(place) == path}  # A folder may not list.
            pending += (on_the_way | set(_entries(path))) - excepted


def folders_above(path: str) -> Iterator[str]:
    while path != "/":
        yield (path := os.path.dirname(path))


def nearest_existing(path: str) -> str:
    """The path itself, or else the deepest folder above it that exists."""
    return next(filter(os.path.exists, [path, *folders_above(path)]))


def rules_on(paths: Iterable[str | os.PathLike[str]], ground: Ground) -> dict[str, Ground]:
    return {os.path.realpath(path): ground for path in paths}


def _entries(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return [entry.path for entry in entries if not entry.is_symlink()]
    except OSError:
        return []
