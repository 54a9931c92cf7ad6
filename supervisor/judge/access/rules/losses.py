"""What a call may destroy, as far as its words say. Whether anything is there is for the supervisor to find out."""

from typing import NamedTuple

# What must exist for something to be lost.
PATH = "path"  # The path itself.
TARGET = "target"  # A file at the path, or in that folder under one of the `names`.
CHANGES = "changes"  # Uncommitted changes to tracked files, in the repository at the path.
UNTRACKED, UNIGNORED, STASH, WORKTREE = "untracked", "unignored", "stash", "worktree"

SOME_NAME = "<unknown>"  # Stands for the end of a path that only the running shell knows.


class PossibleLoss(NamedTuple):
    rule: str  # The one that speaks of it.
    of: str
    path: str  # Absolute or from the workspace, or `UNKNOWN_PATH`.
    names: tuple[str, ...] = ()  # For git, the paths that it is limited to.
    revision: str = ""  # What git puts in place, over any untracked file that is in its way.
    likely: bool = True  # It counts unless the supervisor knows better. Otherwise it counts only if known.

    @property
    def key(self) -> str:
        """How a fact names it. Logs store this."""
        return " ".join((self.of, self.path, self.revision, *self.names))
