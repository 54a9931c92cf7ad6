"""What a run did to the workspace that its owner must know, and the commands that take it back."""

from __future__ import annotations

import shlex

from guardrun.drivers.common.shapes import Json, count, obj, objs, text
from guardrun.reports.plain import counted, listed, one_line

_REASONS_SHOWN, _FLAGS_SHOWN = 3, 5
_STASH = "The run made a git stash and left it. `git stash show -u` lists what is in it."


def lines(report: Json) -> list[tuple[str, str]]:
    """Labelled lines of bounded length, to be shown whole. Commands come before any path, whose name could hide one."""
    if report.get("checkout"):  # It is gone, and the user's own tree is as it was.
        return _of_a_branch(report)
    journal = obj(report.get("journal"))
    run = shlex.quote(one_line(text(report.get("run_id"))))
    undo = f"guard undo {run}" if journal.get("kept") else ""
    unfollowed, between = listed(journal.get("unfollowed")), listed(journal.get("edited_between"))
    lost, others = listed(journal.get("lost")), listed(journal.get("shared_with"))
    found = {
        "read-only": changed_while_read_only(report),
        "green": _green(report, undo),
        "changes": f"`guard diff {run}` shows what it changed, and `{undo}` takes that back."
        if undo and report.get("status") == "died"
        else "",
        "discarded": _discarded(listed(journal.get("discarded")), undo),
        "ignored": _ignored(journal, undo),
        "lost": lost and f"Replaced or deleted, and cannot be brought back: {lost}",
        "unseen": unfollowed and f"Files were added or removed in folders that undo does not follow: {unfollowed}",
        "resumed": between
        and f"The patch holds, or applies only on top of, what you changed between the runs: {between}",
        "patch": _left_out(obj(report.get("patch"))),
        "shared": others and f"Other runs worked in this workspace at the same time: {others}",
        "detached": _detached(one_line(text(obj(report.get("git")).get("detached_from")), 400)),
        "stash": _STASH if obj(report.get("git")).get("left_stash") else "",
        "confined": _denied(objs(obj(report.get("confinement")).get("denied"))),
        "commits": _commits(obj(obj(report.get("git")).get("new_commits"))),
    }
    return [(label, line) for label, line in found.items() if line]


def _of_a_branch(report: Json) -> list[tuple[str, str]]:
    git, run = obj(report.get("git")), shlex.quote(one_line(text(report.get("run_id"))))
    name, call = one_line(text(git.get("branch")), 400), report.get("last_green_call")
    is_unfinished = report.get("exit_code") != 0
    commits = counted(count(obj(git.get("new_commits")).get(name)), "commit")
    about = f"{name}, {commits}" if git.get("new_commits") else name
    none = "" if report.get("status") == "running" else "None was left, as there is no change to commit."
    found = {
        "branch": name
        and about + (f". It is unfinished: `guard run --resume {run}` goes on." if is_unfinished else ""),
        "green": f"A check last passed at call #{call}. `guard diff {run} --to green` has that state."
        if is_unfinished and isinstance(call, int) and obj(report.get("journal")).get("kept")
        else "",
        "patch": _left_out(obj(report.get("patch"))),
        "confined": _denied(objs(obj(report.get("confinement")).get("denied"))),
    }
    found["branch"] = found["branch"] or none
    return [(label, line) for label, line in found.items() if line]


def changed_while_read_only(report: Json) -> str:
    changed = report.get("changed_files") if report.get("read_only") else None
    kept = bool(obj(report.get("journal")).get("kept"))
    return despite_read_only(changed, text(report.get("run_id")), kept=kept) if changed else ""


def despite_read_only(changed: object, run_id: str, *, kept: bool) -> str:
    remedy = f", and `guard undo {shlex.quote(one_line(run_id))}` takes that back" if kept else ""
    return f"The workspace changed although the run was read-only{remedy}: {listed(changed)}"


def _green(report: Json, undo: str) -> str:
    call = report.get("last_green_call")
    has_failed = report.get("status") == "died" or report.get("exit_code") not in (0, None)
    if not (undo and has_failed and (isinstance(call, int) or obj(report.get("journal")).get("inherits_green"))):
        return ""
    when = f"at call #{call}" if isinstance(call, int) else "before the run was resumed"
    return f"A check last passed {when}. To go back there: `{undo} --to green`"


def _detached(branch: str) -> str:
    return branch and f"The run left HEAD detached, which no undo takes back. It began on the branch {branch}"


def _ignored(journal: Json, undo: str) -> str:
    paths = {how: listed(journal.get(f"ignored_{how}"), 4) for how in ("deleted", "overwritten")}
    told = "; ".join(f"{how} {names}" for how, names in paths.items() if names)
    remedy = f", and `{undo}` brings them back" if undo else ""
    return told and f"The run changed files that git ignores{remedy}: {told}"


def _discarded(paths: str, undo: str) -> str:
    remedy = f", and `{undo}` brings it back" if undo else ""
    return paths and f"The run discarded your uncommitted work{remedy}: {paths}"


def _left_out(patch: Json) -> str:
    paths, reasons = patch.get("left_out"), obj(patch.get("reasons"))
    by_reason: dict[str, list[str]] = {}
    for path in map(text, paths if isinstance(paths, list) else []):
        by_reason.setdefault(one_line(text(reasons.get(path)), 100), []).append(path)
    groups = list(by_reason.items())
    parts = [listed(names, 3) + (f" ({reason})" if reason else "") for reason, names in groups[:_REASONS_SHOWN]]
    if rest := sum(len(names) for _, names in groups[_REASONS_SHOWN:]):
        parts.append(f"and {rest:,} more")
    file = one_line(text(patch.get("file")), 60)
    if not parts:
        return f"{file or 'It'} is not the whole change." if patch.get("status") == "partial" else ""
    return (f"{file} leaves out " if file else "None was written. Left out: ") + "; ".join(parts)


def _denied(denied: list[Json]) -> str:
    plain = _flags([each for each in denied if not each.get("is_risky")])
    risky = _flags([each for each in denied if each.get("is_risky")])
    paths = listed([f"{text(each.get('access'))} {text(each.get('path'))}" for each in denied], 4, 200)
    parts = [
        plain and f"If the task needs what was refused, add `{plain}`.",
        risky and f"Think twice about `{risky}`, which would open credentials or your home.",
        f"Refused: {paths}",
    ]
    return paths and " ".join(filter(None, parts))


def _flags(denied: list[Json]) -> str:
    flags = dict.fromkeys(one_line(text(each.get("flag")), 1000) for each in denied if each.get("flag"))
    return " ".join([*flags][:_FLAGS_SHOWN])


def _commits(by_branch: Json) -> str:
    return listed([f"{counted(count(n), 'new commit')} on {name}" for name, n in by_branch.items() if count(n)], 5, 120)
