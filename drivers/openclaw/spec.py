"""What guard knows about OpenClaw, whose recordings it reads and which it does not drive."""

from __future__ import annotations

from typing import TYPE_CHECKING

from guardrun.drivers.spec import AgentSpec

if TYPE_CHECKING:
    from collections.abc import Mapping

    from guardrun.drivers.common.formats import Format
    from guardrun.drivers.events import Kind


class OpenClawSpec(AgentSpec):
    name = "openclaw"
    title = "OpenClaw"
    process_names = ("openclaw-gateway", "moltbot", "moltbot-gateway", "clawdbot", "clawdbot-gateway")
    serves_every_workspace = True  # The process is its gateway.

    def formats(self) -> tuple[Format, ...]:
        from guardrun.drivers.common.formats import Format
        from guardrun.drivers.openclaw import recordings

        return (
            Format(
                "openclaw", recordings.recognises, recordings.OpenClawReader, recordings.sessions, harness=self.name
            ),
        )

    def tool_kinds(self) -> Mapping[str, Kind]:
        from guardrun.drivers.openclaw.recordings import KINDS

        return KINDS
