"""Who is at the other end of a unix socket, by the kernel's word."""

from __future__ import annotations

import os
import pwd
import socket
import struct
import sys
from typing import NamedTuple

import psutil
import trio

_SOL_LOCAL, _LOCAL_PEERCRED, _LOCAL_PEERPID = 0, 1, 2  # Of macOS.
_XUCRED_SIZE = 76


class Peer(NamedTuple):
    pid: int  # 0 for a process outside this pid namespace.
    uid: int

    def name(self) -> str:
        """It blocks, since it may ask a directory server."""
        try:
            user = pwd.getpwuid(self.uid).pw_name
        except KeyError:
            user = f"user {self.uid}"
        return f"{user} (pid {self.pid})" if self.pid else user

    def is_outside(self, keeper_pid: int) -> bool:
        """Whether it is known not to descend from the keeper. Of one that has exited, nothing is known."""
        if not self.pid:
            return True
        try:
            kept = {process.pid for process in psutil.Process(keeper_pid).children(recursive=True)}
            os.getpgid(self.pid)
        except (psutil.Error, OSError):
            return False
        return self.pid not in kept


def peer_of(stream: trio.SocketStream) -> Peer:
    if sys.platform == "linux":
        pid, uid, _ = struct.unpack("iII", stream.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    else:
        pid = stream.getsockopt(_SOL_LOCAL, _LOCAL_PEERPID)
        _, uid = struct.unpack_from("II", stream.getsockopt(_SOL_LOCAL, _LOCAL_PEERCRED, _XUCRED_SIZE))
    return Peer(pid, uid)
