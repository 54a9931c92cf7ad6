"""A batch's table in words: for a terminal, a workflow's job summary and a notification."""

from __future__ import annotations

import textwrap
from collections import Counter
from typing import NamedTuple

from guardrun.drivers.common.shapes import Json
from guardrun.reports.batch import TRY_LATER
from guardrun.reports.plain import clock, counted, dollars, one_line, short_count
from guardrun.reports.render import summary
from guardrun.reports.render.markup import code, prose

FINISHED, LATER, FAILED = "finished", "later", "failed"
_COLOURS = {FINISHED: 32, LATER: 33, FAILED: 31}
_NARROWEST_WHY = 30
_MAX_SUMMARY = 900_000  # Bytes. GitHub drops a summary of over 1 MiB.
_IN_A_NOTICE = 15


class TaskLine(NamedTuple):
    task: str
    verdict: str
    branch: str
    cost: str
    time: str
    why: str


HEADINGS = TaskLine(*(name.capitalize() for name in TaskLine._fields))


def line_of(row: Json) -> TaskLine:
    has_run = row["attempts"] > 0
    again = f" ({row['attempts']} attempts)" if row["attempts"] > 1 else ""
    return TaskLine(
        one_line(row["id"]),
        one_line(row["end_reason"] or "running"),
        one_line(row["branch"] or "-"),
        cost(row["usage"]) if has_run else "-",
        clock(row["duration_s"]) if has_run else "-",
        one_line(row["detail"], 800) + again,
    )


def kind_of(row: Json) -> str:
    return FINISHED if row["exit_code"] == 0 else LATER if row["can_retry"] else FAILED


def outcome(result: Json) -> str:
    return {0: FINISHED, TRY_LATER: LATER}.get(result["exit_code"], FAILED)


def cost(usage: Json) -> str:
    if usage["cost_usd"] is None:
        return f"over {dollars(usage['known_cost_usd'])}" if usage["known_cost_usd"] else "unknown"
    return ("~" if usage["cost_estimated"] else "") + dollars(usage["cost_usd"])


def amount(total: str, figure: float) -> str:
    return dollars(figure) if total == "max_cost" else f"{short_count(figure)} tokens"


def title(result: Json) -> str:
    shard = result["shard"]
    return one_line(result["source"]) + (
        f", shard {shard['number']}/{shard['of']}" if shard and shard["of"] > 1 else ""
    )


def tally(result: Json) -> str:
    kinds = Counter(map(kind_of, result["tasks"]))
    others = [
        f"{kinds[kind]:,} {words}" for kind, words in ((FAILED, "failed"), (LATER, "to try later")) if kinds[kind]
    ]
    return ", ".join([f"{kinds[FINISHED]:,} of {counted(len(result['tasks']), 'task')} finished", *others])


def use(result: Json) -> dict[str, str]:
    """Cost, tokens and time, each with its total if it has one."""
    totals, tokens = result["totals"], summary.total_tokens(result)
    return {
        "Cost": cost(result["usage"]) + (f" of {dollars(totals['max_cost'])}" if "max_cost" in totals else ""),
        "Tokens": ("unknown" if tokens is None else short_count(tokens))
        + (f" of {short_count(totals['max_tokens'])}" if "max_tokens" in totals else ""),
        "Time": clock(result["duration_s"]),
    }


def headline(result: Json) -> str:
    used = ", ".join(f"{name.lower()} {figure}" for name, figure in use(result).items())
    return f"{tally(result)} (exit {result['exit_code']}): {used}."


def table(result: Json, width: int, *, coloured: bool) -> list[str]:
    """With a `width`, the last column is wrapped to it, or else goes below the others."""
    lines = [HEADINGS, *map(line_of, result["tasks"])]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)][:-1]
    indent = sum(widths) + 2 * len(widths)
    is_narrow = 0 < width < indent + _NARROWEST_WHY
    shown = []
    for line, kind in zip(lines, [None, *map(kind_of, result["tasks"])], strict=True):
        cells = [cell.ljust(size) for cell, size in zip(line, widths, strict=False)]
        cells[3:] = line.cost.rjust(widths[3]), line.time.rjust(widths[4])
        if coloured and kind:
            cells[1] = f"\x1b[{_COLOURS[kind]}m{cells[1]}\x1b[0m"
        if is_narrow:
            why = textwrap.wrap(line.why, max(width - 4, 10)) if kind else []
            shown += ["  ".join(cells), *(f"    {part}" for part in why)]
        else:
            first, *rest = (textwrap.wrap(line.why, width - indent) if width else None) or [line.why]
            shown += ["  ".join([*cells, first]).rstrip(), *(" " * indent + part for part in rest)]
    return shown


def job_summary(result: Json) -> str:
    lines = [f"## guard batch: {code(title(result))}", "", prose(headline(result)), ""]
    lines += [f"| {' | '.join(HEADINGS)} |", "|---|---|---|--:|--:|---|"]
    size = 0
    for place, row in enumerate(result["tasks"]):
        line = line_of(row)
        branch = code(line.branch) if row["branch"] else line.branch
        cells = (
            code(line.task),
            code(line.verdict),
            branch,
            line.cost.replace("~", "about "),
            line.time,
            prose(line.why),
        )
        # A bar ends a cell even in code, and a backslash before the escape would undo it.
        lines.append(f"| {' | '.join(cell.replace('|', '¦') for cell in cells)} |")
        if (size := size + len(lines[-1].encode(errors="replace"))) > _MAX_SUMMARY:
            lines += ["", f"batch.json has the other {counted(len(result['tasks']) - place - 1, 'task')}."]
            break
    return "\n".join(lines) + "\n"


def notice(result: Json) -> str:
    """A channel cuts off the end, so what needs attention comes first."""
    rows = sorted(result["tasks"], key=lambda row: (FAILED, LATER, FINISHED).index(kind_of(row)))
    lines = [f"guard batch {title(result)}: {headline(result)}"]
    for row in rows[:_IN_A_NOTICE]:
        line = line_of(row)
        facts = ", ".join(fact for fact in (line.verdict, line.branch, line.cost, line.time) if fact != "-")
        lines.append(f"{line.task}: {facts}" + ("" if kind_of(row) == FINISHED else f". {one_line(line.why, 80)}"))
    if rest := rows[_IN_A_NOTICE:]:
        lines.append(f"and {len(rest):,} more")
    return "\n".join(lines)
