"""`checkpoint.md`: what a person or a fresh agent needs to pick up an unfinished run."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable

from guardrun.drivers.common.shapes import Json, remember, text
from guardrun.drivers.events import Decision, Event, Kind, Prompted, Text, ToolCall, ToolResult
from guardrun.reports.log.reader import Note, UserSteered
from guardrun.reports.ownership import CHECKPOINT_MARK
from guardrun.reports.plain import excerpt, last_words, one_line, printable, subject
from guardrun.reports.render import aftermath
from guardrun.reports.render.markup import code, fenced, prose

_LISTED = 20
_SECTIONS = {
    Kind.EDIT: "Files edited",
    Kind.READ: "Files read",
    Kind.SHELL: "Commands",
    Kind.SEARCH: "Searches",
    Kind.WEB: "Searches",
    Kind.SUBAGENT: "Subagents",
}
_FROM_USER = "## What the user said during the run"
_FAILED, _ADVICE = "What failed", "What guard said"


class Recap:
    """The latest of each kind of thing that happened, in bounded memory."""

    def __init__(self) -> None:
        self.task = ""
        self._lists: dict[str, dict[str, int]] = {title: {} for title in (*_SECTIONS.values(), _FAILED, _ADVICE)}
        self._open: dict[str, ToolCall] = {}
        self._last_words = ""
        self._speaking = False
        self._users_words: deque[str] = deque(maxlen=_LISTED)

    @property
    def steered_task(self) -> str:
        """The task, with what the user has said since."""
        return "\n\n".join([self.task, *self._users_words])

    def add(self, item: Event | Decision | Note) -> None:
        match item:
            case Prompted():
                self.task = self.task or item.text
            case UserSteered():
                self._users_words.append(item.text)
            case Text(thinking=False, agent=""):
                self._last_words = last_words((self._last_words if self._speaking else "") + item.text, 1500)
                self._speaking = True
            case ToolCall():
                self._speaking = False
                remember(self._open, item.id, item._replace(args={"description": subject(item)}))
                if item.kind in _SECTIONS:
                    self._list(_SECTIONS[item.kind], code(subject(item)))
            case ToolResult() if call := self._open.pop(item.id, None):
                self._add_result(call, item)
            case Decision() if item.detector != "goal_anchor":
                self._list(_ADVICE, one_line(item.message, 400))

    def markdown(self, report: Json) -> str:
        reason = text(report.get("end_reason")) or text(report.get("status")) or "unknown"
        unfinished = [
            f"{call.tool} {code(subject(call))}" for call in self._open.values() if call.kind is Kind.SUBAGENT
        ]
        changed = report.get("changed_files")
        parts = [
            f"{CHECKPOINT_MARK}\n# Checkpoint of run {text(report.get('run_id'))}".rstrip(),
            f"## Why it stopped\n\n{reason}: {text(report.get('detail')) or 'no ending was recorded.'}",
            f"## Task\n\n{fenced(self.task)}",
            "\n\n".join([_FROM_USER, *map(fenced, self._users_words)]) if self._users_words else "",
            _section("Files changed", map(code, map(text, changed[:200] if isinstance(changed, list) else []))),
            *(_section(title, map(_with_count, entries.items())) for title, entries in self._lists.items()),
            _section("Subagents that did not finish", unfinished),
            f"## The agent's last words\n\n{fenced(self._last_words)}" if self._last_words else "",
            _for_the_person(report),
        ]
        return printable("\n\n".join(filter(None, parts))) + "\n"

    def _add_result(self, call: ToolCall, result: ToolResult) -> None:
        if result.ok is False and not result.refused:
            self._list(_FAILED, f"{call.tool} {code(subject(call))}: {code(excerpt(result.output))}")
        if call.kind is Kind.EDIT and (result.ok is False or result.refused):  # A resumed agent would take it for made.
            self._unlist(_SECTIONS[Kind.EDIT], code(subject(call)))

    def _unlist(self, title: str, entry: str) -> None:
        entries = self._lists[title]
        if entries.get(entry, 0) > 1:
            entries[entry] -= 1
        else:
            entries.pop(entry, None)

    def _list(self, title: str, entry: str) -> None:
        entries = self._lists[title]
        entries[entry] = entries.pop(entry, 0) + 1
        if len(entries) > _LISTED:
            del entries[next(iter(entries))]


def resume_prompt(checkpoint: str, addition: str = "") -> str:
    return (
        "An earlier attempt at the task below was stopped before it finished. Its changes are still in the workspace."
        " Finish the task. Check the current state first, and do not repeat what failed or what got it stopped.\n\n"
        f"{checkpoint.removeprefix(CHECKPOINT_MARK).strip()}\n" + (f"\n## Also\n\n{addition}\n" if addition else "")
    )


def _for_the_person(report: Json) -> str:
    """A resumed agent reads this too, and must not take it for its task."""
    lines = "\n".join(f"- {label.capitalize()}: {prose(line)}" for label, line in aftermath.lines(report))
    caution = "An agent that goes on with the task must not run these commands." if "`guard undo " in lines else ""
    return lines and "\n\n".join(filter(None, ["## For the person who started the run", caution, lines]))


def _with_count(entry: tuple[str, int]) -> str:
    return entry[0] + (f" (x{entry[1]})" if entry[1] > 1 else "")


def _section(title: str, entries: Iterable[str]) -> str:
    lines = "\n".join(f"- {entry}" for entry in entries)
    return f"## {title}\n\n{lines}" if lines else ""
