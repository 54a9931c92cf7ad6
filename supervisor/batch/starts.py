"""Where each task starts: from the batch's commit, or from what an earlier attempt left."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from guardrun.reports.endings import UsageError
from guardrun.supervisor.batch.attempts import Attempt
from guardrun.supervisor.batch.folder import BatchFolder
from guardrun.supervisor.batch.plan import Task
from guardrun.supervisor.batch.problems import Problems
from guardrun.supervisor.branch.names import BranchNames, branches_in, tip_of
from guardrun.supervisor.config.paths import repository_of
from guardrun.supervisor.journal import shelf
from guardrun.supervisor.journal.git import HEADS, Git, GitFailed
from guardrun.supervisor.live.workspace.protection import Protection
from guardrun.supervisor.recorded.recovery import checkpoint_of

_REWRITTEN = "The task has been rewritten since. Where the two differ, this one holds:\n\n"
_IN_FULL = "This is the task in full:\n\n"


class Start(NamedTuple):
    task: Task
    resumes: Attempt | None = None
    preface: str = ""  # If the checkpoint lacks the prompt, it is given again after these words.


class Repository:
    def __init__(self, root: Path, recorded_base: str | None) -> None:
        self._git = git = Git(root / ".git", root)
        try:
            self.branches = branches_in(git)
            self.head = tip_of(git, "HEAD")
            base = (recorded_base and tip_of(git, recorded_base)) or self.head
        except GitFailed as failure:
            raise UsageError(f"cannot read the repository in {root}: {failure}. Check `git status`.") from None
        if not base:
            raise UsageError(f"tasks start from HEAD, and {root} has no commit yet. Make one.")
        self.base = base

    def has_folder(self, inside: Path) -> bool:
        return not inside.parts or bool(self._git.run("ls-tree", "-d", self.base, "--", f":(literal){inside}"))

    def changed_on(self, branch: str, inside: Path) -> list[str]:
        """The paths that a branch has changed in this folder, from there."""
        paths = self._git.paths("diff-tree", "-r", "-z", "--name-only", self.base, HEADS + branch, "--")
        return [str(path.relative_to(inside)) for path in map(Path, paths) if path.is_relative_to(inside)]


def check_same_repositories(tasks: Sequence[Task], folder: BatchFolder) -> None:
    """Or what finished in one would pass for finished in another. A repository that has moved is the same."""
    with Problems() as problems:
        for task in tasks:
            places = {Path(each.workspace) for each in folder.attempts[task.id] if each.asked_for}
            for place in places - {task.workspace}:
                if place.is_dir() and repository_of(place) not in (None, task.repository):
                    problems.add(f"cwd: in {folder.path} it ran in {place}. Give that, or another --out.", task.where)


def repositories_of(tasks: Sequence[Task], folder: BatchFolder) -> dict[Path, Repository]:
    return {root: Repository(root, folder.bases.get(str(root))) for root in {task.repository for task in tasks}}


def is_done(task: Task, attempts: Sequence[Attempt]) -> bool:
    """A task whose prompt has been rewritten since is not."""
    return bool(attempts) and attempts[-1].has_finished and attempts[-1].digest == task.digest


def starts_of(
    tasks: Sequence[Task], folder: BatchFolder, repositories: dict[Path, Repository], state: Path
) -> list[Start]:
    """Raises UsageError. Those with the fewest attempts come first, so that a failing task starves no other."""
    starts = []
    with Problems() as problems:
        for task in {task.workspace: task for task in tasks}.values():
            if not repositories[task.repository].has_folder(inside := task.workspace.relative_to(task.repository)):
                problems.add(f"cwd: the commit that tasks start from has no folder {inside}. Commit it.", task.where)
        for task in tasks:
            with problems.noting(task.where):
                starts.append(_start(task, folder.attempts[task.id], repositories[task.repository].branches))
                _check_protection(starts[-1], repositories[task.repository], state)
    return sorted(starts, key=lambda start: len(folder.attempts[start.task.id]))


def going_on(task: Task, attempts: Sequence[Attempt]) -> Start:
    """From the latest attempt that left something to go on from."""
    for attempt in reversed(attempts):
        is_rewritten = attempt.digest != task.digest
        if not attempt.has_worked or (is_rewritten and not attempt.branch):
            continue
        with contextlib.suppress(UsageError, OSError):
            has_prompt = task.prompt.strip() in checkpoint_of(attempt.folder).markdown
            return Start(task, attempt, _REWRITTEN if is_rewritten else "" if has_prompt else _IN_FULL)
    return Start(task)


def _check_protection(start: Start, repository: Repository, state: Path) -> None:
    """A run learns from the last one's journal what was changed. Without it, all on the branch would pass."""
    task, earlier, _ = start
    if not (task.protect and earlier and earlier.branch):
        return
    if earlier.run_id and (shelf.journals_in(state) / earlier.run_id).exists():
        return
    changed = repository.changed_on(earlier.branch, task.workspace.relative_to(task.repository))
    if broken := Protection(str(task.workspace), task.protect).matching(changed):
        raise UsageError(
            f"protect: {earlier.branch} has changed {broken[0]!r}, and the journal of that attempt is gone. Restore"
            " the file on that branch, or delete the branch to start afresh."
        )


def _start(task: Task, attempts: Sequence[Attempt], existing: BranchNames) -> Start:
    start = going_on(task, attempts)
    if (earlier := start.resumes) and earlier.branch:
        if not existing.has(earlier.branch):
            start = Start(task)  # To delete a branch is to ask for a fresh start.
        elif task.branch in (earlier.asked_for, earlier.branch):
            return start
    if taken := existing.clashing(task.branch):
        raise UsageError(
            f"the branch {taken} exists already, and guard overwrites none. Change the task's id or branch, delete"
            " that branch, or give the --out folder of the batch that made it."
        )
    return start
