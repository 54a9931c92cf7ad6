"""Bringing a checkout's work home: the agent's commits, one of guard's for the rest, and the branch.

Every step can be done again, since whoever does it may be killed.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import shutil
from pathlib import Path
from typing import NamedTuple

from guardrun.reports.plain import listed
from guardrun.supervisor.branch import changes, names
from guardrun.supervisor.branch.index import gitlinks
from guardrun.supervisor.branch.names import contains, tip_of
from guardrun.supervisor.branch.ownership import as_its_owner
from guardrun.supervisor.branch.record import Part, Record, Saved, SlowGit
from guardrun.supervisor.journal.git import GITLINK, HEADS, Git, GitFailed

_UNFINISHED = "Guard-Status: unfinished"
_NOBODY = {"NAME": "guard", "EMAIL": "guard@localhost"}
_MAX_PATHS = 10_000


class CommitVerdict(NamedTuple):
    end_reason: str
    detail: str  # Redacted.

    @property
    def is_finished(self) -> bool:
        return self.end_reason == "finished"


def save(record: Record, verdict: CommitVerdict) -> Saved:
    """Raises GitFailed or OSError. With a `failure`, the rest of the work is on the branch."""
    saver = _Saver(record, verdict)
    for part in reversed(record.parts):  # A submodule's commit is part of its parent's tree.
        if (record.tree / part.path).is_dir():
            with as_its_owner(record.users_git(part), record.tree):
                saver.save_part(part)
    return saver.saved


def as_it_was(record: Record) -> Saved:
    return Saved(record.branch, record.start) if record.continues else Saved()


class _Saver:
    def __init__(self, record: Record, verdict: CommitVerdict) -> None:
        self._record, self._verdict = record, verdict
        self.saved = as_it_was(record)

    def save_part(self, part: Part) -> None:
        record, git = self._record, self._record.users_git(part)
        tips = _bring_commits_home(git, record.tree / part.path, part, record.branch)
        head = tips.get("HEAD", part.start)
        is_related = head == part.start or bool(git.run("merge-base", head, part.start, allowed=(0, 1)))
        head = head if is_related else part.start
        staging = changes.Staging(record, part)
        staging.stage(head, trusts_agents_index="HEAD" in tips and is_related)
        self._see_to_nested(part, staging.clones)
        tree = git.lines("write-tree")[0]
        if not part.path and tree == _tree_of(git, head) and self._has_only_looked_elsewhere(part, head, tips):
            head = tips.get(HEADS + record.branch, part.start)
            tree = _tree_of(git, head)
            if tree != _tree_of(git, part.start):
                self._fail("The agent committed to the branch and then switched away, so that work was not checked.")
        if tree != _tree_of(git, part.start) or (not part.path and record.start != record.base):
            part.result = part.result or self._commit(part, head, tree)
            record.store()
            self._leave_branch(part)
        self._keep_the_rest(part, tips)
        if not self.saved.must_keep_files:
            staging.set_ignored_aside()

    def _has_only_looked_elsewhere(self, part: Part, head: str, tips: dict[str, str]) -> bool:
        """Whether the checkout was left on a commit of the user's, and not on the run's branch."""
        if head == tips.get(HEADS + self._record.branch, part.start):
            return False
        return head in part.heads or contains(self._record.users_git(part), part.start, head)

    def _see_to_nested(self, part: Part, clones: list[str]) -> None:
        git, folder = self._record.users_git(part), self._record.tree / part.path
        known, unknown = {each.path: each for each in self._record.parts}, list(clones)
        for name in gitlinks(git):
            if (inner := known.get(str(Path(part.path, name)))) is None:
                unknown.append(name)
            elif inner.result:
                git.run("update-index", "--cacheinfo", GITLINK, inner.result, name)
        if unsaved := [str(Path(part.path, name)) for name in unknown if changes.has_work_of_its_own(folder / name)]:
            self._fail(f"Some of the work is in other repositories, and not on the branch: {listed(unsaved)}.")
            self.saved.must_keep_files = True
        elif clones:
            self.saved.notes.append(f"Not on the branch, as they are clones of other repositories: {listed(clones)}.")

    def _fail(self, why: str) -> None:
        self.saved.failure = why
        if self._verdict.is_finished:
            self._verdict = CommitVerdict("incomplete", why)

    def _commit(self, part: Part, head: str, tree: str) -> str:
        record, git = self._record, self._record.users_git(part)
        parents = [head]
        if record.continues and not contains(git, head, part.start):
            parents.append(part.start)  # The agent rewrote what the branch had, which must not be lost.
        has_mark = _UNFINISHED in os.fsdecode(git.run("cat-file", "commit", head))
        wants_mark = not self._verdict.is_finished
        if parents == [head] and tree == _tree_of(git, head) and (part.path or has_mark == wants_mark):
            return head
        options = (word for parent in parents for word in ("-p", parent))
        message = self._message().encode(errors="replace")
        return record.users_git(part, _identity(git)).lines("commit-tree", tree, *options, given=message)[0]

    def _message(self) -> str:
        record, verdict = self._record, self._verdict
        if verdict.is_finished:
            return f"{record.title}\n\n{verdict.detail}\n\nGuard-Run: {record.run_id}\n"
        trailers = f"Guard-Run: {record.run_id}\n{_UNFINISHED} ({verdict.end_reason})"
        return f"WIP (unfinished): {record.title}\n\n{verdict.detail}\n\n{trailers}\n"

    def _leave_branch(self, part: Part) -> None:
        record, git = self._record, self._record.users_git(part)
        name = self._move_or_create(part)
        if part.path:
            self.saved.notes.append(f"The submodule {part.path} changed too. Push its own branch {name} first.")
            return
        if name != record.branch:
            self.saved.notes.append(f"{record.branch} was taken or in use by the end, so the work is on {name}.")
        self.saved.branch, self.saved.head = name, part.result
        self.saved.commits = int(git.run("rev-list", "--count", f"{record.base}..{part.result}"))
        self.saved.paths = git.paths("diff-tree", "-r", "-z", "--name-only", record.base, part.result)[:_MAX_PATHS]

    def _move_or_create(self, part: Part) -> str:
        """Git itself checks that the branch is where guard left it, or is not there."""
        record, git = self._record, self._record.users_git(part)
        flat = record.branch.replace("/", "-")
        for name in itertools.chain([record.branch], (f"{flat}-{number}" for number in itertools.count(2))):
            tip = tip_of(git, HEADS + name)
            is_own = record.continues and name == record.branch and tip == part.start
            if tip == part.result:
                break
            if not names.checked_out_in(git, name) and (is_own or not names.branches_in(git).clashing(name)):
                git.run("update-ref", "-m", f"guard: run {record.run_id}", HEADS + name, part.result, tip or "")
                break
        return name

    def _keep_the_rest(self, part: Part, tips: dict[str, str]) -> None:
        """The agent's stashes and other branches, under names that do not crowd the user's own."""
        git, prefix, kept = self._record.users_git(part), f"refs/guard/{self._record.run_id}/", []
        for commit, name in {commit: name for name, commit in tips.items()}.items():
            if commit not in part.heads and not contains(git, part.result or part.start, commit):
                kept.append(prefix + name.removeprefix(HEADS))
                git.run("update-ref", kept[-1], commit)
        if kept:
            where = f" in the submodule {part.path}" if part.path else ""
            self.saved.notes.append(f"The agent's other commits and stashes are kept{where} as {listed(kept, 5, 200)}.")


def _bring_commits_home(git: Git, folder: Path, part: Part, branch: str) -> dict[str, str]:
    """Returns HEAD, and the branches and stashes that the agent made, by name."""
    agents = SlowGit(folder / ".git", folder)
    try:
        head = tip_of(agents, "HEAD")
        refs = [line.split() for line in agents.lines("for-each-ref", "--format=%(refname) %(objectname)", HEADS)]
        stashes = agents.lines("rev-list", "-g", "refs/stash", "--") if tip_of(agents, "refs/stash") else []
    except GitFailed:  # It deleted or broke its repository. The files are still there.
        return {}
    tips = {"HEAD": head} if head else {}
    own = {name: commit for name, commit in refs if commit not in part.heads or name == HEADS + branch}
    tips |= {name: commit for name, commit in own.items() if commit != part.start}
    tips |= {f"stash-{number}": commit for number, commit in enumerate(stashes)}
    if wanted := "".join(f"{commit}\n" for commit in set(tips.values()) - {part.start}):
        asked = f"{wanted}^{part.start}\n".encode()
        git.run(
            "unpack-objects", "-q", given=agents.run("pack-objects", "-q", "--revs", "--local", "--stdout", given=asked)
        )
        git.run("rev-list", "--objects", "--quiet", "--stdin", given=asked)  # Fails unless all of it has arrived.
        _bring_large_files_home(git, folder)
    return tips


def _bring_large_files_home(git: Git, folder: Path) -> None:
    own = folder / ".git/lfs/objects"
    if not own.is_dir():
        return
    storage = "".join(git.lines("config", "--default=lfs", "lfs.storage"))
    home = folder / git.lines("rev-parse", "--git-common-dir")[0] / storage / "objects"
    for file in own.glob("*/*/*"):
        if not (target := home / file.relative_to(own)).exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, partial := target.with_suffix(".partial"))
            partial.replace(target)


def _identity(git: Git) -> dict[str, str]:
    """The user's, or guard's own on a machine where git knows nobody."""
    variables = {f"GIT_{role}_{part}": value for role in ("AUTHOR", "COMMITTER") for part, value in _NOBODY.items()}
    given = {name: os.environ[name] for name in variables if os.environ.get(name)}
    with contextlib.suppress(GitFailed):
        git.run("-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT")
        return given
    return variables | given


def _tree_of(git: Git, commit: str) -> str:
    return git.lines("rev-parse", f"{commit}^{{tree}}")[0]
