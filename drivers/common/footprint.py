"""What an agent needs of the machine when it is confined, and what of its own is kept from other agents."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from guardrun.drivers.common.shapes import Json, obj


class Surroundings(NamedTuple):
    """Where an agent is about to run."""

    program: str
    env: Mapping[str, str]
    workspace: str
    agent_args: Sequence[str]
    read: Callable[[str], str]  # A file's text, or nothing.
    model: str = ""  # As --model gives it.
    find: Callable[[str], list[str]] = lambda _: []  # The paths that match a glob.

    def in_home(self, *names: str) -> str:
        return os.path.join(self.env.get("HOME") or os.path.expanduser("~"), *names)

    def folder(self, variable: str, usual: str) -> str:
        """A folder in the home, unless the variable moves it."""
        return os.path.join(self.workspace, self.env.get(variable) or self.in_home(usual))

    def values_of(self, *flags: str) -> list[str]:
        """What the user's arguments give these flags, as `--flag VALUE`, `--flag=VALUE` or `-fVALUE`."""
        found = []
        for word, following in zip(self.agent_args, [*self.agent_args[1:], ""], strict=False):
            name, is_joined, value = word.partition("=")
            if name in flags:
                found.append(value if is_joined else following)
            elif word[:2] in flags:
                found.append(word[2:])
        return found

    def table(self, path: str) -> Json:
        """A JSON or TOML file. One that is not valid is the agent's to complain of."""
        import tomllib  # Hooks import this module, and read no settings.

        try:
            return obj((tomllib.loads if path.endswith(".toml") else json.loads)(self.read(path)))
        except (ValueError, RecursionError):
            return {}


class Cloud(NamedTuple):
    """A cloud that serves models, so that its credentials can be an agent's own."""

    variables: str  # A glob.
    folder: str  # In the home.


AWS, GOOGLE, AZURE = Cloud("AWS_*", ".aws"), Cloud("GOOGLE_*", ".config/gcloud"), Cloud("AZURE_*", ".azure")


class Footprint(NamedTuple):
    folders: Sequence[str]  # Its state.
    logins: Sequence[str]
    settings: Sequence[str]  # Where its hooks are declared, or can be switched off.
    variables: Sequence[str]  # Globs of those that hold its credentials.
    clouds: Sequence[Cloud] = ()  # Those that the user has it use.
    files: Mapping[str, str] = {}  # State outside its folders, with the text to start a missing one from.
    temporary_folders: Mapping[str, str] = {}  # Those that TMPDIR does not move, by the variable that does.
    opens: Sequence[str] = ()  # Files that it must be able to open, so that a hidden one has to read as empty.
    objection: str = ""  # Why it must not be confined as the user has set it up, and the choices.
    replaces_sandbox: bool = False  # Unconfined, it has a sandbox of its own, without the network.
