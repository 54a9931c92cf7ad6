"""What guard knows about opencode."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from guardrun.drivers.spec import AgentSpec

if TYPE_CHECKING:
    from guardrun.drivers.common.formats import Format
    from guardrun.drivers.events import Kind


class OpencodeSpec(AgentSpec):
    name = "opencode"
    title = "opencode"

    def formats(self) -> tuple[Format, ...]:
        from guardrun.drivers.opencode.recordings import FORMAT

        return (FORMAT,)

    def tool_kinds(self) -> Mapping[str, Kind]:
        from guardrun.drivers.opencode.tools import KINDS

        return KINDS
