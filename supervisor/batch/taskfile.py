"""Reading the tasks of a batch: from a TOML file, or from a folder with one prompt in each file."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from guardrun.reports.endings import UsageError
from guardrun.supervisor.batch.problems import Problems
from guardrun.supervisor.branch.names import folded
from guardrun.supervisor.config import layers
from guardrun.supervisor.config.textfile import read_text
from guardrun.supervisor.config.values import snake_case, suggestion

MAX_FILE, MAX_PROMPT, MAX_TASKS = 8 * 2**20, 2**20, 5000
MAX_ID = 100  # Bytes, which leaves room in a file name for what git and guard add.
_PROMPT_SUFFIXES = (".md", ".txt")
_OWN_KEYS = ("id", "prompt", "prompt_file", "cwd")
_EXAMPLE = 'Each starts with a line [[tasks]], followed by id = "..." and prompt = "...".'


class WrittenTask(NamedTuple):
    """A task as it was written."""

    id: str
    prompt: str
    cwd: Path | None
    layer: layers.Layer  # Its source names the task, for messages.


class TaskFile(NamedTuple):
    defaults: layers.Layer
    entries: list[WrittenTask]


def read(path: Path) -> TaskFile:
    """Raises UsageError, with every task that is wrong."""
    found = _from_folder(path) if path.is_dir() else _from_file(path)
    seen: dict[str, WrittenTask] = {}
    with Problems() as problems:
        for entry in found.entries:
            if (first := seen.setdefault(folded(entry.id), entry)) is not entry:
                alike = "" if first.id == entry.id else f", as some disks do not tell it from {first.id!r}"
                problems.add(f"{entry.layer.source}: the id {entry.id!r} is used twice{alike}. Rename one.")
    return found


def is_id(name: str) -> bool:
    """Whether it can name both a folder and a branch."""
    is_spelled = bool(re.fullmatch(r"\w[\w.-]*", name)) and len(name.encode()) <= MAX_ID
    return is_spelled and ".." not in name and not name.lower().endswith((".", ".lock"))


def _from_folder(folder: Path) -> TaskFile:
    try:
        # Editors and macOS leave files whose names start so, beside the real ones.
        names = [name for name in os.listdir(folder) if not name.startswith((".", "~$"))]
    except OSError as error:
        raise UsageError(f"cannot read {folder}: {error.strerror}. Check its permissions.") from None
    files = [folder / name for name in names if name.lower().endswith(_PROMPT_SUFFIXES)]
    files = [file for file in files if not file.is_dir()]
    _check_count(len(files), folder, "Put each prompt in a .md or .txt file there.")
    entries = []
    with Problems() as problems:
        for file in sorted(files, key=lambda file: _composed(file.name)):  # The same order on any machine.
            with problems.noting():
                name = _id(re.sub(r"[^\w.-]+", "-", _composed(file.stem)).strip(".-"), str(file))
                entries.append(WrittenTask(name, _prompt_in(file, f"task {name!r}"), None, layers.Layer(str(file), {})))
    return TaskFile(layers.Layer(str(folder), {}), entries)


def _from_file(path: Path) -> TaskFile:
    if path.suffix.lower() in _PROMPT_SUFFIXES and not path.stem.lower().endswith(".toml"):
        raise UsageError(f"{path} is one prompt. Name its folder or a TOML file, or use `guard run --prompt-file`.")
    document = layers.toml_table(read_text(path, MAX_FILE), str(path), 'prompt = "Fix the dates."')
    parts = _by_name(document, str(path))
    for name in parts.keys() - {"defaults", "tasks"}:
        hint = suggestion(name, ("defaults", "tasks")) or "Settings go under [defaults], and tasks under [[tasks]]."
        raise UsageError(f"{path}: unknown key {name!r}. {hint}")
    defaults, tasks = parts.get("defaults", {}), parts.get("tasks", [])
    if not isinstance(defaults, dict):
        raise UsageError(f"{path}: defaults must be one table. Start it with a line [defaults].")
    if not isinstance(tasks, list) or not all(isinstance(task, dict) for task in tasks):
        raise UsageError(f"{path}: tasks must be a list of tables. {_EXAMPLE}")
    _check_count(len(tasks), path, _EXAMPLE)
    shared, entries = _by_name(defaults, where := f"{path}: [defaults]"), []
    for name in shared.keys() & {"id", "prompt", "prompt_file"}:
        raise UsageError(f"{where}: {name} belongs to one task. Move it under [[tasks]].")
    cwd, layer = _path(shared, "cwd", path.parent, where), _layer(shared, path.parent, where)
    with Problems() as problems:
        for number, task in enumerate(tasks, 1):
            with problems.noting():
                entry = _entry(task, path, number)
                entries.append(entry._replace(cwd=entry.cwd or cwd))
    return TaskFile(layer, entries)


def _entry(table: Mapping[str, object], file: Path, number: int) -> WrittenTask:
    given = _by_name(table, where := f"{file}: task {number}")
    if "id" not in given:
        raise UsageError(f'{where} has no id. Add one, such as id = "fix-dates".')
    name = _id(given["id"], where)
    where = f"{file}: task {name!r}"
    layer = _layer(given, file.parent, where)
    prompt, prompt_file = given.get("prompt"), _path(given, "prompt_file", file.parent, where)
    if (prompt is None) == (prompt_file is None):
        raise UsageError(f"{where} needs either prompt or prompt_file.")
    if prompt_file:
        prompt = _prompt_in(prompt_file, f"{where}: prompt_file")
    if not isinstance(prompt, str) or not prompt.strip() or "\0" in prompt or len(prompt.encode()) > MAX_PROMPT:
        raise UsageError(f"{where}: prompt must be a text that says what to do, of {MAX_PROMPT >> 20} MiB at most.")
    return WrittenTask(name, prompt, _path(given, "cwd", file.parent, where), layer)


def _id(value: object, where: str) -> str:
    name = _composed(str(value).strip()) if type(value) in (str, int) else ""  # An issue's number makes a good id.
    if not is_id(name):
        raise UsageError(
            f"{where}: the id {value!r:.120} cannot name a branch and a folder. Use up to {MAX_ID} letters, digits,"
            " '_', '-' and single dots, with a letter or digit at each end."
        )
    return name


def _prompt_in(file: Path, where: str) -> str:
    if file.exists() and not file.is_file():
        raise UsageError(f"{where}: {file} is not a plain file. Check the path.")
    try:
        prompt = read_text(file, MAX_PROMPT)
    except UsageError as error:
        raise UsageError(f"{where}: {error}") from None
    if not prompt.strip():
        raise UsageError(f"{where}: {file} is empty. Write the task in it.")
    return prompt


def _layer(given: Mapping[str, object], folder: Path, where: str) -> layers.Layer:
    settings = {name: value for name, value in given.items() if name not in _OWN_KEYS}
    values = dict(layers.table_layer(settings, where, also=_OWN_KEYS).values)
    if values.get("output_schema"):
        values["output_schema"] = str(_path(values, "output_schema", folder, where))
    if os.sep in values.get("agent_path", ""):  # A bare name is looked up on PATH.
        values["agent_path"] = str(_path(values, "agent_path", folder, where))
    return layers.Layer(where, values)


def _path(given: Mapping[str, object], key: str, folder: Path, where: str) -> Path | None:
    if (value := given.get(key)) is None:
        return None
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise UsageError(f"{where}: {key} must be a path, not {value!r:.80}.")
    return (folder / os.path.expanduser(value)).absolute()


def _by_name(table: Mapping[str, object], where: str) -> dict[str, object]:
    named: dict[str, object] = {}
    for spelling, value in table.items():
        if (name := snake_case(spelling)) in named:
            raise UsageError(f"{where}: {name} is set twice, once as {spelling!r}. Remove one.")
        named[name] = value
    return named


def _check_count(tasks: int, source: Path, how: str) -> None:
    if not tasks:
        raise UsageError(f"{source} has no tasks. {how}")
    if tasks > MAX_TASKS:
        raise UsageError(f"{source} has {tasks:,} tasks, and the limit is {MAX_TASKS:,}. Split it.")


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)
