"""The client of an agent's server, against a small server of the test's own."""

import functools

import pytest
import trio
import trio_websocket

from guardrun.drivers.base import DISCONNECTED, HOOK, SOCKET, Server
from guardrun.supervisor.live.transport.loopback import Loopback


@pytest.fixture
def connect(nursery, tmp_path):
    async def connected(handler):
        server = await nursery.start(functools.partial(trio_websocket.serve_websocket, handler, "127.0.0.1", 0, None))
        (tmp_path / "token").write_text("made-up-token\n")
        delivered, frames = trio.open_memory_channel(1000)
        secrets = []
        plan = Server(r"port (\d+)", str(tmp_path / "token"), "/ws")
        client = Loopback(plan, lambda *frame: delivered.send_nowait(frame), secrets.append)
        nursery.start_soon(client.run)
        await client.learn_token()
        assert secrets == ["made-up-token"]
        client.overhear(f"On port {server.port}.")
        return client, frames

    return connected


async def test_a_hook_does_not_overtake_what_the_server_sent_before_it(connect):
    sent = trio.Event()

    async def chatter(request):
        socket = await request.accept()
        for index in range(300):
            await socket.send_message(f'{{"index": {index}}}')
        sent.set()
        await trio.sleep_forever()

    client, frames = await connect(chatter)
    await sent.wait()
    client.deliver_in_turn(HOOK, {})
    assert [(await frames.receive())[0] for _ in range(301)] == [SOCKET] * 300 + [HOOK]


async def test_a_refused_connection_is_reported(connect):
    _, frames = await connect(lambda request: request.reject(401))
    assert await frames.receive() == (SOCKET, {DISCONNECTED: "it refused the WebSocket"})
