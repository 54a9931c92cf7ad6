"""What the run has changed, put into its report and its patch."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import trio

from guardrun.reports import folders
from guardrun.reports.redaction.redactor import Redactor
from guardrun.reports.report import TestChanges
from guardrun.supervisor.live.process.processes import Processes
from guardrun.supervisor.live.spec import RunSpec
from guardrun.supervisor.live.workspace.outputs import output_files
from guardrun.supervisor.live.workspace.protection import Protection
from guardrun.supervisor.live.workspace.snapshot import MAX_PATCH, Difference, Snapshot
from guardrun.supervisor.live.workspace.tampering import tampering
from guardrun.supervisor.live.workspace.tracker import Workspace

_SNAPSHOT_SECONDS = 60
_LISTED = 5000
_REDACTED = (
    "# guard redacted secrets in this patch, so it may not apply, and what it applies is not the whole change.\n"
)


@dataclass(frozen=True)
class Stock:
    """How the workspace differs from its start."""

    changed_files: list[str] = field(default_factory=list)
    protected_changes: list[str] = field(default_factory=list)
    test_changes: TestChanges = field(default_factory=TestChanges)
    is_complete: bool = False  # False if it was cut short, so that more may have changed.


class Changes:
    def __init__(
        self, workspace: Workspace, snapshot: Snapshot, protection: Protection | None, note: Callable[[str], None]
    ) -> None:
        self.workspace = workspace
        self.stock = Stock()
        self._snapshot, self._protection, self._note = snapshot, protection, note
        self._difference: Difference | None = None

    @classmethod
    async def from_now(cls, processes: Processes, spec: RunSpec, folder: Path, note: Callable[[str], None]) -> Changes:
        """What is in the tree already is not the agent's. `folder` is the run's."""
        root, protect = spec.workspace, spec.settings.protect
        own_files = await trio.to_thread.run_sync(_own_files, root, folder, folders.RunIndex(spec.state).root)
        snapshot, use_git = Snapshot(processes, root, own_files), False
        with trio.move_on_after(_SNAPSHOT_SECONDS):
            use_git = await snapshot.locate()
        workspace = Workspace(root, use_git=use_git, own_files=own_files)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(lambda: trio.to_thread.run_sync(workspace.begin, abandon_on_cancel=True))
            with trio.move_on_after(_SNAPSHOT_SECONDS):
                if use_git:
                    await snapshot.begin()
        if workspace.files is None:
            note("The workspace has too many files to watch, so changes made through the shell go unseen.")
        protection = None
        if protect:
            protection = await trio.to_thread.run_sync(Protection, workspace, protect, abandon_on_cancel=True)
            for glob in protection.unmatched():
                note(f"No file matches --protect {glob} yet. Globs are relative to the workspace.")
        return cls(workspace, snapshot, protection, note)

    async def take_stock(self) -> None:
        """Bring `stock` up to date, the most urgent part first, as this may be cancelled."""
        self.stock, self._difference = replace(self.stock, is_complete=False), None
        await trio.to_thread.run_sync(self.workspace.look, abandon_on_cancel=True)
        statuses, protected = self.workspace.changes(), []
        if self._protection:
            protected = await trio.to_thread.run_sync(self._protection.changes, abandon_on_cancel=True)
        self.stock = Stock(sorted(statuses)[:_LISTED], protected)
        with trio.move_on_after(_SNAPSHOT_SECONDS):
            self._difference = await self._snapshot.difference()
        if self._difference:
            statuses = self._difference.statuses | self.workspace.changes(hidden_from_git=True)
        patch = self._difference.patch if self._difference else None
        tests = tampering(statuses, (patch or b"").decode(errors="replace"))
        self.stock = Stock(sorted(statuses)[:_LISTED], protected, tests, is_complete=True)

    def patch(self, redactor: Redactor) -> bytes | None:
        if self._difference is None and self.workspace.use_git:
            self._note("git failed or took too long, so no patch was saved. The changes are in the workspace.")
        if not self._difference or not self._difference.statuses:
            return None
        if self._difference.patch is None:
            self._note(f"The changes are over {MAX_PATCH >> 20} MiB, so no patch was saved.")
            return None
        patch = self._difference.patch.decode(errors="surrogateescape")
        if (redacted := redactor.redact(patch)) != patch:
            patch = _REDACTED + redacted
        return patch.encode(errors="surrogateescape")


def _own_files(root: Path, run_folder: Path, run_index: Path) -> tuple[str, ...]:
    """Each with a closing slash, so that it stands for a file or a whole folder."""
    report = run_folder / folders.REPORT
    paths = (run_folder, run_index, report, folders.temporary_for(report), run_folder / folders.EVENTS, *output_files())
    return tuple(f"{path.relative_to(root)}/" for path in map(Path.resolve, paths) if root in path.parents)
