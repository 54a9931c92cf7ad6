"""Putting the results of a batch's shards together."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from guardrun.drivers.common.shapes import Json, obj
from guardrun.reports import batch, folders
from guardrun.reports.endings import UsageError
from guardrun.supervisor.batch.folder import LEDGER, refuse_to_replace
from guardrun.supervisor.batch.shards import Shard
from guardrun.supervisor.batch.taskfile import MAX_TASKS, is_id
from guardrun.supervisor.config.textfile import read_text

_MAX_FILE = 2**26


class _Part(NamedTuple):
    folder: Path
    shard: Shard
    result: Json


def merge(sources: Sequence[Path], out: Path) -> Json:
    """The whole batch's result. Post-mortems are copied into `out`, so that its page needs nothing else."""
    parts = sorted(map(_read, sources), key=lambda part: part.shard)
    _check_whole(parts)
    _check_free(out)
    try:
        folders.make_private_folder(out)
        rows = [_brought(row, part, out) for part in parts for row in part.result["tasks"]]
    except OSError as error:
        raise folders.unwritable(out, error) from None
    results = [part.result for part in parts]
    limited = set.intersection(*(set(result["totals"]) for result in results))
    return results[0] | {
        "exit_code": batch.exit_code(rows),
        "shard": None,
        "started_at": min(result["started_at"] for result in results),
        "duration_s": max(result["duration_s"] for result in results),
        "totals": {name: round(sum(result["totals"][name] for result in results), 9) for name in sorted(limited)},
        "usage": batch.summed(result["usage"] for result in results),
        "tasks": sorted(rows, key=lambda row: row["position"]),
    }


def _read(source: Path) -> _Part:
    file = source / batch.RESULT if source.is_dir() else source
    try:
        result = obj(json.loads(read_text(file, _MAX_FILE)))
    except (json.JSONDecodeError, RecursionError):
        result = {}
    if isinstance(version := result.get("schema_version"), int) and version > batch.SCHEMA_VERSION:
        raise UsageError(f"{file} has version {version}, and this guard reads {batch.SCHEMA_VERSION}. Upgrade guard.")
    if not batch.is_result(result) or not all(is_id(row["id"]) for row in result["tasks"]):
        raise UsageError(f"{file} is not the result of a batch. Name each shard's --out folder.")
    if result["shard"] is None:
        raise UsageError(f"{file} is merged already. Name each shard's --out folder.")
    shard = Shard.parse(f"{result['shard'].get('number')}/{result['shard'].get('of')}")
    if result["status"] != "ended":
        raise UsageError(f"shard {shard} in {source} is still running, or was killed. Wait for it, or run it again.")
    if [row["position"] for row in result["tasks"]] != list(shard.places(min(result["task_count"], MAX_TASKS))):
        raise UsageError(f"{file} does not list every task of shard {shard} once. Run that shard again.")
    return _Part(file.parent, shard, result)


def _check_whole(parts: Sequence[_Part]) -> None:
    first = parts[0]
    for part in parts:
        if part.shard.of != first.shard.of or part.result["fingerprint"] != first.result["fingerprint"]:
            raise UsageError(
                f"{part.folder} and {first.folder} are not shards of one batch: their tasks, prompts or numbers of"
                " shards differ. Run every shard on the same tasks."
            )
    given = Counter(part.shard for part in parts)
    for shard, times in given.items():
        if times > 1:
            places = " and ".join(str(part.folder) for part in parts if part.shard == shard)
            raise UsageError(f"shard {shard} is given more than once, in {places}. Leave one.")
    wanted = (Shard(number, first.shard.of) for number in range(1, first.shard.of + 1))
    if missing := [str(shard) for shard in wanted if shard not in given]:
        raise UsageError(f"no result of shard {', '.join(missing)} is given. Add its --out folder, or run it.")


def _check_free(out: Path) -> None:
    """An earlier merge is the only thing that one replaces."""
    refuse_to_replace(out, LEDGER)
    try:
        is_merged = (
            batch.is_result(earlier := obj(json.loads((out / batch.RESULT).read_bytes()))) and not earlier["shard"]
        )
    except (OSError, ValueError, RecursionError):
        is_merged = False
    if not is_merged:
        refuse_to_replace(out, batch.RESULT, batch.PAGE, batch.TASKS)


def _brought(row: Json, part: _Part, out: Path) -> Json:
    page, copied = row["post_mortem"] or "", None
    if re.fullmatch(rf"{batch.TASKS}/{re.escape(row['id'])}/\d+\.html", page) and (part.folder / page).is_file():
        folders.make_private_folder((out / page).parent)
        folders.write_atomically(out / page, (part.folder / page).read_bytes())
        copied = page
    folder = row["folder"] and os.path.relpath(part.folder.resolve() / row["folder"], out.resolve())
    return row | {"folder": folder, "post_mortem": copied}
