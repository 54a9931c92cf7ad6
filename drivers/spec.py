"""What guard knows about one agent. Each agent's folder fills this in, in its own `spec.py`.

Every hook imports every spec. So a spec holds plain values, and imports the rest in the function that needs it.
Annotations are not postponed here, as a NamedTuple would compile each one.
"""

import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from guardrun.drivers.base import Driver
    from guardrun.drivers.common.dialect import Dialect
    from guardrun.drivers.common.footprint import Footprint, Surroundings
    from guardrun.drivers.common.formats import Format
    from guardrun.drivers.common.preflight import Preflight
    from guardrun.drivers.common.shapes import Json
    from guardrun.drivers.events import Kind, QuotaSeen
    from guardrun.drivers.scripting.recipe import Recipe

BARE_VERSION = r"^(\d+\.\d+\.\d\S*)$"  # The `version_pattern` of a program that prints only the number.


class Capabilities(NamedTuple):
    """What differs between programs in ways that the supervisor must know before a run."""

    reports_cost: bool = False
    names_model: bool = False  # It says which model it uses before the first request.
    aliases: str = ""  # Matches the values of `--model` that stand for a model which it names only then.

    def is_alias(self, model: str | None) -> bool:
        return bool(model and re.fullmatch(self.aliases, model))


class Program(NamedTuple):
    """A command-line program that guard can drive."""

    name: str
    title: str
    harness: str  # The value of `--harness`, and the command on PATH.
    mode: str
    registry: Literal["npm", "pypi"]
    package: str
    lowest_version: str  # The oldest release known to pass the contract suite's trial. Older ones are refused.
    tested_version: str
    key_variables: tuple[str, ...]  # Each is enough to sign a headless run in. Empty if only its own settings can.
    version_pattern: str  # Matches this program's `--version`, and captures the number.
    capabilities: Capabilities
    driver: Callable[[], "Driver"]
    broken_from: tuple[int, ...] | None = None  # The first version that cannot work.
    version_env: Mapping[str, str] = {}  # Makes `--version` quicker.

    @property
    def install_command(self) -> str:
        if self.registry == "npm":
            # npm 12 skips install scripts unless told, and Claude Code's puts its binary in place.
            return f"npm install -g --allow-scripts={self.package} {self.package}@{self.tested_version}"
        return f"pip install {self.package}=={self.tested_version}"

    def version_in(self, output: str) -> str | None:
        found = re.search(self.version_pattern, output, re.MULTILINE)
        return found[1] if found else None

    def is_broken(self, version: str) -> bool:
        return self.broken_from is not None and _release(version) >= self.broken_from

    def is_too_old(self, version: str | None) -> bool:
        """A version that says nothing, like the 0.0.0 of a build from source, is not: its run must prove itself."""
        release, lowest = _release(version or ""), _release(self.lowest_version)
        is_preview = re.match(r"[\d.]+-?(?:a|b|rc|dev|pre|nightly)", version or "") is not None
        return any(release) and (release < lowest or (release == lowest and is_preview))


def _release(version: str) -> tuple[int, ...]:
    """The three leading numbers, with 0 for any that is missing."""
    found = re.match(r"(\d{1,9})(?:\.(\d{1,9}))?(?:\.(\d{1,9}))?", version)
    return tuple(map(int, found.groups("0"))) if found else (0, 0, 0)


class AgentSpec:
    """The defaults are those of an agent whose recordings guard only reads."""

    name: str  # Of its folder and its command, and the value of `--harness`.
    title: str
    programs: tuple[Program, ...] = ()
    provider = ""  # As OpenTelemetry's GenAI conventions spell it.

    process_names: tuple[str, ...] = ()  # Besides `name`.
    serves_every_workspace = False  # Its process's folder says nothing about its sessions.

    takes_hooks = False  # `guard install` can register with it, and it has a `dialect`.
    run_variables: tuple[str, ...] = ()  # They tell an installed hook of a live run, where GUARD_RUN does not reach it.

    logins: tuple[str, ...] = ()  # Regular expressions of the paths that hold its credentials.
    hook_settings: tuple[str, ...] = ()  # The endings of the paths at which its hooks can be switched off.
    project_rules: tuple[str, ...] = ()  # The other paths in a project that can refuse a call, which a checkout needs.
    machine_settings: tuple[str, ...] = ()  # The folders of settings, hooks among them, that hold for every user.
    memory: tuple[str, ...] = ()  # Globs of where it keeps notes and plans, which every level and mode may write.
    worktrees: tuple[str, ...] = ()  # The folders in a workspace in which it makes git worktrees.
    homes: Mapping[str, str] = {}  # The folders that those begin with, each with where a variable would move it.

    plans: Mapping[str, Mapping[int, int]] = {}  # By name: the requests allowed in a window of so many minutes.
    usage_key_variable = ""  # Holds the key to its provider's usage endpoint, if there is such an endpoint.

    def formats(self) -> "tuple[Format, ...]":
        """The recordings that it makes by itself."""
        return ()

    def tool_kinds(self) -> "Mapping[str, Kind]":
        """Its built-in tools, by name."""
        return {}

    def dialect(self) -> "Dialect":
        """How its installed hooks are registered, read and answered."""
        raise NotImplementedError

    def usage_in(self, reply: "Json") -> "list[QuotaSeen]":
        """The windows in an answer of its usage endpoint."""
        return []

    def preflight(self) -> "Preflight | None":
        """What to try before an unattended run."""
        return None

    def footprint(self, surroundings: "Surroundings") -> "Footprint":
        """What one of its programs needs in order to run confined."""
        raise NotImplementedError

    def recipes(self) -> "Mapping[str, Recipe]":
        """How to point each of its programs at a scripted model, by the program's name."""
        return {}
