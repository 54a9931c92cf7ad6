"""What guard knows about Copilot CLI."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from guardrun.drivers.spec import AgentSpec

if TYPE_CHECKING:
    from guardrun.drivers.common.formats import Format
    from guardrun.drivers.events import Kind


class CopilotSpec(AgentSpec):
    name = "copilot"
    title = "Copilot CLI"

    def formats(self) -> tuple[Format, ...]:
        from guardrun.drivers.copilot.recordings import FORMAT

        return (FORMAT,)

    def tool_kinds(self) -> Mapping[str, Kind]:
        from guardrun.drivers.copilot.tools import KINDS

        return KINDS
