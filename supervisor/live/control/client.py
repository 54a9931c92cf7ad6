"""Steering and stopping a live run from another process. The dashboard uses it too, so it does without trio."""

from __future__ import annotations

import contextlib
import json
import socket
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from guardrun.drivers.common.framing import parse
from guardrun.drivers.common.shapes import Json, count, text
from guardrun.reports import folders
from guardrun.reports.render import summary
from guardrun.supervisor.live.control import protocol

_ANSWER_SECONDS = 15  # For a run that is starting to open its socket, and for any run to answer.
_POLL_SECONDS = 0.1
_LONGEST_REPLY = 2**16


class NotTaken(Exception):
    """The run will not do what was asked. The message says why."""


class RemoteRun:
    """A later run may use the same folder, so the run is known by its id as well."""

    def __init__(self, folder: Path, run_id: str, via: str) -> None:
        self._folder, self._run_id, self._via = folder, run_id, via

    def steer(self, words: str, seconds: float, on_queued: Callable[[], None] = lambda: None) -> bool:
        """True once the model has the words. False if they are still queued after so many seconds."""
        with self._asked(protocol.STEER, text=protocol.checked_text(words)) as connection:
            if not seconds:
                return False
            on_queued()
            try:
                if _reply(connection, seconds).get("state") == protocol.DELIVERED:
                    return True
            except TimeoutError:
                return False
        report = self.ending(_ANSWER_SECONDS)
        raise NotTaken(f"The run ended first: {summary.verdict(report)}" if report else "The run is ending.")

    def stop(self) -> None:
        with self._asked(protocol.STOP):
            pass

    def ending(self, seconds: float) -> Json | None:
        """The final report, or None if the run is still going after so many seconds."""
        deadline = time.monotonic() + seconds
        while True:
            is_live, report = folders.is_live(self._folder), self._report()
            if not is_live:
                return report
            if time.monotonic() > deadline:
                return None
            time.sleep(_POLL_SECONDS)

    @contextlib.contextmanager
    def _asked(self, action: str, **fields: str) -> Iterator[socket.socket]:
        """The connection, once the run has taken the request."""
        with self._connect() as connection:
            try:
                connection.sendall(json.dumps({"do": action, "via": self._via, **fields}).encode() + b"\n")
                reply = _reply(connection, _ANSWER_SECONDS)
            except TimeoutError:
                raise NotTaken("The run does not answer. Its guard may be suspended: look at its terminal.") from None
            except OSError:
                reply = {}
            if reply.get("state") not in (protocol.QUEUED, protocol.STOPPING):
                raise NotTaken(text(reply.get("detail")) or "The run is ending already.")
            yield connection

    def _connect(self) -> socket.socket:
        """A run has no socket yet in its first moments, and none any more in its last."""
        deadline = time.monotonic() + _ANSWER_SECONDS
        while (report := self._report()).get("status") == "running":
            by_signal = f"To stop it, run `kill {count(report.get('pid'))}` where it was started."
            if "control_socket" not in report:
                raise NotTaken(f"The run was started by an older guard, which takes no requests. {by_signal}")
            if connection := _connection_to(text(report["control_socket"])):
                return connection
            if time.monotonic() > deadline:
                raise NotTaken(f"The run cannot be reached from here. It may be in a container. {by_signal}")
            time.sleep(_POLL_SECONDS)
        raise NotTaken(f"The run has already ended: {summary.verdict(report)}")

    def _report(self) -> Json:
        report = folders.read_report(self._folder)
        if report.get("run_id") != self._run_id:
            raise NotTaken(f"The run has ended, and {self._folder} no longer holds its report.")
        return report


def _connection_to(path: str) -> socket.socket | None:
    if not path:
        return None
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(_ANSWER_SECONDS)
    try:
        connection.connect(path)
    except OSError:
        connection.close()
        return None
    return connection


def _reply(connection: socket.socket, seconds: float) -> Json:
    """The next reply, or one with no state if the run has hung up. Raises TimeoutError."""
    connection.settimeout(seconds)
    with contextlib.suppress(ConnectionError), connection.makefile("rb", buffering=0) as replies:
        return parse(replies.readline(_LONGEST_REPLY))
    return {}
