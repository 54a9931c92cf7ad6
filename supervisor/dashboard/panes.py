"""Watching tmux panes, for agents that have no hooks. It sees a command only once that is on the screen."""

from __future__ import annotations

import difflib
import re
import subprocess
from collections.abc import Callable, Iterator, Sequence

from guardrun.drivers.events import Kind, ToolCall
from guardrun.reports.endings import UsageError
from guardrun.supervisor.judge.access.rules import ruleset
from guardrun.supervisor.judge.access.rules.rule import Hit
from guardrun.supervisor.judge.access.settings import AccessSettings
from guardrun.supervisor.judge.analysis.call import analyse
from guardrun.supervisor.judge.analysis.paths import Places

_SCROLLBACK = 1000  # Lines. More than this between two looks are not all seen.
_MAX_LINE = 4000
_TMUX_SECONDS = 10
# What shells and agents put around a command that they show.
_SHOWN = r"[^\w/~.(:]*(?:(?:Bash|Shell)\((?P<call>.*)\)|(?:(?:Ran|Running|Executing|Shell):? +)?(?P<bare>.*?))[ │]*"
_PROMPT = r"(?:\(\S+\) )?(?:\[[^\]]*\]|\S+@\S+(?: \S+)?|\S*) ?[$#%\u276f] (.*)"


class PaneGone(Exception):
    pass


class Tmux:
    def __init__(self, socket: str | None) -> None:
        self._command = ["tmux", "-S", socket] if socket else ["tmux"]

    def run(self, *arguments: str) -> str:
        try:
            done = subprocess.run(
                [*self._command, *arguments], stdin=subprocess.DEVNULL, capture_output=True, timeout=_TMUX_SECONDS
            )
        except FileNotFoundError:
            raise UsageError("tmux is not on PATH. Install it.") from None
        except subprocess.TimeoutExpired:
            raise UsageError(f"tmux did not answer in {_TMUX_SECONDS} seconds. Check its server.") from None
        if done.returncode:
            raise PaneGone(done.stderr.decode(errors="replace").strip())
        return done.stdout.decode(errors="replace")


class Pane:
    def __init__(self, tmux: Tmux, target: str, redact: Callable[[str], str]) -> None:
        """What the pane shows already is not new."""
        self._tmux, self._redact = tmux, redact
        try:
            tmux.run("capture-pane", "-p", "-t", target)  # display-message would fall back on another pane.
            facts = tmux.run("display-message", "-p", "-t", target, "#D #{pane_current_path}")
            self.id, _, self.folder = facts.strip().partition(" ")
            self._lines = self._capture()
        except PaneGone as error:
            raise UsageError(f"cannot watch {target!r}: {error}. `tmux list-panes -a` lists the panes.") from None
        self._found_in_last: set[str] = set()

    def look(self, policy: AccessSettings) -> list[Hit]:
        before, self._lines = self._lines, self._capture()
        hits = []
        for at in _new(before, self._lines):
            line = self._lines[at]
            found = {hit.rule: hit for hit in hits_in_line(self._redact(line)[:_MAX_LINE], self.folder, policy)}
            # A line that is being typed or streamed comes up again each time that it grows.
            grew = bool(before) and line.startswith(before[-1]) and line != before[-1]
            hits += [hit for name, hit in found.items() if not (grew and name in self._found_in_last)]
            if at == len(self._lines) - 1:
                self._found_in_last = set(found)
        return hits

    def interrupt(self) -> bool:
        """Interrupt the pane, and say whether tmux took the request. What the program makes of it cannot be known."""
        try:
            self._tmux.run("send-keys", "-t", self.id, "C-c")
        except PaneGone:
            return False
        return True

    def _capture(self) -> list[str]:
        shown = self._tmux.run("capture-pane", "-p", "-J", "-S", f"-{_SCROLLBACK}", "-t", self.id)
        # A terminal echoes guard's own interrupt after the line that caused it.
        return [line for line in (each.replace("^C", "").rstrip() for each in shown.split("\n")) if line]


def hits_in_line(line: str, folder: str, policy: AccessSettings) -> Iterator[Hit]:
    prompt, shown = re.fullmatch(_PROMPT, line), re.fullmatch(_SHOWN, line)
    command = prompt[1] if prompt else (shown["call"] or shown["bare"]) if shown else line
    analysis = analyse(ToolCall("", "pane", Kind.SHELL, {"command": command}), folder)
    yield from (
        *ruleset.default_hits(analysis, Places(folder, {}), policy),
        *ruleset.own_hits(analysis, policy),
        *ruleset.result_hits(line, policy),
    )


def _new(before: Sequence[str], after: Sequence[str]) -> list[int]:
    """Where the lines are that were not there before, however the rest has scrolled or been redrawn."""
    if after[: len(before)] == before:
        return list(range(len(before), len(after)))
    changes = difflib.SequenceMatcher(None, before, after).get_opcodes()
    return [at for tag, _, _, start, end in changes if tag != "equal" for at in range(start, end)]
