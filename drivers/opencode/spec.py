"""What guard knows about opencode."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING

from guardrun.drivers.spec import BARE_VERSION, AgentSpec, Capabilities, Program

if TYPE_CHECKING:
    from guardrun.drivers.base import Driver
    from guardrun.drivers.common.footprint import Footprint, Surroundings
    from guardrun.drivers.common.formats import Format
    from guardrun.drivers.events import Kind
    from guardrun.drivers.scripting.recipe import Recipe


def _driver() -> Driver:
    from guardrun.drivers.acp.driver import AcpDriver
    from guardrun.drivers.opencode.profile import OpencodeProfile

    return AcpDriver(OpencodeProfile())


_PROGRAM = Program(
    name="opencode",
    title="opencode",
    harness="opencode",
    mode="acp",
    registry="npm",
    package="opencode-ai",
    lowest_version="1.18.33",
    tested_version="1.19.5",
    key_variables=("OPENCODE_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY"),
    version_pattern=BARE_VERSION,
    capabilities=Capabilities(names_model=True),
    driver=_driver,
)


class OpencodeSpec(AgentSpec):
    name = "opencode"
    title = "opencode"
    programs = (_PROGRAM,)
    logins = (r"~/\.local/share/opencode/(?:mcp-)?auth\.json",)
    hook_settings = ("opencode.json", "opencode.jsonc")
    machine_settings = ("/etc/opencode",)
    memory = ("~/.local/share/opencode/plans",)
    homes = MappingProxyType({"~/.local/share/opencode": "$XDG_DATA_HOME/opencode"})

    def formats(self) -> tuple[Format, ...]:
        from guardrun.drivers.opencode.recordings import FORMAT

        return (FORMAT,)

    def tool_kinds(self) -> Mapping[str, Kind]:
        from guardrun.drivers.opencode.tools import KINDS

        return KINDS

    def footprint(self, surroundings: Surroundings) -> Footprint:
        from guardrun.drivers.opencode.footprint import footprint

        return footprint(surroundings)

    def recipes(self) -> Mapping[str, Recipe]:
        from guardrun.drivers.opencode.recipe import RECIPES

        return RECIPES
