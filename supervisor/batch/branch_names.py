"""Many branches' names, for asking which further ones have room beside them."""

from __future__ import annotations

from collections.abc import Sequence

from guardrun.supervisor.batch import taskfile


class BranchNames:
    """Branches are files, so `guard` and `guard/x` rule each other out."""

    def __init__(self, branches: Sequence[str] = ()) -> None:
        self._files: dict[str, str] = {}
        self._folders: dict[str, str] = {}
        for branch in branches:
            self.add(branch)

    def add(self, branch: str) -> None:
        *folders, file = _prefixes(branch)
        self._files[file] = branch
        self._folders |= dict.fromkeys(folders, branch)

    def has(self, branch: str) -> bool:
        return self._files.get(taskfile.folded(branch)) == branch

    def clashing(self, branch: str) -> str | None:
        prefixes = _prefixes(branch)
        return next(filter(None, map(self._files.get, prefixes)), self._folders.get(prefixes[-1]))


def _prefixes(branch: str) -> list[str]:
    parts = taskfile.folded(branch).split("/")
    return ["/".join(parts[: end + 1]) for end in range(len(parts))]
