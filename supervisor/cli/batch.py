"""`guard batch` and `guard batch-merge`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated

import typer

from guardrun.reports import folders
from guardrun.reports.batch import TRY_LATER
from guardrun.reports.endings import UsageError
from guardrun.supervisor.cli.common import AsJson, ConfigFile, load_config, warn
from guardrun.supervisor.cli.setting_flags import OUTPUT, Flags, option, with_setting_flags
from guardrun.supervisor.config import paths as config_paths
from guardrun.supervisor.config.values import checked

MAX_JOBS = 64
_BATCH = "The batch"


@with_setting_flags
def batch(
    source: Annotated[
        Path, typer.Argument(metavar="FILE|DIR", help="A TOML file of tasks, or a folder of .md and .txt prompts.")
    ],
    jobs: Annotated[int, option(_BATCH, "N", "Tasks at a time. The default is 1.", "--jobs", "-j")] = 1,
    max_total_cost: Annotated[float, option(_BATCH, "USD", "For all tasks and attempts together.")] = 0,
    max_total_tokens: Annotated[int, option(_BATCH, "N", "The same, in tokens.")] = 0,
    shard: Annotated[str, option(_BATCH, "I/N", "Take only this part of the tasks and totals, from 1/N.")] = "1/1",
    cwd: Annotated[Path | None, typer.Option("-C", "--cwd", metavar="DIR", help="The workspace.")] = None,
    lock: Annotated[
        str | None, typer.Option(metavar="NAME", help="Exit 75 at once if another run holds this name.")
    ] = None,
    config: ConfigFile = None,
    *,
    flags: Flags,
    out: Annotated[Path | None, option(OUTPUT, "DIR", "The batch's folder. Give it again to go on.")] = None,
    as_json: Annotated[bool, option(OUTPUT, None, "Print batch.json in place of the table.", "--json")] = False,
    quiet: Annotated[bool, option(OUTPUT, None, "Speak only of a failure.", "--quiet", "-q")] = False,
) -> int:
    """Run a file or folder of tasks, each on a branch of its own."""
    from guardrun.supervisor.batch import folder, plan, running, telling
    from guardrun.supervisor.batch.progress import Progress
    from guardrun.supervisor.batch.shards import Shard
    from guardrun.supervisor.live.limits.ledger import COST, TOKENS, TOTAL_FLAGS
    from guardrun.supervisor.live.limits.lock import Locked, holding

    if not 1 <= jobs <= MAX_JOBS:
        raise UsageError(f"--jobs must be from 1 to {MAX_JOBS}, not {jobs}.")
    if cwd and not cwd.is_dir():
        raise UsageError(f"--cwd: {cwd} is not a folder. Check the path.")
    given = {COST: max_total_cost, TOKENS: max_total_tokens}
    totals = {name: checked(name, total, TOTAL_FLAGS[name]) for name, total in given.items() if total}
    env, state = os.environ, config_paths.state_folder(os.environ)
    planned = plan.make(
        plan.BatchRequest(source, (cwd or Path()).resolve(), config, flags, totals, Shard.parse(shard), env)
    )
    out = out.resolve() if out else state / "batches" / folders.new_run_id()
    try:
        with holding(lock, state, None), folder.held(out) as held:
            progress = Progress(env, quiet=quiet)
            try:
                result = running.run(planned, jobs, held, progress, state, env)
            finally:
                progress.close(telling.PATIENCE)
            return telling.tell(result, out, planned.settings, env, as_json=as_json, quiet=quiet)
    except (Locked, folder.Busy) as obstacle:
        warn(str(obstacle))
        return TRY_LATER


def batch_merge(
    shards: Annotated[list[Path], typer.Argument(metavar="DIR...", help="The --out folder of every shard.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the whole batch's result.")],
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> int:
    """Put the results of a batch's shards together."""
    from guardrun.supervisor.batch import merging, telling

    settings = load_config(config).settings
    result = merging.merge(shards, out)
    return telling.tell(result, out.resolve(), settings, os.environ, as_json=as_json, quiet=False)
