"""`guard mcp`. It decides nothing: a change of mode is made, or refused, by the judge that sees the call."""

from __future__ import annotations

from pathlib import Path

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from guardrun.drivers.common.shapes import Json
from guardrun.supervisor.judge import mcp_tools
from guardrun.supervisor.mcp import status as mcp_status

_UNWATCHED = "guard is not watching this session. The user can start it with `guard run`, or run `guard install`."


def server(state: Path, folder: Path) -> MCPServer:
    app: MCPServer = MCPServer(mcp_tools.SERVER, instructions="guard supervises this session.", log_level="ERROR")
    looks = ToolAnnotations(read_only_hint=True, open_world_hint=False)

    def session() -> Json:
        if (status := mcp_status.find(state, folder)) is None:
            raise ToolError(_UNWATCHED)
        return status

    @app.tool(mcp_tools.STATUS, annotations=looks, structured_output=False)
    def status() -> Json:
        """Your write mode, the modes that exist, and how guard sees your progress."""
        return {name: value for name, value in session().items() if name != "suggestions"}

    @app.tool(mcp_tools.SUGGEST, annotations=looks, structured_output=False)
    def suggest() -> str:
        """What guard would advise you to do differently now."""
        return "\n".join(session()["suggestions"]) or "guard has nothing to suggest. Carry on."

    changes = ToolAnnotations(destructive_hint=False, idempotent_hint=True, open_world_hint=False)

    @app.tool(mcp_tools.SET_MODE, annotations=changes, structured_output=False)
    def set_mode(mode: str) -> str:
        """Change your write mode: free, implement, test, docs, explore, review, or one that guard_status lists."""
        now, name = session(), mode.strip().lower()
        if name not in now["modes"]:
            raise ToolError(f"There is no such mode. The modes are {', '.join(now['modes'])}.")
        if now["mode_locked"] and name != now["mode"]:
            raise ToolError(f"The user has fixed the mode as `{now['mode']}`.")
        return f"The mode is now `{name}`. {now['modes'][name]}"

    return app
