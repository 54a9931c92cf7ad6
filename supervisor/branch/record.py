"""What is stored beside a checkout: all that any process needs in order to save its work and remove it."""

from __future__ import annotations

import json
import os
import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path

from guardrun.reports.folders import make_private_folder, write_atomically
from guardrun.supervisor.journal.git import Git

VERSION = 1
_FILE = "record.json"
_WHOLE_TREE = {"core.sparseCheckout": "false", "index.sparse": "false", "core.untrackedCache": "false"}
# As in the user's own tree, a file stays a pointer if LFS cannot fetch it. Line endings are no reason to lose work.
_LENIENT = {"lfs.skipDownloadErrors": "true", "core.safecrlf": "false", "core.ignoreStat": "false"}


class SlowGit(Git):
    patience = 1800  # It writes or reads a whole tree.


@dataclass
class Part:
    """The repository, or one of its submodules."""

    path: str  # From the root.
    start: str  # The commit that was checked out.
    heads: list[str]  # The commits that its branches were on.
    prepared: dict[str, list[int]] = field(default_factory=dict)  # What differed before the agent, with its stamp.
    result: str = ""  # Noted before a branch is moved there, so that a second try knows that branch for its own.


@dataclass
class Saved:
    branch: str | None = None
    head: str | None = None
    commits: int = 0
    paths: list[str] = field(default_factory=list)  # That the branch changes.
    notes: list[str] = field(default_factory=list)
    failure: str = ""  # Why the branch is not the work that was checked.
    must_keep_files: bool = False  # Some of the work is nowhere else.


@dataclass
class Record:
    folder: str
    origin: str  # The root of the user's repository.
    branch: str
    base: str  # The commit that the first run began on.
    start: str  # The same for this run.
    continues: bool = False  # The branch exists, as an earlier run left it.
    run_id: str = ""
    run_folder: str = ""
    journal: str = ""
    title: str = ""
    workspace: str = ""  # The user's, which may be a folder in the repository.
    parts: list[Part] = field(default_factory=list)  # Each comes before its submodules.
    included: list[str] = field(default_factory=list)
    made_by_the_check: list[str] = field(default_factory=list)  # New files that only --verify wrote.
    is_ready: bool = False  # The agent may have worked.
    saved: Saved | None = None

    @property
    def tree(self) -> Path:
        """Named like the original, since tools take a project's name from its folder."""
        return Path(self.folder, "tree", Path(self.origin).name or "root")

    def users_git(self, part: Part, env: dict[str, str] | None = None) -> Git:
        """The user's repository, with their filters and objects, on the checkout's files and an index of guard's.

        The checkout's own `.git` is the agent's to change or delete, so saving the files does not depend on it.
        """
        settings = "".join(f"'{key}={value}' " for key, value in (_WHOLE_TREE | _LENIENT).items())
        own = {"GIT_INDEX_FILE": str(self.index_of(part)), "GIT_CONFIG_PARAMETERS": settings.strip()}
        return SlowGit(Path(self.origin, part.path, ".git"), self.tree / part.path, own | (env or {}))

    @property
    def aside(self) -> Path:
        """For files that do not belong on the branch, and must outlast the checkout."""
        return unsaved_in(Path(self.folder).parents[1], f"{self.run_id}-ignored")

    def set_aside(self, path: Path) -> None:
        if os.path.lexists(self.tree / path):  # Git names an ignored file as well as a folder of nothing else.
            make_private_folder((self.aside / path).parent)
            shutil.move(self.tree / path, self.aside / path)

    def index_of(self, part: Part) -> Path:
        return Path(self.folder, f"index-{self.parts.index(part)}")

    def store(self) -> None:
        write_atomically(Path(self.folder, _FILE), json.dumps({"version": VERSION, **asdict(self)}).encode())


def unsaved_in(state: Path, name: str) -> Path:
    """Nothing of guard's ever removes what is there."""
    return state / "unsaved" / name


def read_record(folder: Path) -> Record | None:
    """None if there is none. Raises ValueError for one that is damaged or of a later version."""
    try:
        stored = json.loads((folder / _FILE).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    try:
        if stored.pop("version") != VERSION:
            raise ValueError(f"{folder} was made by a later guard")
        parts, saved = [Part(**part) for part in stored["parts"]], stored["saved"] and Saved(**stored["saved"])
        return Record(**stored | {"parts": parts, "saved": saved})
    except (LookupError, TypeError, AttributeError):
        raise ValueError(f"{folder / _FILE} is damaged") from None


def forget(folder: Path) -> None:
    (folder / _FILE).unlink(missing_ok=True)
