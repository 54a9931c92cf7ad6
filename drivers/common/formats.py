"""A kind of file in which an agent records its sessions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from guardrun.drivers.base import Reader
from guardrun.drivers.common.shapes import Json


class Format(NamedTuple):
    name: str
    recognises: Callable[[Json], bool]  # Asked about each of a file's first records, until one format says yes.
    reader: Callable[[], Reader]
    # The main agents' files for a project, or with None for every project.
    sessions: Callable[[Path | None, Mapping[str, str]], Iterator[Path]] | None = None
    harness: str = ""
    subagents: str = ""  # A glob of the subagents' files, from the main file's folder. {} is the session's id.
    named_by: int | None = None  # Which of the file's parents has the session's id as its name, if no record has it.
    request_id: Callable[[Json], str] | None = None  # The same in every copy of a model request.
