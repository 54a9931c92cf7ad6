"""A digest of the changes that could alter a check's result."""

from guardrun.supervisor.journal.entries import FileEntry, digest_of
from guardrun.supervisor.journal.journal import Journal
from guardrun.supervisor.judge.analysis.bash import UNKNOWN_PATH
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.programs import Effect
from guardrun.supervisor.judge.gate.files import is_inert


class SourceDigest:
    """It leaves out notes, and the files that checks create. A file that was there and that a check rewrites counts."""

    def __init__(self) -> None:
        self._litter: set[str] = set()
        self._known: dict[str, FileEntry | None] = {}
        self._checking: CallAnalysis | None = None  # The latest call, if all that it runs is checks.
        self._of, self._digest = "", ""

    def expect(self, call: CallAnalysis) -> None:
        if call.checks and all(command.effect != Effect.UNKNOWN for command in call.direct_commands):
            self._checking = call
        elif call.writes or call.acts:
            self._checking = None

    def of(self, journal: Journal) -> str:
        """As of the journal's last look. It is empty while there are no such changes."""
        if (whole := journal.digest()) != self._of:
            self._of, self._digest = whole, self._worked_out(journal)
        return self._digest

    def _worked_out(self, journal: Journal) -> str:
        work = {path: each for path, each in journal.everyones_changes().items() if each.is_work and not is_inert(path)}
        for path, change in work.items():
            if path in self._known and self._known[path] == change.after:
                continue
            is_new = change.before is None and not change.edited and (path not in self._known or path in self._litter)
            if is_new and self._is_by_check(path):
                self._litter.add(path)
            else:
                self._litter.discard(path)
        self._known = {path: change.after for path, change in work.items()}
        source = {path: after for path, after in self._known.items() if path not in self._litter}
        return digest_of(source) if source else ""

    def _is_by_check(self, path: str) -> bool:
        if self._checking is None:
            return False
        others = [command for command in self._checking.commands if not command.checks and command.program != "tee"]
        written = [write for command in others for write in command.writes]
        name = path.rpartition("/")[2]
        return all(not write.glob and write.path.rpartition("/")[2] not in (name, UNKNOWN_PATH) for write in written)
