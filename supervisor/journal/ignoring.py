"""Asking git whether its rules ignore a path, tracked or not."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from guardrun.supervisor.journal.git import Git, GitDialogue, make_git_folder


class IgnoreRules:
    def __init__(self, git_folder: Path, work_tree: Path) -> None:
        self._git_folder = git_folder
        self._git = GitDialogue(Git(git_folder, work_tree), "check-ignore", "--no-index", "--stdin", "-z", "-v", "-n")

    def match(self, path: str) -> bool:
        try:
            self._git.ask(os.fsencode(f"./{path}\0"))  # A leading colon would be read as magic.
            _, _, pattern, _ = (self._git.read_until(b"\0") for _ in range(4))
        except OSError:  # It gives up on a path beyond a link.
            self.close()
            return False
        return bool(pattern) and not pattern.startswith(b"!")

    def frozen(self, rule_files: Mapping[str, Path]) -> IgnoreRules:
        """Rules that no longer change. Each `.gitignore` is copied from the file that is given for it."""
        git_folder, work_tree = (self._git_folder.with_name(name) for name in ("frozen-git", "frozen-rules"))
        make_git_folder(git_folder)
        work_tree.mkdir(0o700)
        copies = [(self._git_folder / name, git_folder / name) for name in ("config", "info/exclude")]
        copies += [(source, work_tree / path) for path, source in rule_files.items()]
        for source, copy in copies:
            with contextlib.suppress(OSError):
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, copy)
        return IgnoreRules(git_folder, work_tree)

    def close(self) -> None:
        """The next question reads the rules afresh."""
        self._git.close()


def is_rule_file(path: str) -> bool:
    return f"/{path}".endswith("/.gitignore")
