"""Before a run with --branch: choosing its branch and commit, and claiming a place for its checkout."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from guardrun.drivers.common.shapes import Json, obj, text
from guardrun.reports.endings import UsageError
from guardrun.supervisor.branch import names, orphans
from guardrun.supervisor.branch.names import contains, tip_of
from guardrun.supervisor.branch.record import Record, unsaved_in
from guardrun.supervisor.config.paths import repository_of
from guardrun.supervisor.journal.git import HEADS, Git, GitFailed


class Claim(NamedTuple):
    record: Record
    lock: int


def claim_checkout(workspace: Path, state: Path, wanted: str, task: str, earlier: Json, head: str = "HEAD") -> Claim:
    """`earlier` is the report of the run that this one resumes, if any. Raises UsageError."""
    if (origin := repository_of(workspace)) is None:
        raise UsageError(f"--branch needs a git repository, and {workspace} is in none. Run `git init` and commit.")
    git = Git(origin / ".git", origin)
    try:
        record = _planned(git, origin, wanted.strip(), task, earlier, head)
        _require_folder(git, record.start, workspace.relative_to(origin))
    except GitFailed as failure:
        raise UsageError(f"--branch cannot read the repository in {origin}: {failure}. Check `git status`.") from None
    if earlier and (unsaved := unsaved_in(state, Path(text(earlier.get("run_id"))).name)).exists():
        raise UsageError(f"some of that run's work is only in {unsaved}. Put it on the branch, and remove that folder.")
    inherited = re.fullmatch("[0-9a-f]{12}", text(obj(earlier.get("checkout")).get("id")))
    folder = orphans.folder_named(state, inherited[0] if inherited else orphans.name_for(origin, record.branch))
    record.folder, record.workspace = str(folder), str(workspace)
    return Claim(record, orphans.claim(folder, record.branch))


def _planned(git: Git, origin: Path, wanted: str, task: str, earlier: Json, head: str) -> Record:
    checkout, left = obj(earlier.get("checkout")), text(obj(earlier.get("git")).get("branch"))
    if earlier and not checkout:
        raise UsageError("the run to resume worked in place, so a checkout would lack its changes. Leave out --branch.")
    own = left or text(checkout.get("branch"))
    is_same = bool(own) and wanted.lower() in ("", names.AUTO, own.lower(), text(checkout.get("branch")).lower())
    if is_same:
        name = own
    elif wanted.lower() == names.AUTO:
        name = names.made_up(task)
    else:
        name = wanted
    if problem := names.objection(name):
        raise UsageError(f"--branch {name[:80]!r} cannot be used: {problem}. Choose another, or `auto`.")
    continues = is_same and bool(left)
    if continues and (place := names.checked_out_in(git, name)):
        raise UsageError(f"{name} is checked out in {place}, which a resume would disturb. Switch away from it there.")
    if not continues and (taken := names.branches_in(git).clashing(name)):
        raise UsageError(f"the branch {taken} exists already, and guard overwrites none. Give --branch another name.")
    if left:
        start = _earlier_work(git, left, text(obj(earlier["git"]).get("head")))
        base = tip_of(git, text(checkout.get("base")) or start) or start
        return Record("", str(origin), name, base, start, continues)
    if (commit := tip_of(git, head)) is None:
        raise UsageError(f"--branch starts from HEAD, and {origin} has no commit yet. Make one.")
    return Record("", str(origin), name, commit, commit)


def _earlier_work(git: Git, branch: str, left_at: str) -> str:
    """The tip of the branch that the resumed run left."""
    if (tip := tip_of(git, HEADS + branch)) is None:
        raise UsageError(
            f"the branch {branch}, which has the earlier run's work, is gone. Bring it back, or start afresh."
        )
    if (work := tip_of(git, left_at)) and not contains(git, tip, work):
        raise UsageError(f"the branch {branch} no longer has the earlier run's work, {work[:10]}. Move it back.")
    return tip


def _require_folder(git: Git, commit: str, inside: Path) -> None:
    if inside.parts and not git.run("ls-tree", "-d", commit, "--", f":(literal){inside}"):
        raise UsageError(f"--branch starts from a commit, and that has no folder {inside}. Commit it first.")
