"""Paths that a run must not change, by whatever route."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

from guardrun.reports.endings import UsageError
from guardrun.supervisor.journal.entries import Change, id_of_file, inside
from guardrun.supervisor.journal.ignoring import IgnoreRules, is_rule_file
from guardrun.supervisor.journal.journal import Journal
from guardrun.supervisor.journal.scope import CACHES
from guardrun.supervisor.journal.tree import NEVER_SCANNED

_UNSCANNED = CACHES | NEVER_SCANNED


class Protection:
    """Globs read as in `.gitignore`. An ignored file counts only if a glob names it, not just a folder above it."""

    def __init__(self, workspace: str, globs: Sequence[str]) -> None:
        from pathspec import GitIgnoreSpec  # Only runs that protect something pay for it.

        self._workspace = workspace
        self._globs = [glob.replace(f"{workspace}/", "/", 1).removeprefix("./") for glob in globs]
        try:
            self._spec = GitIgnoreSpec.from_lines(self._globs)
        except ValueError as error:
            raise UsageError(f"--protect: {error}. Write globs as in .gitignore.") from None
        self._names = [name for glob in self._globs if (name := glob.rpartition("/")[2]).strip("*")]
        self._prefix = ""  # Of the workspace, from the journal's root.
        self._rules_at_start: IgnoreRules | None = None
        self._links: list[str] = []
        self._linked: dict[str, str | None] = {}  # The content of the files that protected links lead to.

    @property
    def may_name_ignored_files(self) -> bool:
        return bool(self._names)

    def literal_files(self) -> list[str]:
        """Absolute. Such a path counts wherever it is, even in a folder that is never scanned, such as `.git`."""
        paths = (os.path.normpath(os.path.join(self._workspace, glob.lstrip("/"))) for glob in self._globs)
        return list(filter(os.path.isfile, paths))

    def matching(self, paths: Iterable[str]) -> list[str]:
        """Those of these paths, from the workspace, that a glob names. It needs no journal."""
        return list(filter(self._spec.match_file, paths))

    def begin(self, journal: Journal) -> list[str]:
        """Returns the globs that no file matches yet, as with a typo or a path outside the workspace."""
        self._prefix = os.path.join(self._workspace, "").removeprefix(os.path.join(journal.root, ""))
        stamps = journal.stamps_at_start
        journal.compare_exactly(self._matches)
        if journal.repository:
            self._rules_at_start = journal.repository.rules.frozen(_rule_files_at_start(journal))
        links = [path for path, stamp in stamps.items() if stat.S_ISLNK(stamp[0]) and self._matches(f"{path}/")]
        self._links = [path.removeprefix(self._prefix) for path in links]
        self._linked = self._through_links()
        here = [path.removeprefix(self._prefix) for path in stamps if path.startswith(self._prefix)]
        here += self._linked
        specs = {glob: self._spec.from_lines([glob]) for glob in self._globs if not glob.startswith("!")}
        return [glob for glob, spec in specs.items() if not any(map(spec.match_file, here))]

    def broken_by(self, changes: Mapping[str, Change]) -> list[str]:
        """The protected paths that have changed, from the workspace."""
        found = {
            path.removeprefix(self._prefix)
            for path, change in changes.items()
            if change.alters_a_file and self._matches(path) and self._counts(path, change)
        }
        linked = self._through_links()
        found.update(path for path, content in self._linked.items() if linked.get(path) != content)
        found.update(filter(self._counts_as_new, linked.keys() - self._linked.keys()))
        if self._rules_at_start:
            self._rules_at_start.close()
        return sorted(found)

    def intact_among(self, files: Iterable[str], journal: Journal, *, by_edit_tool: bool) -> list[str]:
        """Those of these absolute paths whose change would break the protection, from the workspace.

        One that has changed already is not among them, so that it can be restored.
        """
        changes, wanted = journal.everyones_changes(), set(files)
        found = {
            path.removeprefix(self._prefix)
            for path in inside(journal.root, wanted)
            if self._matches(path)
            and not (path in changes and changes[path].alters_a_file)
            and (by_edit_tool or self._would_count(path, journal))
        }
        found.update(
            path
            for path, content in self._linked.items()
            if os.path.realpath(os.path.join(self._workspace, path)) in wanted and self._content(path) == content
        )
        return sorted(found)

    def intact_paths(self, journal: Journal) -> list[str]:
        """What can be made read-only, absolute: a wholly protected folder, or else each file that is as it was."""
        changed = [path for path, change in journal.everyones_changes().items() if change.alters_a_file]
        unsettled = {str(place) for path in changed for place in (path, *PurePath(path).parents)}
        has_exceptions = any(glob.startswith("!") for glob in self._globs)

        def is_whole(folder: str) -> bool:
            return not has_exceptions and folder not in (".", *unsettled) and self._matches(f"{folder}/")

        found = set()
        for path, stamp in journal.stamps_at_start.items():
            if not stat.S_ISDIR(stamp[0]) and self._matches(path) and path not in unsettled:
                found.add(next(filter(is_whole, map(str, reversed(PurePath(path).parents))), path))
        return sorted(str(journal.root / path) for path in found if self._would_count(path, journal))

    def _would_count(self, path: str, journal: Journal) -> bool:
        if path not in journal.stamps_at_start and not _UNSCANNED.isdisjoint(path.split("/")):
            return False
        return not journal.is_ignored(path) or self._is_named(path)

    def _matches(self, path: str) -> bool:
        return path.startswith(self._prefix) and self._spec.match_file(path.removeprefix(self._prefix))

    def _counts(self, path: str, change: Change) -> bool:
        if change.is_work or self._is_named(path):
            return True
        # A rule that the agent has added lifts no protection.
        return change.before is None and self._rules_at_start is not None and not self._rules_at_start.match(path)

    def _through_links(self) -> dict[str, str | None]:
        paths = [link for link in self._links if not os.path.isdir(os.path.join(self._workspace, link))]
        for link in self._links:
            for folder, folders, files in os.walk(os.path.join(self._workspace, link)):
                folders[:] = [name for name in folders if name not in NEVER_SCANNED]
                paths += [os.path.relpath(os.path.join(folder, name), self._workspace) for name in files]
        return {path: self._content(path) for path in paths if self._spec.match_file(path)}

    def _counts_as_new(self, path: str) -> bool:
        """Not what git would ignore here, such as a log, unless a glob names it."""
        rules = self._rules_at_start
        return rules is None or self._is_named(path) or not rules.match(self._prefix + path)

    def _is_named(self, path: str) -> bool:
        return any(fnmatchcase(os.path.basename(path), name) for name in self._names)

    def _content(self, path: str) -> str | None:
        real = os.path.realpath(os.path.join(self._workspace, path))
        with contextlib.suppress(OSError):
            return id_of_file(real) if os.path.isfile(real) else None
        return None


def _rule_files_at_start(journal: Journal) -> dict[str, Path]:
    """Where each `.gitignore` is to be read. For a resumed run, the start is that of the first run."""
    changes = {path: change for path, change in journal.everyones_changes().items() if is_rule_file(path)}
    found = {
        path: journal.root / path for path in journal.stamps_at_start if is_rule_file(path) and path not in changes
    }
    return found | {path: journal.store.path(each.before.content) for path, each in changes.items() if each.before}
