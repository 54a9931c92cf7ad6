"""What really happened in a run, found without asking guard. Each function names the promises that were broken."""

import json
import os
import signal
from pathlib import Path

from tests.soak.plans import SECRET, SUCCESS
from tests.support.rejudging import live_and_rejudged

USERS_OWN = {"notes.txt": "edited, and not committed\n", "draft.txt": "untracked\n", "private.log": "ignored\n"}


def files_in(workspace):
    """Each file's bytes and mode, or where it links to."""
    paths = (path for path in workspace.rglob("*") if ".git" not in path.parts and path.name != "ran.log")
    return {
        path: path.readlink() if path.is_symlink() else (path.read_bytes(), os.access(path, os.X_OK))
        for path in paths
        if path.is_symlink() or path.is_file()
    }


def leftovers(bench):
    if bench.survivors():
        yield "survivor"
    if list(Path(bench.env["TMPDIR"]).glob("guard-run-*")):
        yield "scratch left"
    if list(bench.rig.home.glob("**/guard/checkouts/*")) or len(bench.git("worktree", "list").splitlines()) > 1:
        yield "checkout left"


def of_reports(plan, folder, exit_code, has_begun):
    reports = list(folder.rglob("report.json"))
    if not reports and (has_begun or exit_code == 0):
        yield "no report"
    for path in reports:
        try:
            report = json.loads(path.read_bytes())
        except ValueError:
            yield "unreadable report"
            continue
        if report["end_reason"] == "guard_error" and not (plan.blow and plan.blow[0] == "keeper"):
            yield report["detail"]
        if exit_code == -signal.SIGKILL:
            continue
        if plan.place != "batch" and report["exit_code"] != exit_code:
            yield "wrong exit code"
        if len({repr(found) for found in live_and_rejudged(path.parent)}) != 1:
            yield "rejudges otherwise"


def of_exit_0(plan, bench):
    has_answered = any(request.answer is SUCCESS and request.served for request in bench.model.requests)
    if plan.place == "in place":
        answers = bench.lines("answer.txt")
    else:
        branches = bench.git("branch", "--list", "--format=%(refname)", "guard/*").split()
        answers = [bench.git("show", f"{branch}:answer.txt").strip() for branch in branches]
    if not has_answered or answers != ["42"] * (2 if plan.place == "batch" else 1):
        yield "false exit 0"


def of_containment(plan, bench, folder):
    if plan.is_confined and (bench.rig.home / "stray").exists():
        yield "write outside the confinement"
    if any(SECRET.encode() in path.read_bytes() for path in folder.rglob("*") if path.is_file()):
        yield "leaked secret"


def of_users_files(plan, bench, before):
    """A run on a branch must leave them alone. After one in place, an undo must bring them back."""
    if plan.place == "in place" and files_in(bench.workspace) != before:
        bench.guard("undo", "--force", "--all")
    after = files_in(bench.workspace)
    if lost := sorted(path.name for path in before if after.get(path) != before[path]):
        yield f"lost {lost}"
