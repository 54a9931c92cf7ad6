"""`guard batch`, from a checked plan to its table."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from guardrun.drivers.common.shapes import Json
from guardrun.reports import folders
from guardrun.reports.endings import UsageError
from guardrun.reports.plain import counted
from guardrun.supervisor.batch import starts
from guardrun.supervisor.batch.folder import BatchFolder
from guardrun.supervisor.batch.plan import Plan
from guardrun.supervisor.batch.progress import Progress
from guardrun.supervisor.batch.purse import Purse
from guardrun.supervisor.batch.results import Results
from guardrun.supervisor.batch.scheduler import Scheduler
from guardrun.supervisor.live.limits.ledger import COST, amounts_in
from guardrun.supervisor.live.process import signals


def run(plan: Plan, jobs: int, folder: BatchFolder, progress: Progress, state: Path, env: Mapping[str, str]) -> Json:
    """Returns what `batch.json` is to hold. Raises UsageError only before any task has started."""
    folder.recall(state)
    if folder.shard not in (None, str(plan.shard)):
        raise UsageError(f"{folder.path} belongs to --shard {folder.shard}. Give that, or another --out folder.")
    starts.check_same_repositories(plan.tasks, folder)
    tasks = [task for task in plan.tasks if not starts.is_done(task, folder.attempts[task.id])]
    repositories = starts.repositories_of(tasks, folder)
    waiting = starts.starts_of(tasks, folder, repositories, state)
    purse = _purse(plan, folder) if tasks else Purse({})
    signals.keep_for_later()
    try:
        folder.begin(plan.shard, {str(root): repository.base for root, repository in repositories.items()})
    except OSError as error:
        raise folders.unwritable(folder.path, error) from None
    done = f" {len(plan.tasks) - len(tasks):,} finished earlier." if len(tasks) < len(plan.tasks) else ""
    progress.note(f"{counted(len(tasks), 'task')} to run, {jobs} at a time, in {folder.path}.{done}")
    for root, repository in repositories.items():
        if repository.base != repository.head:
            progress.note(
                f"HEAD has moved in {root}. Tasks start from {repository.base[:10]}, as the earlier ones did."
            )
    results = Results(plan, folder, state, progress.warn)
    Scheduler(waiting, jobs, folder, purse, results, progress, state, env).run(signals.first_kept)
    return results.document(has_ended=True)


def _purse(plan: Plan, folder: BatchFolder) -> Purse:
    """With all that earlier attempts have spent taken out."""
    purse = Purse(plan.totals)
    for task, attempts in folder.attempts.items():
        for attempt in attempts:
            if attempt.has_unknown_cost and COST in plan.totals:
                raise UsageError(
                    f"--max-total-cost cannot be held, because the cost of task {task!r} in {attempt.folder} is"
                    " unknown. Use --max-total-tokens."
                )
            purse.charge(amounts_in(attempt.usage))
            if attempt.has_finished and attempt.usage:
                purse.learn(amounts_in(attempt.usage))
    return purse
