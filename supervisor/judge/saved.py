"""The judge's state on its way to and from plain data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

from guardrun.supervisor.judge.detectors.context import Context
from guardrun.supervisor.judge.detectors.narration import Narration
from guardrun.supervisor.judge.history import History

_SCALARS = frozenset({int, float, bool, str, type(None)})
_T = TypeVar("_T")


class Agent:
    """What is known of the main agent or of one subagent."""

    def __init__(self, saved: Mapping[str, Any]) -> None:
        self.history = History(saved.get("history"))
        self.narration = restored(Narration(), saved.get("narration", {}))
        self.context = restored(Context(), saved.get("context", {}))

    def dump(self) -> dict[str, Any]:
        return {"history": self.history.dump(), "narration": vars(self.narration), "context": vars(self.context)}


def restored(fresh: _T, saved: Mapping[str, Any]) -> _T:
    vars(fresh).update(saved)
    return fresh


def copied(value: Any) -> Any:
    """A deep copy in JSON's own types."""
    if isinstance(value, list | tuple):
        if _SCALARS.issuperset(map(type, value)):  # Every hook copies the state twice.
            return list(value)
        return [item if type(item) in _SCALARS else copied(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): copied(item) for key, item in value.items()}
    return str(value) if isinstance(value, str) else value
