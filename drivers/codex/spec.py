"""What guard knows about Codex."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING

from guardrun.drivers.spec import AgentSpec, Capabilities, Program

if TYPE_CHECKING:
    from guardrun.drivers.base import Driver
    from guardrun.drivers.common.dialect import Dialect
    from guardrun.drivers.common.footprint import Footprint, Surroundings
    from guardrun.drivers.common.formats import Format
    from guardrun.drivers.common.preflight import Preflight
    from guardrun.drivers.events import Kind
    from guardrun.drivers.scripting.recipe import Recipe


def _driver() -> Driver:
    from guardrun.drivers.codex.driver import CodexDriver

    return CodexDriver()


_PROGRAM = Program(
    name="codex",
    title="Codex",
    harness="codex",
    mode="exec",
    registry="npm",
    package="@openai/codex",
    lowest_version="0.171.0",
    tested_version="0.177.3",
    key_variables=("CODEX_API_KEY",),
    version_pattern=r"^codex\S* (\d\S*)",
    capabilities=Capabilities(names_model=True),
    driver=_driver,
)


class CodexSpec(AgentSpec):
    name = "codex"
    title = "Codex"
    programs = (_PROGRAM,)
    provider = "openai"
    takes_hooks = True
    logins = (r"~/\.codex/auth\.json",)
    hook_settings = (".codex/hooks.json", ".codex/config.toml")
    project_rules = (".codex/hooks", ".codex/rules")
    machine_settings = ("/etc/codex",)
    memory = ("~/.codex/memories",)
    homes = MappingProxyType({"~/.codex": "$CODEX_HOME"})

    def formats(self) -> tuple[Format, ...]:
        from guardrun.drivers.codex.recordings import FORMAT

        return (FORMAT,)

    def tool_kinds(self) -> Mapping[str, Kind]:
        from guardrun.drivers.codex.tools import KINDS

        return KINDS

    def dialect(self) -> Dialect:
        from guardrun.drivers.codex.installed import DIALECT

        return DIALECT

    def footprint(self, surroundings: Surroundings) -> Footprint:
        from guardrun.drivers.codex.footprint import footprint

        return footprint(surroundings)

    def recipes(self) -> Mapping[str, Recipe]:
        from guardrun.drivers.codex.recipe import RECIPES

        return RECIPES

    def preflight(self) -> Preflight:
        from guardrun.drivers.codex.footprint import LIFTS_SANDBOX
        from guardrun.drivers.common.preflight import Preflight

        return Preflight(
            arguments=("sandbox", "--", "true"),
            complaint=r"bwrap: .*",
            lifted_by=LIFTS_SANDBOX,
            way_round="--sandbox danger-full-access",
            cause="AppArmor",
            seen_on="Ubuntu 24.04",
            repair=("sudo", "-n", "sysctl", "-w", "kernel.apparmor_restrict_unprivileged_userns=0"),
        )
