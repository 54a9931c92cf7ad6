"""Which files could alter a check's result, and which are only notes, leftovers or the agent's throwaway scripts."""

import posixpath
import re
from collections.abc import Mapping
from typing import Any

from guardrun.supervisor.judge.analysis.arguments import leaves
from guardrun.supervisor.judge.analysis.behaviour import writes_files
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.programs import RUNNING, Effect
from guardrun.supervisor.judge.digests import Memory, digest

_INERT = (
    r"(?i).*(\.(md|rst|adoc|log|out|pyc|bak|orig|rej|swp|tmp)|~|__pycache__/?|_cache/?|\.egg-info/?"
    r"|(^|/)((readme|changelog|changes|notes|license)(\.txt)?|\.coverage|htmlcov/?|\.ds_store))"
)
_THROWAWAY = r"(?i)(.*[-_.])?(repro|reproduce|reproduction|scratch|debug|te?mp|probe|demo|verify|try)\d*([-_.].*)?"
_CAN_FAIL = r"(?i)assert|raise|throw|exit|expect|panic|fail|fatal|should|unittest|pytest|doctest|set -e|\btest\b"


def is_inert(path: str) -> bool:
    return re.fullmatch(_INERT, path[-200:]) is not None


def is_named_as_throwaway(path: str) -> bool:
    return re.fullmatch(_THROWAWAY, posixpath.basename(path)[:200]) is not None


class OwnFiles:
    """The files that the agent wrote whole, by their names without folder and extension."""

    def __init__(self, saved: Mapping[str, Any]) -> None:
        self._written = Memory(64, saved.get("own_files", ()))
        self._run = Memory(64, saved.get("own_scripts", ()))
        self._toothless: list[int] = list(saved.get("toothless", ()))  # Scripts with no way to fail but a crash.
        self._patching: list[int] = list(saved.get("patching", ()))  # Scripts that write files.

    def dump(self) -> dict[str, Any]:
        scripts = {"own_scripts": self._run.dump(), "toothless": self._toothless, "patching": self._patching}
        return {"own_files": self._written.dump(), **scripts}

    def __contains__(self, path: object) -> bool:
        return _key(str(path)) in self._written

    def note(self, call: CallAnalysis) -> None:
        if call.effect == Effect.EDIT:
            self._note_edit(call)
        for command in call.direct_commands:
            if command.effect in RUNNING:
                self._run.learn(_key(word) for word in command.argv[:4] if "." in word and word in self)

    def is_scratch(self, path: str) -> bool:
        """Whether nothing else is likely to need it. A module that the agent added is its own too, but is needed."""
        is_source = re.search(r"\.(py|[cm]?[jt]sx?|rb|php|go|rs|java|c|h|cc|cpp|sh|json|toml|ya?ml)$", path)
        is_test = re.search(r"(?i)(^|[-_./])(tests?|check)[-_.]", path[-200:])
        return path in self and bool(not is_source or is_test or is_named_as_throwaway(path) or _key(path) in self._run)

    def only_prints(self, path: str) -> bool:
        return _key(path) in self._toothless

    def patches(self, path: str) -> bool:
        """Whether this is a script that rewrites files. One that reproduces a bug writes only its own."""
        return _key(path) in self._patching and not is_named_as_throwaway(path)

    def _note_edit(self, call: CallAnalysis) -> None:
        keys = [_key(path) for path in call.identity.paths]
        said = [command.command.stdin or " ".join(command.argv) for command in call.commands if command.writes]
        text = " ".join(said or (value for key, value in leaves(call.call.args) if "path" not in key))
        is_whole = "content" in call.call.args or any(command.redirections for command in call.direct_commands)
        self._toothless = [key for key in self._toothless if key not in keys]
        if is_whole or "*** Add File" in text:
            self._written.learn(keys)
            if writes_files(text):
                self._patching = [*self._patching, *keys][-16:]
            if not re.search(_CAN_FAIL, text):
                self._toothless = [*self._toothless, *keys][-16:]


def _key(path: str) -> int:
    return digest(posixpath.splitext(posixpath.basename(path))[0])
