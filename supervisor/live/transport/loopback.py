"""The client of an agent that is a server: HTTP requests and one WebSocket, on loopback only."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Callable
from pathlib import Path

import httpx
import trio
import trio_websocket

from guardrun.drivers.base import DISCONNECTED, HTTP, SOCKET, UNREADABLE, Disconnect, HttpRequest, Publish, Server
from guardrun.drivers.common.framing import MAX_LINE, encode, parse
from guardrun.drivers.common.shapes import Json, obj

_HOST = "127.0.0.1"
_REQUEST_SECONDS = 60
_CATCH_UP_SECONDS = 5
_EXIT_SECONDS = 1  # A server that has died is better explained by its exit status than by a lost connection.


class Loopback:
    def __init__(
        self, server: Server, deliver: Callable[[str, Json], None], keep_secret: Callable[[str], None]
    ) -> None:
        self._server = server
        self._deliver = deliver
        self._keep_secret = keep_secret
        self._token = ""
        self._port = 0
        self._listening = trio.Event()
        self._connected = trio.CancelScope()
        self._socket: trio_websocket.WebSocketConnection | None = None
        self._outbox, self._unsent = trio.open_memory_channel[HttpRequest | Publish](math.inf)
        self._inbox, self._undelivered = trio.open_memory_channel[tuple[str, Json]](math.inf)

    async def learn_token(self) -> None:
        """Call it before anything that the server prints is logged, since any line may show the token."""
        if not self._token:
            with contextlib.suppress(OSError, ValueError), trio.CancelScope(shield=True):
                self._token = (await trio.Path(self._server.token_file).read_text(encoding="ascii")).strip()
                self._keep_secret(self._token)

    def overhear(self, line: str) -> None:
        if not self._port and (found := re.search(self._server.port_pattern, line)):
            self._port = int(found[1])
            self._listening.set()

    def perform(self, command: HttpRequest | Publish | Disconnect) -> None:
        if isinstance(command, Disconnect):
            self._connected.cancel()
        else:
            self._outbox.send_nowait(command)

    def deliver_in_turn(self, channel: str, frame: Json) -> None:
        """Deliver a frame of another channel after all that the server has put on the WebSocket so far."""
        self._inbox.send_nowait((channel, frame))

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._deliver_others)
            with self._connected:
                await self._listening.wait()
                try:
                    why = await self._converse()
                except* trio_websocket.HandshakeError:
                    why = "it refused the WebSocket"
                await trio.sleep(_EXIT_SECONDS)
                self._deliver(SOCKET, {DISCONNECTED: why})

    async def _converse(self) -> str:
        """Returns why the connection was lost."""
        if not self._token:
            return f"it left no token in {Path(self._server.token_file).name}"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        address = f"{_HOST}:{self._port}"
        try:
            stream = await trio.open_tcp_stream(_HOST, self._port)
        except OSError as error:
            return str(error)
        # A proxy from the environment must never be sent the token.
        client = httpx.AsyncClient(
            base_url=f"http://{address}", headers=headers, timeout=_REQUEST_SECONDS, trust_env=False
        )
        async with stream, client, trio.open_nursery() as nursery:
            try:
                self._socket = socket = await trio_websocket.wrap_client_stream(
                    nursery,
                    stream,
                    address,
                    self._server.socket_path,
                    extra_headers=[(b"Authorization", headers["Authorization"].encode())],
                    message_queue_size=0,  # So that a pong cannot overtake a message.
                    max_message_size=4 * MAX_LINE,
                )
                nursery.start_soon(self._send, socket, client, nursery)
                while True:
                    message = await socket.get_message()
                    self._deliver(SOCKET, parse(message.encode() if isinstance(message, str) else message))
            except trio_websocket.ConnectionClosed as error:
                why = error.reason.name if error.reason else "it closed the WebSocket"
            finally:
                self._socket = None
                nursery.cancel_scope.cancel()
        return why

    async def _send(
        self, socket: trio_websocket.WebSocketConnection, client: httpx.AsyncClient, nursery: trio.Nursery
    ) -> None:
        async for command in self._unsent:
            if isinstance(command, HttpRequest):
                nursery.start_soon(self._ask, client, command)
            else:
                with contextlib.suppress(trio_websocket.ConnectionClosed):
                    await socket.send_message(encode(command.frame).decode())

    async def _ask(self, client: httpx.AsyncClient, request: HttpRequest) -> None:
        method, content = ("GET", None) if request.body is None else ("POST", encode(request.body))
        try:
            response = await client.request(method, request.path, content=content)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            await trio.sleep(_EXIT_SECONDS)
            found: Json = {"error": str(error) or type(error).__name__}
        else:
            reply = parse(response.content)
            found = {field: _at(reply, field) for field in request.fields}
            if UNREADABLE in reply:
                found = {"error": f"HTTP {response.status_code}"}
        self._deliver(HTTP, request.tag | found)

    async def _deliver_others(self) -> None:
        async for channel, frame in self._undelivered:
            if self._socket:
                with trio.move_on_after(_CATCH_UP_SECONDS), contextlib.suppress(trio_websocket.ConnectionClosed):
                    await self._socket.ping()
            self._deliver(channel, frame)


def _at(value: object, path: str) -> object:
    key, _, rest = path.partition(".")
    table = {str(place): item for place, item in enumerate(value)} if isinstance(value, list) else obj(value)
    if key == "*":
        return {name: _at(item, rest) for name, item in table.items()}
    return _at(table.get(key), rest) if rest else table.get(key)
