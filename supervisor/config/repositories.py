"""Finding the git repository that a folder lies in. On plain strings, because every hook imports it."""

import os


def repository_root(folder: str) -> str | None:
    """The folder itself, or the nearest one above it, that is a repository."""
    while not is_repository(folder):
        folder, below = os.path.dirname(folder), folder
        if folder == below:
            return None
    return folder


def is_repository(folder: str) -> bool:
    """An empty `.git` makes none: a sandbox can leave those behind, even in /tmp."""
    git = os.path.join(folder, ".git")
    return os.path.isfile(git) or os.path.exists(os.path.join(git, "HEAD"))
