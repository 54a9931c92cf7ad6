"""`guard bench`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from guardrun.reports.endings import UsageError

app = typer.Typer(help="Measure guard.")


@app.command()
def corpus(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Holds labels.jsonl and runs/.")]) -> None:
    """Print how often each profile and detector interrupts healthy runs and catches stuck ones."""
    from guardrun.supervisor.bench.corpus import measure, table

    if not (folder / "labels.jsonl").is_file():
        raise UsageError(f"{folder} is not a corpus: it has no labels.jsonl. Name the folder that holds that file.")
    print(table(measure(folder)))
