"""The private socket on which the user steers and stops a live run. No client can hold the run up, or fail it."""

from __future__ import annotations

import contextlib
import signal
from pathlib import Path
from typing import Any

import trio

from guardrun.drivers.common.framing import encode, parse
from guardrun.drivers.common.shapes import Json, text
from guardrun.reports.endings import Ending, EndReason, UsageError
from guardrun.reports.plain import one_line
from guardrun.supervisor.live.control import protocol
from guardrun.supervisor.live.control.peer import peer_of
from guardrun.supervisor.live.limits.alarm import Alarm
from guardrun.supervisor.live.sinks.recorder import RunRecorder

_REQUEST_SECONDS = 5
_LONGEST_REQUEST = 2**16
_MOST_CLIENTS = 64  # Further ones wait their turn, and take none of guard's file descriptors.
_OWN_PROCESS = "The request came from inside the run. An agent cannot steer or stop its own run."
_TOO_MUCH = "Too much is waiting for the agent already. Try again once that is delivered."


class ControlServer:
    def __init__(self, recorder: RunRecorder, alarm: Alarm, scratch: Path, keeper_pid: int) -> None:
        """The keeper deletes `scratch`, and the socket with it, however the run ends."""
        self._recorder, self._state, self._alarm = recorder, recorder.state, alarm
        self._path, self._keeper_pid = scratch / "control", keeper_pid
        self._seats = trio.Semaphore(_MOST_CLIENTS)

    async def serve(self, task_status: trio.TaskStatus[Any] = trio.TASK_STATUS_IGNORED) -> None:
        with trio.socket.socket(trio.socket.AF_UNIX, trio.socket.SOCK_STREAM) as listener:
            try:
                await listener.bind(str(self._path))
                await trio.Path(self._path).chmod(0o600)
                listener.listen(128)
            except OSError as error:
                self._recorder.note(f"This run cannot be steered, and only a signal stops it: {error}.")
                return
            finally:
                task_status.started()
            self._state.control_socket = str(self._path)
            try:
                await self._accept(trio.SocketListener(listener))
            finally:
                self._state.control_socket = None
                for message in self._state.inbox.undelivered:
                    words = one_line(self._recorder.redactor.redact(message.text))
                    self._recorder.note(f"The run ended before the agent could act on the user's words: {words}")

    async def _accept(self, listener: trio.SocketListener) -> None:
        async with trio.open_nursery() as nursery:
            while True:
                await self._seats.acquire()
                try:
                    nursery.start_soon(self._attend, await listener.accept())
                except OSError:  # Out of file descriptors, for now.
                    self._seats.release()
                    await trio.sleep(0.1)

    async def _attend(self, stream: trio.SocketStream) -> None:
        with stream.socket, contextlib.suppress(OSError, trio.BrokenResourceError, trio.TooSlowError):
            try:
                await self._answer(stream)
            except UsageError as refusal:
                await _reply(stream, protocol.REFUSED, str(refusal))
            finally:
                self._seats.release()

    async def _answer(self, stream: trio.SocketStream) -> None:
        peer, request = peer_of(stream), await _request(stream)
        if request.get("do") not in (protocol.STEER, protocol.STOP):
            raise UsageError("The run does not know this request. It may be of another version of guard.")
        if not await trio.to_thread.run_sync(peer.is_outside, self._keeper_pid, abandon_on_cancel=True):
            self._recorder.note(f"A request to {request['do']} was refused: it may have come from inside the run.")
            raise UsageError(_OWN_PROCESS)
        name = await trio.to_thread.run_sync(peer.name, abandon_on_cancel=True)
        sender = f"{name} with `{one_line(text(request.get('via')), 40) or 'the control socket'}`"
        if request["do"] == protocol.STOP:
            await self._stop(stream, sender)
        else:
            await self._steer(stream, sender, protocol.checked_text(text(request.get("text"))))

    async def _stop(self, stream: trio.SocketStream, sender: str) -> None:
        ending = Ending(EndReason.INTERRUPTED, f"Stopped by {sender}.", signal=signal.SIGTERM)
        self._recorder.mark("stop", text=self._recorder.redactor.redact(ending.detail))
        self._alarm.ring(ending)
        with trio.CancelScope(shield=True):  # The run may be over at once.
            await _reply(stream, protocol.STOPPING)

    async def _steer(self, stream: trio.SocketStream, sender: str, words: str) -> None:
        if self._alarm.ending:
            raise UsageError(f"The run is ending. {self._alarm.ending.detail}")
        if (message := self._state.inbox.add(words)) is None:
            raise UsageError(_TOO_MUCH)
        self._recorder.steered(words, sender)
        await _reply(stream, protocol.QUEUED)
        await message.delivered.wait()
        await _reply(stream, protocol.DELIVERED)


async def _request(stream: trio.SocketStream) -> Json:
    line = b""
    with trio.fail_after(_REQUEST_SECONDS):
        while b"\n" not in line and len(line) < _LONGEST_REQUEST and (chunk := await stream.receive_some()):
            line += chunk
    return parse(line.partition(b"\n")[0])


async def _reply(stream: trio.SocketStream, state: str, detail: str = "") -> None:
    """All of a client's replies fit in the socket's buffer, so this never waits for it."""
    await stream.send_all(encode({"state": state, "detail": detail}) + b"\n")
