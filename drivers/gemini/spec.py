"""What guard knows about Gemini CLI."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING

from guardrun.drivers.spec import BARE_VERSION, AgentSpec, Capabilities, Program

if TYPE_CHECKING:
    from guardrun.drivers.base import Driver
    from guardrun.drivers.common.dialect import Dialect
    from guardrun.drivers.common.footprint import Footprint, Surroundings
    from guardrun.drivers.common.formats import Format
    from guardrun.drivers.events import Kind
    from guardrun.drivers.scripting.recipe import Recipe

NO_RELAUNCH = {"GEMINI_CLI_NO_RELAUNCH": "true"}  # Or it starts twice, and guard's child is only a wrapper.
# With GITHUB_SHA set, hooks get no variable that Gemini CLI does not know, except those with its prefix.
RUN_VARIABLE = "GEMINI_CLI_GUARD_RUN"


def _driver() -> Driver:
    from guardrun.drivers.gemini.driver import GeminiDriver

    return GeminiDriver()


_PROGRAM = Program(
    name="gemini",
    title="Gemini CLI",
    harness="gemini",
    mode="stream-json",
    registry="npm",
    package="@google/gemini-cli",
    lowest_version="0.72.0",
    tested_version="0.72.0",
    key_variables=("GEMINI_API_KEY",),
    version_pattern=BARE_VERSION,
    capabilities=Capabilities(names_model=True, aliases=r"auto(-.*)?|pro|flash(-lite)?"),
    driver=_driver,
    version_env=NO_RELAUNCH,
)


class GeminiSpec(AgentSpec):
    name = "gemini"
    title = "Gemini CLI"
    programs = (_PROGRAM,)
    provider = "gcp.gemini"
    takes_hooks = True
    run_variables = (RUN_VARIABLE,)
    logins = (r"~/\.gemini/oauth_creds\.json",)
    hook_settings = (".gemini/settings.json",)
    memory = ("~/.gemini/GEMINI.md", "~/.gemini/tmp/*/memory", "~/.gemini/tmp/*/plans", "~/.gemini/tmp/*/*/plans")
    homes = MappingProxyType({"~/.gemini": "$GEMINI_CLI_HOME/.gemini"})
    project_rules = (".gemini/hooks", ".geminiignore")
    machine_settings = ("/etc/gemini-cli",)

    def formats(self) -> tuple[Format, ...]:
        from guardrun.drivers.gemini.recordings import FORMAT

        return (FORMAT,)

    def tool_kinds(self) -> Mapping[str, Kind]:
        from guardrun.drivers.gemini.tools import KINDS

        return KINDS

    def dialect(self) -> Dialect:
        from guardrun.drivers.gemini.installed import DIALECT

        return DIALECT

    def footprint(self, surroundings: Surroundings) -> Footprint:
        from guardrun.drivers.gemini.footprint import footprint

        return footprint(surroundings)

    def recipes(self) -> Mapping[str, Recipe]:
        from guardrun.drivers.gemini.recipe import RECIPES

        return RECIPES
