"""What guard knows about Qwen Code."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from guardrun.drivers.spec import AgentSpec

if TYPE_CHECKING:
    from guardrun.drivers.common.formats import Format
    from guardrun.drivers.events import Kind


class QwenSpec(AgentSpec):
    name = "qwen"
    title = "Qwen Code"

    def formats(self) -> tuple[Format, ...]:
        from guardrun.drivers.qwen.recordings import FORMAT

        return (FORMAT,)

    def tool_kinds(self) -> Mapping[str, Kind]:
        from guardrun.drivers.qwen.tools import KINDS

        return KINDS
