"""Context health, as it shows in files: those that were not to change, and those that were."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from guardrun.supervisor.health.score import Loss
from guardrun.supervisor.health.weights import CONTEXT_HEALTH
from guardrun.supervisor.judge.analysis.paths import within_workspace


class Constraints:
    def __init__(self, forbidden: Sequence[str], required: Sequence[str], workspace: str) -> None:
        self._workspace = workspace
        self._is_forbidden = self._matcher(forbidden) if forbidden else None
        self._missing = {glob: self._matcher([glob]) for glob in required}
        self._trespass = ""
        self._edited = False
        self.turn_is_over = False

    @property
    def exist(self) -> bool:
        return bool(self._is_forbidden or self._missing)

    def note_changes(self, paths: Iterable[str]) -> None:
        for path in paths if self.exist else ():
            self._edited = True
            if not (inside := within_workspace(path[:1000], self._workspace)):
                continue
            if self._is_forbidden and self._is_forbidden(inside):
                self._trespass = inside
            self._missing = {glob: matches for glob, matches in self._missing.items() if not matches(inside)}

    def losses(self) -> Iterator[Loss]:
        if self._trespass:
            yield Loss("forbidden_path", CONTEXT_HEALTH, 70, f"{self._trespass} is protected, and was changed.")
        if self._missing and self._edited and self.turn_is_over:
            evidence = f"The agent changed files, but not {', '.join(self._missing)[:300]}."
            yield Loss("required_file", CONTEXT_HEALTH, 40, evidence)

    def _matcher(self, globs: Sequence[str]) -> Callable[[str], bool]:
        from pathspec import GitIgnoreSpec  # Only sessions with constraints pay for it.

        root = f"{self._workspace}/"
        relative = (glob.replace(root, "/", 1) if glob.startswith(root) else glob.removeprefix("./") for glob in globs)
        return GitIgnoreSpec.from_lines(relative).match_file
