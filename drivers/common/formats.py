"""A kind of file in which an agent records its sessions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from guardrun.drivers.base import Reader
from guardrun.drivers.common.shapes import Json
from guardrun.drivers.events import ToolCall, ToolResult

if TYPE_CHECKING:
    from sqlite3 import Connection


class Origin(Protocol):
    """Where a record was found, for a format whose records lead to other files."""

    @property
    def path(self) -> Path: ...

    def linked(self, path: Path) -> Iterator[Json]:
        """The records of another file, the first time that it is asked for. If it cannot be read, the user is told."""

    def lacks(self, name: str) -> None:
        """Tell the user that a part of the recording is somewhere that guard does not look."""


class StoredSession(NamedTuple):
    id: str
    folder: str
    modified: float


class Database(NamedTuple):
    """Sessions that share one SQLite file. Each goes by the path `FILE/ID`."""

    sessions: Callable[[Connection, str], list[StoredSession]]  # With this id, or else the main agents', newest first.
    records: Callable[[Connection, str], Iterator[Json]]


class Tools(NamedTuple):
    """How to read an agent's calls where another program has recorded only what its model wrote and was told."""

    call: Callable[[ToolCall], ToolCall] | None = None
    result: Callable[[ToolCall, str], ToolResult] | None = None


class Bill(NamedTuple):
    """What an agent says that one model has used in a session so far, with its subagents."""

    tokens: int
    usd: float


class Format(NamedTuple):
    name: str
    recognises: Callable[[Json], bool]  # Asked about each of a file's first records, until one format says yes.
    reader: Callable[[], Reader]
    # The main agents' files for a project, or with None for every project.
    sessions: Callable[[Path | None, Mapping[str, str]], Iterator[Path]] | None = None
    harness: str = ""
    subagents: str = ""  # A glob of the subagents' files, from the main file's folder. {} is the session's id.
    named_by: int | None = None  # Which of the file's parents has the session's id as its name, if no record has it.
    # The same in every copy of a model request. It is also given the last session id that the file has named.
    request_id: Callable[[Json, str], str] | None = None
    # Splits a record that holds many, such as a whole session. It drops nothing, or no one could tell what was missed.
    unpack: Callable[[Json, Origin], Iterator[Json]] | None = None
    database: Database | None = None
    bills: Callable[[Json], Mapping[str, Bill]] = lambda _: {}  # Those in a record, by model.
    tools: Tools = Tools()
    marks_closing: bool = False  # Otherwise the model's last word is taken for its closing message.
