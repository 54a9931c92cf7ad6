"""What the run has changed, put into its report and its patch."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import trio

from guardrun.reports import folders
from guardrun.supervisor.live.process.processes import Processes
from guardrun.supervisor.live.sinks.recorder import RunRecorder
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


class Changes:
    def __init__(
        self, record: RunRecorder, workspace: Workspace, snapshot: Snapshot, protection: Protection | None
    ) -> None:
        self.workspace = workspace
        self._record = record
        self._snapshot = snapshot
        self._protection = protection
        self._difference: Difference | None = None

    @classmethod
    async def from_now(cls, processes: Processes, record: RunRecorder, root: Path, protect: Sequence[str]) -> Changes:
        """What is in the tree already is not the agent's."""
        own_files = _own_files(root, record.folder, record.index.root)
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
            record.note("The workspace has too many files to watch, so changes made through the shell go unseen.")
        protection = None
        if protect:
            protection = await trio.to_thread.run_sync(Protection, workspace, protect, abandon_on_cancel=True)
            for glob in protection.unmatched():
                record.note(f"No file matches --protect {glob} yet. Globs are relative to the workspace.")
        return cls(record, workspace, snapshot, protection)

    async def update(self) -> None:
        report, self._difference = self._record.report, None
        await trio.to_thread.run_sync(self.workspace.look, abandon_on_cancel=True)
        if self._protection:
            report.protected_changes = await trio.to_thread.run_sync(self._protection.changes, abandon_on_cancel=True)
        statuses = self.workspace.changes()
        report.changed_files = sorted(statuses)[:_LISTED]  # In case git takes too long.
        with trio.move_on_after(_SNAPSHOT_SECONDS):
            self._difference = await self._snapshot.difference()
        if self._difference:
            statuses = self._difference.statuses | self.workspace.changes(hidden_from_git=True)
        patch = self._difference.patch if self._difference else None
        report.changed_files = sorted(statuses)[:_LISTED]
        report.test_changes = tampering(statuses, (patch or b"").decode(errors="replace"))

    def save_patch(self) -> None:
        if self._difference is None and self.workspace.use_git:
            self._record.note("git failed or took too long, so no patch was saved. The changes are in the workspace.")
        if not self._difference or not self._difference.statuses:
            return
        if self._difference.patch is None:
            self._record.note(f"The changes are over {MAX_PATCH >> 20} MiB, so no patch was saved.")
            return
        patch = self._difference.patch.decode(errors="surrogateescape")
        if (redacted := self._record.redactor.redact(patch)) != patch:
            patch = _REDACTED + redacted
        self._record.write(folders.PATCH, patch.encode(errors="surrogateescape"))


def _own_files(root: Path, run_folder: Path, run_index: Path) -> tuple[str, ...]:
    """Each with a closing slash, so that it stands for a file or a whole folder."""
    report = run_folder / folders.REPORT
    paths = (run_folder, run_index, report, folders.temporary_for(report), run_folder / folders.EVENTS, *output_files())
    return tuple(f"{path.relative_to(root)}/" for path in map(Path.resolve, paths) if root in path.parents)
