"""Taking back what an agent writes into a project's settings merely by starting. It would pass for work."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

from guardrun.drivers.common.jsonc import settings_in


class Stamps:
    def __init__(self, keys: Mapping[str, str]) -> None:
        """`keys` has, for each JSON file, the key that the agent adds if it is missing. Make this before it starts."""
        self._originals: dict[Path, tuple[str, bytes]] = {}
        for name, key in keys.items():
            with contextlib.suppress(OSError, ValueError):
                if (path := Path(name)).is_file() and key not in _parsed(content := path.read_bytes()):
                    self._originals[path] = key, content

    def __bool__(self) -> bool:
        return bool(self._originals)

    def remove(self) -> None:
        """Put back each file that has gained its key and nothing else."""
        for path, (key, original) in self._originals.items():
            with contextlib.suppress(OSError, ValueError):
                now = _parsed(path.read_bytes()) if path.is_file() else {}
                if now.pop(key, None) is not None and now == _parsed(original):
                    path.write_bytes(original)


def _parsed(content: bytes) -> dict[str, object]:
    return dict(settings_in(content.decode("utf-8-sig")))
