"""What guard knows about Copilot CLI."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING

from guardrun.drivers.spec import AgentSpec, Capabilities, Program

if TYPE_CHECKING:
    from guardrun.drivers.base import Driver
    from guardrun.drivers.common.footprint import Footprint, Surroundings
    from guardrun.drivers.common.formats import Format
    from guardrun.drivers.events import Kind
    from guardrun.drivers.scripting.recipe import Recipe


def _driver() -> Driver:
    from guardrun.drivers.acp.driver import AcpDriver
    from guardrun.drivers.copilot.profile import CopilotProfile

    return AcpDriver(CopilotProfile())


_PROGRAM = Program(
    name="copilot",
    title="Copilot CLI",
    harness="copilot",
    mode="acp",
    registry="npm",
    package="@github/copilot",
    lowest_version="1.0.88",
    tested_version="1.0.102",
    key_variables=("COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"),
    version_pattern=r"^GitHub Copilot CLI (\d\S*\w)",
    capabilities=Capabilities(names_model=True, aliases="auto"),
    driver=_driver,
)


class CopilotSpec(AgentSpec):
    name = "copilot"
    title = "Copilot CLI"
    programs = (_PROGRAM,)
    logins = (r"~/\.copilot/config\.json", r"~/\.config/github-copilot/.*")
    hook_settings = (".copilot/settings.json", ".github/copilot/settings.json", ".github/copilot/settings.local.json")
    memory = ("~/.copilot/session-state/*",)
    homes = MappingProxyType({"~/.copilot": "$COPILOT_HOME"})

    def formats(self) -> tuple[Format, ...]:
        from guardrun.drivers.copilot.recordings import FORMAT

        return (FORMAT,)

    def tool_kinds(self) -> Mapping[str, Kind]:
        from guardrun.drivers.copilot.tools import KINDS

        return KINDS

    def footprint(self, surroundings: Surroundings) -> Footprint:
        from guardrun.drivers.copilot.footprint import footprint

        return footprint(surroundings)

    def recipes(self) -> Mapping[str, Recipe]:
        from guardrun.drivers.copilot.recipe import RECIPES

        return RECIPES
