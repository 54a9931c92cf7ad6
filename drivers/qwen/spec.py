"""What guard knows about Qwen Code."""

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
    from guardrun.drivers.qwen.profile import QwenProfile

    return AcpDriver(QwenProfile())


_PROGRAM = Program(
    name="qwen",
    title="Qwen Code",
    harness="qwen",
    mode="acp",
    registry="npm",
    package="@qwen-code/qwen-code",
    lowest_version="0.23.0",
    tested_version="0.24.4",
    key_variables=("OPENAI_API_KEY",),
    version_pattern=BARE_VERSION,
    capabilities=Capabilities(names_model=True),
    driver=_driver,
)


class QwenSpec(AgentSpec):
    name = "qwen"
    title = "Qwen Code"
    programs = (_PROGRAM,)
    logins = (r"~/\.qwen/oauth_creds\.json",)
    hook_settings = (".qwen/settings.json",)
    machine_settings = ("/etc/qwen-code",)
    memory = ("~/.qwen/QWEN.md", "~/.qwen/plans", "~/.qwen/memories", "~/.qwen/projects/*/memory")
    homes = MappingProxyType({"~/.qwen": "$QWEN_HOME"})

    def formats(self) -> tuple[Format, ...]:
        from guardrun.drivers.qwen.recordings import FORMAT

        return (FORMAT,)

    def tool_kinds(self) -> Mapping[str, Kind]:
        from guardrun.drivers.qwen.tools import KINDS

        return KINDS

    def footprint(self, surroundings: Surroundings) -> Footprint:
        from guardrun.drivers.qwen.footprint import footprint

        return footprint(surroundings)

    def recipes(self) -> Mapping[str, Recipe]:
        from guardrun.drivers.qwen.recipe import RECIPES

        return RECIPES
