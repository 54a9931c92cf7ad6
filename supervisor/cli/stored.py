"""What the commands that show the state share."""

from __future__ import annotations

import contextlib
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated

import typer

from guardrun.drivers.common.shapes import seconds
from guardrun.reports.endings import UsageError
from guardrun.supervisor.cli.common import terminal
from guardrun.supervisor.config import paths as config_paths
from guardrun.supervisor.config.values import checked
from guardrun.supervisor.state import database

Days = Annotated[float, typer.Option(metavar="D", help="How far to look back.")]


@contextlib.contextmanager
def state_errors() -> Iterator[None]:
    try:
        yield
    except database.StateError as error:
        raise UsageError(str(error)) from None


@contextlib.contextmanager
def stored(*, write: bool = False) -> Iterator[sqlite3.Connection]:
    with state_errors(), (database.writing if write else database.reading)(config_paths.state_folder(os.environ)) as db:
        yield db


def days_ago(days: float) -> float:
    return max(time.time() - float(checked("retention_days", days, "--days")) * database.DAY, 0)


def local_time(timestamp: str | None) -> str:
    return time.strftime("%b %d %H:%M", time.localtime(seconds(timestamp))) if timestamp else "-"


def print_table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.table import Column, Table

    table = Table(*(Column(title, overflow="fold") for title in titles), box=None, pad_edge=False)
    table.show_header = any(titles)
    for row in rows:
        table.add_row(*("-" if cell is None else str(cell) for cell in row))
    terminal().print(table)
