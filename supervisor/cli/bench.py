"""`guard bench`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="Measure guard.")


@app.command()
def corpus(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Holds labels.jsonl and runs/.")]) -> None:
    """Print how often each profile and detector interrupts healthy runs and catches stuck ones."""
    from guardrun.supervisor.bench.corpus import measure, table

    print(table(measure(folder)))
