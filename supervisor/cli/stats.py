"""`guard stats`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from guardrun.drivers.common.shapes import Json
from guardrun.reports.endings import UsageError
from guardrun.reports.plain import counted, dollars, one_line, short_count
from guardrun.reports.render.summary import TOKEN_FIELDS
from guardrun.supervisor.cli.common import AsJson, load_config, print_json, terminal, warn

if TYPE_CHECKING:
    from guardrun.supervisor.discovery.transcripts import TranscriptFile

_PURPOSES = {"work": "real work", "trivial": "trivial commands", "loops": "loops"}


def stats(
    everywhere: Annotated[bool, typer.Option("--all", help="Every project, not just this folder.")] = False,
    session: Annotated[
        str | None, typer.Option(metavar="ID", help="One session of any project, by any part of its id.")
    ] = None,
    burn: Annotated[bool, typer.Option("--burn", help="Show what went to trivial commands, loops and work.")] = False,
    as_json: AsJson = False,
) -> None:
    """Add up tokens and cost from the agents' own transcripts, whether guard was there or not."""
    from guardrun.reports.log.coverage import warning_of
    from guardrun.supervisor.discovery.transcripts import transcripts
    from guardrun.supervisor.recorded.stats.requests import Requests
    from guardrun.supervisor.recorded.stats.totals import totals

    if everywhere and session is not None:
        raise UsageError("--all and --session do not go together. Choose one.")
    project = None if everywhere or session is not None else Path.cwd().resolve()
    found = sorted(transcripts(project, os.environ), key=lambda each: (each.began or 0, each.modified))
    settings = load_config().settings
    requests = Requests(settings if burn else None)
    if session is not None:
        found = _named(found, session)
    for transcript in found:
        try:
            requests.read(transcript)
        except UsageError as error:
            warn(str(error))
    result = totals(requests, settings.prices, burn=burn)
    if as_json:
        print_json(result)
    elif result["totals"]["requests"]:
        _show(result)
    elif project:
        print(f"No agent's transcript shows any tokens for {one_line(str(project), 4096)}. Try `guard stats --all`.")
    else:
        print("No agent's transcript shows any tokens.")
    if warning := warning_of(result["passed_over"]):
        first, others = one_line(result["partly_read"][0], 4096), len(requests.passed_over) - 1
        where = f"{first} and {counted(others, 'other file')}" if others else first
        (warn if as_json else print)(f"{where}: {warning}")


def _named(found: list[TranscriptFile], part: str) -> list[TranscriptFile]:
    matches = [each for each in found if each.session_id == part]
    matches = matches or [each for each in found if part.strip().lower() in each.session_id.lower()]
    names = sorted({each.session_id for each in matches})
    if len(names) > 1:
        raise UsageError(
            f"{len(names)} sessions match {part!r}, such as {names[0]} and {names[1]}. Give more of the id."
        )
    if not names:
        raise UsageError(f"no session's id contains {part!r}. `guard ps` shows those that are running.")
    return matches


def _show(result: Json) -> None:
    from rich.table import Column, Table

    from guardrun.supervisor.live.limits.prices import how_to_state

    titles = ("REQUESTS", "INPUT", "OUTPUT", "CACHE\nREAD", "CACHE\nWRITE", "CACHE\nHITS", "COST")
    figures = (Column(title, justify="right", no_wrap=True) for title in titles)
    table = Table(Column(overflow="fold"), *figures, box=None, pad_edge=False, collapse_padding=True)
    whole = result["totals"]
    sections = [[(row[name], row) for row in result[f"by_{name}"]] for name in ("day", "model", "harness")]
    if burn := result.get("burn"):
        shares = {name: burn[name]["total_tokens"] / max(whole["total_tokens"], 1) for name in _PURPOSES}
        sections.append([(f"{title} {shares[name]:.0%}", burn[name]) for name, title in _PURPOSES.items()])
    for section in sections:
        for name, row in section:
            table.add_row(one_line(name, 60), *_cells(row))
        table.add_row()
    table.add_row(f"total, {counted(result['sessions'], 'session')}", *_cells(whole), style="bold")
    terminal().print(table)
    if unpriced := whole["unpriced_models"]:
        print(f"No price is known for {one_line(', '.join(unpriced))}. A cost with + leaves those requests out.")
    if named := [model for model in unpriced if model != "unknown"]:
        print(f"{how_to_state(one_line(named[0]))}.")
    if result["unreadable_lines"]:
        print(f"{counted(result['unreadable_lines'], 'unreadable line')} skipped.")


def _cells(row: Json) -> list[str]:
    hits = "-" if row["cache_hit_rate"] is None else f"{row['cache_hit_rate']:.0%}"
    or_more = "+" if row["unpriced_models"] else ""
    cost = "-" if row["cost_usd"] is None else dollars(row["cost_usd"]) + or_more
    return [f"{row['requests']:,}", *(short_count(row[name]) for name in TOKEN_FIELDS), hits, cost]
