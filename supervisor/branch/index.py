"""What a repository's index holds."""

from __future__ import annotations

from typing import NamedTuple

from guardrun.supervisor.journal.git import GITLINK, Git


class IndexEntry(NamedTuple):
    mode: str
    id: str


def index_entries(git: Git) -> dict[str, IndexEntry]:
    entries = (entry.partition("\t") for entry in git.paths("ls-files", "-z", "--stage"))
    return {path: IndexEntry(*about.split()[:2]) for about, _, path in entries}


def gitlinks(git: Git) -> dict[str, str]:
    """The commit of each submodule in the index, by its path."""
    return {path: entry.id for path, entry in index_entries(git).items() if entry.mode == GITLINK}
