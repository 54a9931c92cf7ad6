"""What the user's repository says. It is only ever read."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from guardrun.reports.report import GitState
from guardrun.supervisor.config.paths import repository_of
from guardrun.supervisor.journal.git import GITLINK, HEADS, Git, GitFailed, make_git_folder
from guardrun.supervisor.journal.ignoring import IgnoreRules

_STASH = "refs/stash"
_MAX_BRANCHES = 50
_ABOUT_RULES = ("core.excludesfile", "core.attributesfile", "core.ignorecase")


class UsersRepository:
    def __init__(self, root: Path, own_folder: Path) -> None:
        """`own_folder` becomes a git folder of guard's, which outlasts the user's. Raises GitFailed."""
        self.root, self.own_folder = root, own_folder
        self._git = Git(root / ".git", root)
        places = (word for name in ("index", "objects", "info") for word in ("--git-path", name))
        object_format, *paths = self._git.lines("rev-parse", "--show-object-format", *places)
        self.index, self.objects, self._info = (root / path for path in paths)
        make_git_folder(own_folder, object_format)
        self._refs_at_start = self._refs()
        self._base = self._refs_at_start.get("HEAD")
        self._branch_at_start = self._checked_out()
        self._stashes_at_start = (
            self._git.lines("rev-list", "-g", _STASH, "--") if _STASH in self._refs_at_start else []
        )
        self.rules = IgnoreRules(own_folder, root)
        self._copy_rules()

    @classmethod
    def around(cls, workspace: Path, own_folder: Path) -> UsersRepository | None:
        """The repository that looks after this workspace, if one does."""
        if (root := repository_of(workspace)) is None:
            return None
        with contextlib.suppress(GitFailed, ValueError):
            repository = cls(root, own_folder)
            inside = str(workspace.relative_to(root))
            if root == workspace or not repository.rules.match(inside) or repository.tracks_anything_in(inside):
                return repository
            repository.close()
        return None

    def tracked(self) -> set[str]:
        return set(self._git.paths("ls-files", "-z"))

    def tracks_anything_in(self, folder: str) -> bool:
        return bool(self._git.paths("ls-files", "-z", "--", f":(literal){folder}"))

    def reread_rules(self) -> None:
        self.rules.close()
        self._copy_rules()

    def committed_ids(self, paths: Iterable[str]) -> dict[str, str | None] | None:
        """The id of each path's content in the commit that the run began on. None if git no longer knows."""
        asked = [path for path in paths if "\n" not in path]
        if self._base is None or not asked:
            return dict.fromkeys(asked)
        questions = "".join(f"{name}\n" for name in (self._base, *(f"{self._base}:{path}" for path in asked)))
        try:
            base, *answers = self._git.lines("cat-file", "--batch-check=%(objectname)", given=os.fsencode(questions))
        except GitFailed:
            return None
        if base != self._base or len(base) != 40:  # The journal's own ids are SHA-1.
            return None
        return {path: None if id_.endswith(" missing") else id_ for path, id_ in zip(asked, answers, strict=True)}

    def stored_as_is(self, paths: Sequence[str]) -> list[str]:
        """Less those whose content no commit's id can vouch for: in a submodule, or filtered as by LFS."""
        if self._base is None or not paths:
            return list(paths)
        try:
            folders = self._git.paths("ls-tree", "-r", "-d", "-z", self._base)
            answers = self._git.paths("check-attr", "-z", "--stdin", "filter", given=os.fsencode("\0".join(paths)))
        except GitFailed:
            return list(paths)
        submodules = tuple(line.partition("\t")[2] + "/" for line in folders if line.startswith(GITLINK))
        filters = zip(paths, answers[2::3], strict=True)
        return [path for path, name in filters if name in ("unspecified", "unset") and not path.startswith(submodules)]

    def state(self) -> GitState:
        try:
            refs = self._refs()
            current = self._checked_out()
            commits = self._new_commits(refs, current)
        except GitFailed:
            return GitState(self._base)
        branch = current.removeprefix(HEADS) or None
        if commits and branch not in commits:
            branch = max(commits, key=commits.__getitem__)
        left_stash = refs.get(_STASH) not in (None, self._refs_at_start.get(_STASH), *self._stashes_at_start)
        detached_from = "" if current else self._branch_at_start.removeprefix(HEADS)
        return GitState(self._base, refs.get("HEAD"), branch, commits, left_stash, detached_from or None)

    def close(self) -> None:
        self.rules.close()

    def _checked_out(self) -> str:
        """The branch's full name, or "" if HEAD is detached."""
        return "".join(self._git.lines("symbolic-ref", "--quiet", "HEAD", allowed=(0, 1)))

    def _refs(self) -> dict[str, str]:
        listed = self._git.lines("show-ref", "--head", allowed=(0, 1))
        return {name: commit for commit, _, name in (line.partition(" ") for line in listed)}

    def _new_commits(self, refs: Mapping[str, str], current: str) -> dict[str, int]:
        """By branch: the commits that change files, and that were neither here at the start nor fetched since."""
        moved = [name for name in refs if refs[name] != self._refs_at_start.get(name)]
        own = [name for name in moved if name.startswith(HEADS) or (name == "HEAD" and not current)]
        if not own:
            return {}
        fetched = [refs[name] for name in moved if name.startswith("refs/remotes/") and not self._was_pushed(name)]
        known = "".join(f"^{commit}\n" for commit in {*self._refs_at_start.values(), *fetched})
        counts = {}
        for name in self._not_in_other_worktrees(own)[:_MAX_BRANCHES]:
            asked = f"{refs[name]}\n{known}--\n.\n".encode()
            if count := int(self._git.run("rev-list", "--count", "--ignore-missing", "--stdin", given=asked)):
                counts[name.removeprefix(HEADS)] = count
        return counts

    def _was_pushed(self, remote_ref: str) -> bool:
        return self._git.lines("rev-list", "-g", "-1", "--grep-reflog=update by push", remote_ref, "--") != []

    def _not_in_other_worktrees(self, names: list[str]) -> list[str]:
        """Branches are shared between worktrees, and whoever works in another one is not this run."""
        listed = self._git.lines("for-each-ref", "--format=%(refname) %(HEAD) %(worktreepath)", HEADS)
        elsewhere = {name for name, _, rest in (line.partition(" ") for line in listed) if rest[0] != "*" and rest[2:]}
        return [name for name in names if name not in elsewhere]

    def _copy_rules(self) -> None:
        for name in ("exclude", "attributes"):
            with contextlib.suppress(OSError):
                shutil.copyfile(self._info / name, self.own_folder / "info" / name)
        with contextlib.suppress(GitFailed):
            for _, key, value in self._git.config():
                if key in _ABOUT_RULES:
                    Git(self.own_folder, self.root).run("config", key, value)
