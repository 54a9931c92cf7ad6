"""`guard bench`."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

from guardrun.drivers.registry import HARNESSES
from guardrun.reports.endings import EXIT_CODES, EndReason, UsageError
from guardrun.supervisor.cli.common import AsJson, ConfigFile, Profile, load_config, print_json, warn
from guardrun.supervisor.config import paths as config_paths

app = typer.Typer()
_FELL_SHORT = 2


@app.callback(invoke_without_command=True)
def score(
    context: typer.Context,
    harness: Annotated[
        str | None,
        typer.Option(metavar="|".join(HARNESSES), help="Use this real agent, and run it with no guard as well."),
    ] = None,
    scenario: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Play only this one. Repeatable.")] = None,
    profile: Profile = None,
    config: ConfigFile = None,
    save: Annotated[bool, typer.Option("--save", help="Keep the scoreboard in guard's state folder.")] = False,
    as_json: AsJson = False,
) -> int:
    """Score guard on scripted runs, bad and honest. It needs no account and no agent."""
    if command := context.invoked_subcommand:
        if any(context.params.values()):
            raise UsageError(f"options go after `{command}`. See `guard bench {command} --help`.")
        return 0
    from guardrun.supervisor.bench import launching
    from guardrun.supervisor.bench.scoring import playing, scoreboard
    from guardrun.supervisor.bench.scoring.scenarios import SCENARIOS
    from guardrun.supervisor.live.process.locate import Unavailable

    known = {each.name: each for each in SCENARIOS}
    names, settings = _chosen(scenario, known, "--scenario"), load_config(config, {"profile": profile}).settings
    try:
        agent = None if harness is None else launching.installed(_chosen([harness], HARNESSES, "--harness")[0])
    except Unavailable as error:
        warn(str(error))
        return EXIT_CODES[EndReason.AGENT_UNAVAILABLE]
    board = scoreboard.scoreboard(
        [playing.play(known[name], settings, agent) for name in _told(names)], settings, agent
    )
    print_json(board) if as_json else print(scoreboard.table(board), flush=True)
    if save:
        warn(f"saved as {scoreboard.save(board, config_paths.state_folder(os.environ))}")
    return 0 if all(entry["passed"] for entry in board["scenarios"]) else _FELL_SHORT


@app.command()
def overhead(
    rows: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="ROW",
            help="calls, many-files, huge-file, term, start-up, confinement, relay, hook, decide, decide-late, stream,"
            " check, check-many, replay, memory or batch. The default is all.",
        ),
    ] = None,
    peers: Annotated[Path | None, typer.Option(metavar="DIR", help="A virtual environment with the peers.")] = None,
    corpus: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Recorded runs, for `decide` and `check-many`.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Only try the set-up, on sizes too small to judge.")] = False,
    as_json: AsJson = False,
) -> int:
    """Measure guard's time and memory, beside its peers and floors. All rows take several minutes."""
    from guardrun.supervisor.bench.overhead import rows as benchmark

    names = _chosen(rows, benchmark.ROWS, "a row")
    for flag, folder in (("--peers", peers), ("--corpus", corpus)):
        if folder and not folder.is_dir():
            raise UsageError(f"{flag}: {folder} is not a folder. Check the path.")
    result = benchmark.conditions()
    result["rows"] = [benchmark.measure(name, peers and peers.absolute(), corpus, quick=quick) for name in _told(names)]
    print_json(result) if as_json else print(benchmark.table(result))
    return _FELL_SHORT if benchmark.falls_short(result) else 0


@app.command()
def corpus(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Holds labels.jsonl and runs/.")]) -> None:
    """Print how often guard interrupts healthy runs and catches bad ones: by source, profile and detector."""
    from guardrun.supervisor.bench.corpus import measure
    from guardrun.supervisor.bench.corpus_rates import table

    print(table(measure(folder)))


def _chosen(given: Sequence[str] | None, known: Collection[str], what: str) -> list[str]:
    names = list(dict.fromkeys(name.strip().lower() for name in given or known))
    for name in names:
        if name not in known:
            raise UsageError(f"{what} must be one of {', '.join(known)}, not {name!r}.")
    return names


def _told(names: Sequence[str]) -> Iterator[str]:
    for number, name in enumerate(names, 1):
        print(f"[{number}/{len(names)}] {name}", file=sys.stderr, flush=True)
        yield name
