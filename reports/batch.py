"""`batch.json`: the verdict on a batch of tasks. docs/batch.schema.json describes it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import UnionType

from guardrun.drivers.common.shapes import Json, number
from guardrun.reports import folders
from guardrun.reports.render.summary import TOKEN_FIELDS

SCHEMA_VERSION = 1
RESULT, PAGE, TASKS = "batch.json", "index.html", "tasks"
SKIPPED = "skipped"
TRY_LATER = 75

_Shape = Mapping[str, type | UnionType]
_USAGE: _Shape = {
    **dict.fromkeys(TOKEN_FIELDS, int | None),
    "cost_usd": float | int | None,
    "known_cost_usd": float | int,
    "cost_estimated": bool,
}
_RESULT: _Shape = {
    **dict.fromkeys(("status", "source", "fingerprint", "started_at"), str),
    **dict.fromkeys(("totals", "usage"), dict),
    "shard": dict | None,
    "task_count": int,
    "duration_s": float | int,
    "tasks": list,
}
_ROW: _Shape = {
    **dict.fromkeys(("id", "detail"), str),
    **dict.fromkeys(("position", "attempts"), int),
    **dict.fromkeys(("end_reason", "branch", "folder", "post_mortem"), str | None),
    "exit_code": int | None,
    "can_retry": bool,
    "duration_s": float | int,
    "usage": dict,
}


def exit_code(rows: Sequence[Json]) -> int:
    unfinished = [row for row in rows if row["exit_code"] != 0]
    if not unfinished:
        return 0
    return TRY_LATER if all(row["can_retry"] for row in unfinished) else 1


def summed(usages: Iterable[Json]) -> Json:
    """A sum with an unknown part is unknown, and `known_cost_usd` is then the least that was spent."""
    parts = [usage for usage in usages if usage]
    known: list[float] = [usage.get("known_cost_usd") or usage["cost_usd"] or 0 for usage in parts]

    def total(name: str) -> float | None:
        figures: list[float] = [usage[name] for usage in parts if usage[name] is not None]
        return round(sum(figures), 10) if len(figures) == len(parts) else None

    return {name: total(name) for name in (*TOKEN_FIELDS, "cost_usd")} | {
        "known_cost_usd": round(sum(known), 10),
        "cost_estimated": any(usage["cost_estimated"] for usage in parts),
    }


def store(result: Json, folder: Path) -> None:
    folders.write_atomically(folder / RESULT, json.dumps(result, indent=2).encode() + b"\n")


def is_result(value: Json) -> bool:
    """Whether it has all that guard reads of one."""
    if value.get("schema_version") != SCHEMA_VERSION or not _fits(value, _RESULT):
        return False
    rows = value["tasks"]
    return (
        all(number(total) is not None for total in value["totals"].values())
        and all(_fits(row, _ROW) for row in rows)
        and all(_fits(each["usage"], _USAGE) for each in (value, *rows))
    )


def _fits(value: object, shape: _Shape) -> bool:
    if not isinstance(value, dict):
        return False
    figures = (value[key] for key in shape if type(value.get(key)) in (int, float))
    has_all = all(key in value and isinstance(value[key], kind) for key, kind in shape.items())
    return has_all and all(number(figure) is not None for figure in figures)
