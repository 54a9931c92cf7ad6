"""Hints on how to work. They are about habits that cost time, where the detectors are about getting nowhere."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any

from guardrun.drivers.events import Kind, ToolCall
from guardrun.supervisor.judge.access.modes.catalogue import DOC_PATHS, Mode
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.checks import Check
from guardrun.supervisor.judge.analysis.paths import covers, is_test_file
from guardrun.supervisor.judge.analysis.programs import Effect
from guardrun.supervisor.judge.progress.history import History

_GAP, _SAME_GAP = 8, 40  # Calls between two hints, and between two of one kind.
_FAILED_EDITS = 2
_UNTESTED_EDITS = 8
_SINGLE_READS = 8
_SHELL_USES = 3
_LOOKS = 25
_TEST_EDITS = 4
_CODE_EDITS = 3
_MODE_CHANGES, _MODE_CALLS = 4, 20
_KINDS = {Effect.READ: Kind.READ, Effect.SEARCH: Kind.SEARCH, Effect.EDIT: Kind.EDIT}
_STAND_INS = ("cat", "head", "tail", "grep", "rg", "find", "sed")


class Coach:
    """Gives the main agent hints. It knows of a tool once the agent has used it."""

    def __init__(self, saved: Mapping[str, Any]) -> None:
        self.tools: dict[str, str] = saved.get("tools", {})  # By kind.
        self.said: dict[str, int] = saved.get("said", {})  # Each hint's latest call.
        self.untested: int = saved.get("untested", 0)
        self.single_reads: int = saved.get("single_reads", 0)
        self.shell_uses: int = saved.get("shell_uses", 0)
        self.test_edits: int = saved.get("test_edits", 0)
        self.code_edits: int = saved.get("code_edits", 0)
        self.shell_kind: str = saved.get("shell_kind", "")  # Of the tool that the shell last stood in for.
        self.test_file: str = saved.get("test_file", "")
        self.met_tests: bool = saved.get("met_tests", False)
        self.calls_in_step: int | None = saved.get("calls_in_step")  # Unknown where steps are not shown.

    def dump(self) -> dict[str, Any]:
        return {
            "tools": self.tools,
            "said": self.said,
            "untested": self.untested,
            "single_reads": self.single_reads,
            "shell_uses": self.shell_uses,
            "test_edits": self.test_edits,
            "code_edits": self.code_edits,
            "shell_kind": self.shell_kind,
            "test_file": self.test_file,
            "met_tests": self.met_tests,
            "calls_in_step": self.calls_in_step,
        }

    def note(self, analysis: CallAnalysis) -> None:
        """Take in a call that is going to run."""
        self._note_tool(analysis.call)
        commands, kind = analysis.direct_commands, _KINDS.get(analysis.effect, "")
        if len(commands) == 1 and commands[0].program in _STAND_INS and kind in self.tools:
            self.shell_uses += 1
            self.shell_kind = kind
        test_file = next(filter(is_test_file, analysis.identity.paths), "")[-200:]
        if analysis.effect == Effect.EDIT:
            self._note_edit(analysis.identity.paths, test_file)
        if Check.TEST in analysis.checks:
            self.untested = 0
        if Check.TEST in analysis.checks or test_file:
            self.met_tests = True

    def hint(self, history: History, mode: Mode, mode_changes: Sequence[int], calls: int) -> str | None:
        if calls - max(self.said.values(), default=-_GAP) < _GAP:
            return None
        for name, text in self._hints(history, mode, mode_changes, calls):
            if calls - self.said.get(name, -_SAME_GAP) >= _SAME_GAP:
                self.said[name] = calls
                if name == "shell_use":
                    self.shell_uses = 0
                elif name == "code_first":  # Once is enough.
                    self.met_tests = True
                return text
        return None

    def suggestions(self, history: History, mode: Mode, mode_changes: Sequence[int], calls: int) -> list[str]:
        return [text for _, text in self._hints(history, mode, mode_changes, calls)]

    def _note_tool(self, call: ToolCall) -> None:
        if call.kind in _KINDS.values():
            self.tools[call.kind] = call.tool[:100]
        if self.calls_in_step is not None:
            self.calls_in_step += 1
        alone = call.kind == Kind.READ and self.calls_in_step in (None, 1)
        self.single_reads = self.single_reads + 1 if alone else 0

    def _note_edit(self, paths: Sequence[str], test_file: str) -> None:
        if test_file:
            self.test_edits = self.test_edits + 1 if test_file == self.test_file else 1
            self.test_file = test_file
        elif not all(map(_is_documentation, paths)):
            self.test_edits = 0
            self.code_edits += 1
            self.untested += 1

    def _hints(self, history: History, mode: Mode, changes: Sequence[int], calls: int) -> Iterator[tuple[str, str]]:
        edits = (each for each in history.backwards() if each.effect == Effect.EDIT and each.result is not None)
        if (failed := len(list(takewhile(lambda each: not each.edited, edits)))) >= _FAILED_EDITS:
            yield "edit_failures", f"{failed} edits in a row failed. Read the lines again{self._with(Kind.READ)} first."
        if len(changes) >= _MODE_CHANGES and calls - changes[-_MODE_CHANGES] <= _MODE_CALLS:
            yield "mode_flapping", f"The mode keeps changing. Finish what `{mode.name}` is for before you leave it."
        if self.test_edits >= _TEST_EDITS and mode.name != "test":
            said = f"You have edited {self.test_file} {self.test_edits} times and the code not once."
            yield "test_edits", f"{said} Check that the fault is not in the code."
        if self.untested >= _UNTESTED_EDITS and not mode.read_only:
            yield "untested", f"You have made {self.untested} edits without running a test. Run the tests now."
        if self.code_edits >= _CODE_EDITS and not self.met_tests and not mode.read_only:
            yield "code_first", "You are changing code and have not looked at a test. Find or write one that fails."
        if history.tally.exploring >= _LOOKS and not mode.read_only:
            yield "analysis", f"You have read and searched {history.tally.exploring} times in a row. Try a change."
        if self.single_reads >= _SINGLE_READS:
            search = f", or narrow it down{self._with(Kind.SEARCH)}" if Kind.SEARCH in self.tools else ""
            yield "single_reads", f"You are reading one file at a time. Ask for several in one step{search}."
        if self.shell_uses >= _SHELL_USES:
            yield "shell_use", f"You have a tool for this: use {self.tools[self.shell_kind]} in place of the shell."

    def _with(self, kind: Kind) -> str:
        return f" with {self.tools[kind]}" if kind in self.tools else ""


def _is_documentation(path: str) -> bool:
    return any(covers(f"**/{glob.removeprefix('**/')}", path) for glob in DOC_PATHS)
