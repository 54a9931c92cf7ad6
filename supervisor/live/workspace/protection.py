"""Paths that a run must not change, by whatever route."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence
from fnmatch import fnmatchcase

from guardrun.reports.endings import UsageError
from guardrun.supervisor.live.workspace.listing import TooLarge, walk
from guardrun.supervisor.live.workspace.tracker import Workspace, content


class Protection:
    """Globs read as in `.gitignore`. An ignored file counts only if a glob names it, not just a folder above it."""

    def __init__(self, workspace: Workspace, globs: Sequence[str]) -> None:
        from pathspec import GitIgnoreSpec  # Only runs that protect something pay for it.

        self._workspace = workspace
        self._globs = [glob.replace(f"{workspace.root}/", "/", 1).removeprefix("./") for glob in globs]
        try:
            self._spec = GitIgnoreSpec.from_lines(self._globs)
        except ValueError as error:
            raise UsageError(f"--protect: {error}. Write globs as in .gitignore.") from None
        if (files := self._files()) is None:
            raise UsageError(f"--protect cannot be enforced: {workspace.root} has too many files. Use a smaller --cwd.")
        self._original = {path: self._content(path) for path in files}

    def unmatched(self) -> list[str]:
        """The globs that no file matches yet, as with a typo or a path outside the workspace."""
        patterns = zip(self._globs, (self._spec.from_lines([glob]) for glob in self._globs), strict=True)
        return [glob for glob, spec in patterns if glob[:1] != "!" and not any(map(spec.match_file, self._original))]

    def changes(self) -> list[str]:
        paths = self._original.keys() | (self._files() or set())
        return sorted(path for path in paths if self._content(path) != self._original.get(path))

    def _files(self) -> set[str] | None:
        if (counted := self._workspace.files) is None:
            return None
        names = [name for glob in self._globs if (name := glob.rpartition("/")[2]).strip("*")]
        named: set[str] = set()
        with contextlib.suppress(TooLarge):
            for _, files in walk(self._workspace.root, "") if names else ():
                named.update(path for path in files if any(fnmatchcase(os.path.basename(path), name) for name in names))
        # A literal path counts wherever it is, even in a folder that is never walked, such as `.git`.
        named.update(path for glob in self._globs if (self._workspace.root / (path := glob.lstrip("/"))).is_file())
        return set(filter(self._spec.match_file, counted | named))

    def _content(self, path: str) -> str | None:
        return content(f"{self._workspace.root}/{path}", largest=2**30)
