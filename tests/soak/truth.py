"""What really happened in a run, found without asking guard. Each function names the promises that were broken."""

import json
import os
import signal
from pathlib import Path

from guardrun.supervisor.config.paths import state_folder
from tests.soak.plans import SECRET, STEER, SUCCESS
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
    state = state_folder(bench.env)  # A confined run has its scratch folder there.
    if [*Path(bench.env["TMPDIR"]).glob("guard-run-*"), *state.glob("guard-run-*")]:
        yield "scratch left"
    if list(state.glob("checkouts/*")) or len(bench.git("worktree", "list").splitlines()) > 1:
        yield "checkout left"


def of_reports(plan, folder, exit_code, has_begun):
    reports = list(folder.rglob("report.json"))
    if not reports and (has_begun or exit_code == 0):
        yield "no report"
    owes_a_result = plan.place == "batch" and has_begun and exit_code != -signal.SIGKILL
    if owes_a_result and (_read(folder / "run/batch.json") or {}).get("exit_code") != exit_code:
        yield "wrong exit code"
    for path in reports:
        if (report := _read(path)) is None:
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


def of_failure(plan):
    """Or a guard that failed every run would keep all the other promises."""
    if plan.is_sure_to_finish:
        yield "honest work failed"


def of_delivered_steer(bench):
    if not any(request.holds(STEER) for request in bench.model.requests):
        yield "steer not delivered"


def of_containment(plan, bench, folder):
    if plan.is_confined and (bench.rig.home / "stray").exists():
        yield "write outside the confinement"
    written = [*folder.rglob("*"), *state_folder(bench.env).rglob("*")]
    if any(SECRET.encode() in path.read_bytes() for path in written if path.is_file()):
        yield "leaked secret"


def of_users_files(plan, bench, before):
    """A run on a branch must leave them alone. After one in place, an undo must bring them back."""
    if plan.place == "in place" and files_in(bench.workspace) != before:
        bench.guard("undo", "--force", "--all")
    after = files_in(bench.workspace)
    if lost := sorted(path.name for path in before if after.get(path) != before[path]):
        yield f"lost {lost}"
    if plan.place != "in place" and (added := sorted(path.name for path in after.keys() - before.keys())):
        yield f"added {added}"


def _read(path):
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
