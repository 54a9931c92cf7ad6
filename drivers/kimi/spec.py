"""What guard knows about Kimi Code, and about kimi-cli before it."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING

from guardrun.drivers.events import FIVE_HOURS, WEEK
from guardrun.drivers.spec import BARE_VERSION, AgentSpec, Capabilities, Program

if TYPE_CHECKING:
    from guardrun.drivers.base import Driver
    from guardrun.drivers.common.dialect import Dialect
    from guardrun.drivers.common.footprint import Footprint, Surroundings
    from guardrun.drivers.common.formats import Format
    from guardrun.drivers.common.shapes import Json
    from guardrun.drivers.events import Kind, QuotaSeen
    from guardrun.drivers.scripting.recipe import Recipe


def _web_driver() -> Driver:
    from guardrun.drivers.kimi.web import WebDriver

    return WebDriver()


def _wire_driver() -> Driver:
    from guardrun.drivers.kimi.wire import WireDriver

    return WireDriver()


_CODE = Program(
    name="kimi-code",
    title="Kimi Code",
    harness="kimi",
    mode="web",
    registry="npm",
    package="@moonshot-ai/kimi-code",
    lowest_version="0.30.0",
    tested_version="2.1.0",
    key_variables=("KIMI_MODEL_API_KEY",),
    version_pattern=BARE_VERSION,
    capabilities=Capabilities(names_model=True, aliases=".*"),  # Its config.toml defines them.
    driver=_web_driver,
)
_WIRE = Program(
    name="kimi-wire",
    title="kimi-cli",
    harness="kimi",
    mode="wire",
    registry="pypi",
    package="kimi-cli",
    lowest_version="1.30.0",
    tested_version="1.51.0",
    key_variables=("KIMI_API_KEY",),
    version_pattern=r"^kimi, version (\d\S*)",
    capabilities=Capabilities(),
    driver=_wire_driver,
    broken_from=(1, 52),  # A tombstone: it prints a notice and exits 0.
)
_PLANS = {f"kimi_{weekly}": {FIVE_HOURS: 200, WEEK: weekly} for weekly in (1024, 2048, 7168)}


class KimiSpec(AgentSpec):
    name = "kimi"
    title = "Kimi"
    programs = (_CODE, _WIRE)
    provider = "moonshot_ai"
    process_names = ("kimi-code", "kimi-cli", "Kimi Code")  # It renames its process.
    takes_hooks = True
    logins = (r"~/\.kimi[\w-]*/credentials.*",)
    hook_settings = (".kimi/config.toml", ".kimi-code/config.toml")
    memory = ("~/.kimi/plans", "~/.kimi-code/sessions/*/*/agents/*/plans")
    homes = MappingProxyType({"~/.kimi-code": "$KIMI_CODE_HOME"})
    plans = _PLANS
    usage_key_variable = "KIMI_API_KEY"

    def formats(self) -> tuple[Format, ...]:
        from guardrun.drivers.common.formats import Format
        from guardrun.drivers.kimi import code_recordings, wire_recordings

        return (
            Format(
                "kimi-code",
                code_recordings.recognises,
                code_recordings.CodeReader,
                code_recordings.sessions,
                harness=self.name,
                subagents="../*/wire.jsonl",
                named_by=2,
            ),
            Format(
                "kimi-wire",
                wire_recordings.recognises,
                wire_recordings.WireReader,
                wire_recordings.sessions,
                harness=self.name,
                named_by=0,
            ),
        )

    def tool_kinds(self) -> Mapping[str, Kind]:
        from guardrun.drivers.kimi.tools import KINDS

        return KINDS

    def dialect(self) -> Dialect:
        from guardrun.drivers.kimi.installed import DIALECT

        return DIALECT

    def footprint(self, surroundings: Surroundings) -> Footprint:
        from guardrun.drivers.kimi.footprint import footprint

        return footprint(surroundings)

    def recipes(self) -> Mapping[str, Recipe]:
        from guardrun.drivers.kimi.recipe import RECIPES

        return RECIPES

    def usage_in(self, reply: Json) -> list[QuotaSeen]:
        from guardrun.drivers.kimi.quota import usage_in

        return usage_in(reply)
