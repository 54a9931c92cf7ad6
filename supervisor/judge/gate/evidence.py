"""What the whole run has really done: its changes, its checks, and what it was kept from doing."""

import posixpath
import re
from collections.abc import Collection
from typing import Any, NamedTuple

from guardrun.drivers.events import Kind, ToolCall, ToolResult
from guardrun.supervisor.judge.access.approvals import within_workspace
from guardrun.supervisor.judge.analysis.bash import UNKNOWN_PATH
from guardrun.supervisor.judge.analysis.call import Intent
from guardrun.supervisor.judge.analysis.check_output import CheckResult, echoed_status, summarised
from guardrun.supervisor.judge.analysis.checks import Check
from guardrun.supervisor.judge.analysis.programs import LOOKING, AnalysedCommand, Effect
from guardrun.supervisor.judge.analysis.result import cleaned
from guardrun.supervisor.judge.digests import Memory, digest
from guardrun.supervisor.judge.saved import Columns

_MAX_OPEN = 64
_MAX_STATES = 16
_INERT = (
    r"(?i).*(\.(md|rst|adoc|log|out|pyc)|(^|/)(readme|changelog|changes|notes|license)(\.txt)?|__pycache__/?|_cache/?)"
)
_SANDBOX_DOWN = (
    r"(?im)^.{0,80}(bwrap: |sandbox-exec: |landlock|seccomp|sandbox.{0,30}(fail|error|unavailable)|failed to spawn)"
)
_WRITE_DENIED = r"(?i)read-only (sandbox|file system)|rejected by user approval|writing is blocked"
_NOT_INSTALLED = r"(?m)command not found|: not found$|No module named \w+$|Missing script|No rule to make target"


class Checked(NamedTuple):
    """The latest check of one kind."""

    verdict: str
    label: str
    changes: int  # How many changes came before it.


class _Open(NamedTuple):
    """A call whose result has not come."""

    label: str
    effect: str
    shell: bool
    checks: dict[str, str]  # Kind: "sole", "decisive", "echoed" or "masked", by whose status the result carries.
    changes: int  # How many changes its checks see.
    matters: bool = False  # It was counted as a change, in the hope that it lands.
    counted: bool = True  # As tried.


_STORED_CHECK = Columns(Checked, "verdict label changes")
_STORED_CALL = Columns(_Open, "label effect shell checks changes matters counted")


class Evidence:
    def __init__(self, workspace: str, saved: dict[str, Any] | None = None) -> None:
        saved = saved or {}
        self._workspace = workspace
        self.checks = {kind: _STORED_CHECK.load(row) for kind, row in saved.get("checks", {}).items()}  # Latest last.
        self.changes: int = saved.get("changes", 0)  # That could alter a check's result.
        self.changed_files: bool = saved.get("changed_files", False)
        self._open = {call_id: _STORED_CALL.load(row) for call_id, row in saved.get("open", {}).items()}
        self._tried: dict[str, int] = dict(saved.get("tried", {"edit": 0, "command": 0}))
        self._thwarted: dict[str, int] = dict(saved.get("thwarted", {"edit": 0, "command": 0}))
        self._has_read: bool = saved.get("has_read", False)  # Other agents read by command.
        self._sandbox_error: str = saved.get("sandbox_error", "")
        self._own_refusal: str = saved.get("own_refusal", "")  # By the agent's policy or the user's hook.
        self._watching: bool = saved.get("watching", False)  # The workspace's digest is known.
        self._suspect: str | None = saved.get("suspect")  # A call that would explain a change in that digest.
        self._stashed: bool = saved.get("stashed", False)
        self._own_files = Memory(64, saved.get("own_files", ()))
        self._states: dict[str, int] = dict(saved.get("states", {}))  # By the workspace's digest: the changes by then.

    def dump(self) -> dict[str, Any]:
        return {
            "checks": {kind: _STORED_CHECK.dump(checked) for kind, checked in self.checks.items()},
            "changes": self.changes,
            "changed_files": self.changed_files,
            "open": {call_id: _STORED_CALL.dump(call) for call_id, call in self._open.items()},
            "tried": dict(self._tried),
            "thwarted": dict(self._thwarted),
            "has_read": self._has_read,
            "sandbox_error": self._sandbox_error,
            "own_refusal": self._own_refusal,
            "watching": self._watching,
            "suspect": self._suspect,
            "stashed": self._stashed,
            "own_files": self._own_files.dump(),
            "states": dict(self._states),
        }

    def note_call(self, call: ToolCall, intent: Intent, *, unapproved: bool, blocked: bool) -> None:
        shell, edit = call.kind == Kind.SHELL, intent.effect == Effect.EDIT
        opened = _Open(intent.label, intent.effect, shell, _statuses(intent.deeds), self.changes)
        if blocked and not unapproved:  # It counts only in a recording, where its real result still comes.
            self._keep(call.id, opened._replace(counted=False))
            return
        self._count(self._tried, edit=edit, command=shell)
        if unapproved:
            self._count(self._thwarted, edit=edit, command=shell)
            return
        self._has_read |= call.kind in (Kind.READ, Kind.SEARCH)
        altering = [self._alters_code(deed) for deed in intent.deeds]
        matters = any(altering) if shell else edit and self._any_matters(intent.paths)
        checks = _statuses(intent.deeds, skip=self._on_stashed_code(intent.deeds, matters))
        if opened.checks:
            self._suspect = None  # What a check leaves behind does not outdate it.
        elif matters or intent.effect == Effect.UNKNOWN:
            self._suspect = call.id
        if edit and ("content" in call.args or any(deed.command.redirects for deed in intent.deeds)):
            self._own_files.learn(digest(posixpath.basename(path)) for path in intent.paths)
        # Where the workspace can be asked, it says whether a command changed anything.
        matters = matters and not (shell and self._watching and not opened.checks)
        self.changes += matters
        last_check = max((at for at, deed in enumerate(intent.deeds) if deed.checks), default=len(altering))
        outdated = any(altering[last_check + 1 :])
        self._keep(call.id, opened._replace(checks=checks, changes=self.changes - outdated, matters=matters))

    def note_result(self, result: ToolResult) -> None:
        if (call := self._open.pop(result.id, None)) is None or not self._note_effect(call, result):
            return
        for kind, status in call.checks.items():
            self._conclude(kind, _verdict(Check(kind), status, result, cleaned(result.output)), call)
        if call.shell and call.effect == Effect.UNKNOWN:
            self._note_unknown_runner(call, result)
        if call.effect in (*LOOKING, Effect.WAIT):  # As in `pytest > log &`, and later `tail log`.
            for kind, checked in self.checks.items():
                if checked.verdict == CheckResult.MASKED and (late := summarised(Check(kind), cleaned(result.output))):
                    self.checks[kind] = checked._replace(verdict=late)

    def note_workspace(self, state: int | None, *, changed: bool) -> None:
        self._watching = state is not None
        if changed and self._suspect is not None:
            self.changes += 1
            self.changed_files = True
        if self._suspect not in self._open:
            self._suspect = None
        if state is not None and not self._stashed and not any(call.matters for call in self._open.values()):
            self._note_state(str(state))

    def no_work(self, barred_by: str = "") -> str | None:
        """`barred_by` is what last refused an edit, if that was not an approval."""
        if self.changed_files:
            return None
        every = {what for what, tried in self._tried.items() if 0 < tried == self._thwarted[what]}
        if every and self._sandbox_error:
            return (
                f"No command could start, because the agent's sandbox failed ({self._sandbox_error}). "
                "Run it where the sandbox works, or loosen the sandbox with --agent-arg."
            )
        if every and self._own_refusal:
            what = "edit" if "edit" in every else "command"
            return f"Every {what} was refused, and not by guard. The agent itself said: {self._own_refusal}"
        if every and barred_by:
            return f"Every edit that the agent tried was refused, the last by {barred_by}. `guard audit` says why."
        if "edit" in every:
            return "Every edit that the agent tried was refused. Allow edits with --approve edits, or all with --yolo."
        if "command" in every and not self._has_read:
            return "Every command that the agent tried was refused. Allow some with --allow GLOB, or all with --yolo."
        return None

    def _note_state(self, state: str) -> None:
        """Back at the content that a check ran on, as when what it left behind is cleared away, the check holds."""
        then = self._states.pop(state, None)
        for kind, checked in self.checks.items():
            if checked.changes == then:
                self.checks[kind] = checked._replace(changes=self.changes)
        self._states[state] = self.changes
        if len(self._states) > _MAX_STATES:
            del self._states[next(iter(self._states))]

    def _note_effect(self, call: _Open, result: ToolResult) -> bool:
        """Note whether a call landed, and return whether it so much as started."""
        edit = call.effect == Effect.EDIT
        complaint = result.output[:500] if result.ok is False else ""
        if sandbox := call.shell and re.search(_SANDBOX_DOWN, complaint):
            self._sandbox_error = complaint[sandbox.start() :].partition("\n")[0][:160]
        if result.refused and call.counted and (edit or call.shell) and not result.refused_by_guard:
            self._own_refusal = result.output.partition("\n")[0][:200]
        started = not result.refused and not sandbox
        denied = not started or re.search(_WRITE_DENIED, complaint) is not None
        if call.counted:
            self._count(self._thwarted, edit=edit and denied, command=call.shell and not started)
        landed = not denied and (result.ok is not False or call.shell)
        if call.matters and not landed and call.changes == self.changes:
            self.changes -= 1
        self.changed_files |= edit and landed and (call.matters or not call.shell)
        return started

    def _note_unknown_runner(self, call: _Open, result: ToolResult) -> None:
        """A command that prints a test runner's summary has run tests, whatever its name."""
        verdict, last = summarised(Check.TEST, cleaned(result.output[-500:])), self.checks.get(Check.TEST)
        again = last is not None and last.label == call.label
        if verdict and not self._stashed and (again or (verdict == CheckResult.PASSED and result.ok is not False)):
            self._conclude(Check.TEST, verdict, call)
            self._suspect = None

    def _conclude(self, kind: str, verdict: CheckResult, call: _Open) -> None:
        self.checks.pop(kind, None)
        self.checks[kind] = Checked(verdict, call.label, call.changes)

    def _on_stashed_code(self, deeds: tuple[AnalysedCommand, ...], changes_code: bool) -> set[int]:
        """Which commands run while the agent's work is set aside, to see what failed without it."""
        self._stashed &= not changes_code
        aside = set()
        for position, deed in enumerate(deeds):
            if _is_stash(deed):
                self._stashed = self.changed_files and {"pop", "apply", "drop", "clear"}.isdisjoint(deed.argv)
            elif self._stashed:
                aside.add(position)
        return aside

    def _keep(self, call_id: str, call: _Open) -> None:
        self._open[call_id] = call
        if len(self._open) > _MAX_OPEN:
            del self._open[next(iter(self._open))]

    def _alters_code(self, deed: AnalysedCommand) -> bool:
        keeps_a_log = deed.effect == Effect.CHECK or (deed.program == "tee" and not deed.command.stdin)
        if keeps_a_log or deed.program == "mkdir" or _is_stash(deed):
            return False
        if (
            deed.program == "rm"
            and deed.paths
            and all(digest(posixpath.basename(path)) in self._own_files for path in deed.paths)
        ):
            return False  # Clearing away its own scratch files.
        return (deed.effect == Effect.EDIT or bool(deed.writes)) and self._any_matters(deed.writes)

    def _any_matters(self, paths: tuple[str, ...]) -> bool:
        return any(self._matters(path) for path in paths or (UNKNOWN_PATH,))

    def _matters(self, path: str) -> bool:
        scratch = self._workspace and path.startswith("/tmp/") and within_workspace(path, self._workspace) is None
        return not scratch and not re.fullmatch(_INERT, path[-200:])

    @staticmethod
    def _count(counts: dict[str, int], *, edit: bool, command: bool) -> None:
        counts["edit"] += edit
        counts["command"] += command


def _is_stash(deed: AnalysedCommand) -> bool:
    return deed.effect == Effect.EDIT and deed.argv[:2] == ("git", "stash")


def _statuses(deeds: tuple[AnalysedCommand, ...], skip: Collection[int] = ()) -> dict[str, str]:
    working = [deed for deed in deeds if deed.effect != Effect.NO_OP and deed.command.decisive]
    statuses: dict[str, str] = {}
    for position, deed in enumerate(deeds):
        if not deed.checks or position in skip:
            continue
        rest = deeds[position + 1 :]
        if deed.command.decisive:
            status = "sole" if len(working) == 1 else "decisive"
        elif len(rest) == 1 and rest[0].program == "echo" and "$?" in rest[0].argv[-1] and not deed.command.background:
            status = "echoed"
        else:
            status = "masked"
        for kind in sorted(deed.checks):
            statuses[kind] = "masked" if statuses.get(kind) == "masked" else status
    return statuses


def _verdict(kind: Check, status: str, result: ToolResult, output: str) -> CheckResult:
    summary = summarised(kind, output)
    if summary == CheckResult.EMPTY:
        return summary
    if result.background or status == "masked":
        return summary or CheckResult.MASKED
    if status == "echoed":
        return summary or echoed_status(output) or CheckResult.MASKED
    if result.ok is None:
        return summary or CheckResult.UNRECORDED
    if result.ok:  # A wrapper script may swallow the status that the runner printed.
        return CheckResult.FAILED if summary == CheckResult.FAILED and kind == Check.TEST else CheckResult.PASSED
    if summary is None and re.search(_NOT_INSTALLED, output[-500:]):
        return CheckResult.EMPTY
    return summary if summary and status == "decisive" else CheckResult.FAILED
