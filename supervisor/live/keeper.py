"""The keeper: a small process that is the parent of everything a run starts, and buries it all when guard goes.

It has a session of its own, so that a kill of guard's group misses it, and on Linux it is a subreaper, so that
orphans come to it and not to init. It runs as `python -I -S keeper.py FD SCRATCH PACKAGES [FD...]`, and imports
nothing of guard's but confinement/linux.py. PACKAGES holds psutil, which it needs where it cannot be a subreaper.
Requests and replies are JSON lines on the socket FD. The end of that socket is the order to clean up and exit.
It only holds the other descriptors open, so that their end tells of its own.
"""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator

TERM_GRACE = 1.0
KILL_LIMIT = 2.0  # Another user's process, or one stuck in the kernel, cannot be killed at all.
_PR_SET_CHILD_SUBREAPER = 36
_MAX_LISTED = 100


def adopt_orphans() -> bool:
    if sys.platform != "linux":
        return False
    import ctypes

    return bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)


class AdoptingTree:
    """This process's descendants. It adopts orphans, so none is left exactly when it has no child."""

    poll_interval: float | None = None

    def __init__(self, spared: frozenset[int] = frozenset()) -> None:
        self._spared = spared

    def members(self) -> dict[int, int]:
        """The process group of each, by pid. A zombie's group still leads to whatever it forked."""
        children: dict[int, list[tuple[int, int]]] = {}
        for name in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
                fields = file.read().rpartition(b")")[2].split()
                children.setdefault(int(fields[1]), []).append((int(name), int(fields[2])))
        found, parents = {}, [os.getpid()]
        while parents:
            for pid, group in children.pop(parents.pop(), []):
                if pid not in self._spared:
                    found[pid] = group
                    parents.append(pid)
        return found

    def command(self, pid: int) -> str:
        with contextlib.suppress(OSError), open(f"/proc/{pid}/cmdline", "rb") as file:
            return file.read(4096).replace(b"\0", b" ").decode(errors="replace").strip()
        return ""

    def is_empty(self, has_children: bool) -> bool:
        return not has_children or (bool(self._spared) and not self.members())


class RememberedTree:
    """Without a subreaper: every descendant that a poll has seen. One that detaches between polls escapes."""

    poll_interval: float | None = 0.2

    def __init__(self) -> None:
        import psutil

        self._psutil = psutil
        self._seen: set[psutil.Process] = set()

    def members(self) -> dict[int, int]:
        self._seen = {process for process in self._seen if process.is_running()}
        found = {}
        for process in [self._psutil.Process(), *self._seen]:
            with contextlib.suppress(self._psutil.Error):
                self._seen.update(process.children(recursive=True))
        for process in self._seen:
            with contextlib.suppress(OSError, self._psutil.Error):
                if process.status() != self._psutil.STATUS_ZOMBIE:
                    found[process.pid] = os.getpgid(process.pid)
        return found

    def command(self, pid: int) -> str:
        with contextlib.suppress(self._psutil.Error):
            return " ".join(self._psutil.Process(pid).cmdline())
        return ""

    def is_empty(self, has_children: bool) -> bool:
        return not has_children and not self.members()


def reap(exited: Callable[[int, int], None]) -> bool:
    """Collect the children that have ended, and say whether any is left."""
    try:
        while (found := os.waitpid(-1, os.WNOHANG))[0]:
            exited(found[0], os.waitstatus_to_exitcode(found[1]))
    except ChildProcessError:
        return False
    return True


def sweep(tree: AdoptingTree | RememberedTree, exited: Callable[[int, int], None]) -> list[dict[str, object]]:
    """TERM, then KILL, until nothing is left. Lists what was running, and marks what could not be killed."""
    commands: dict[int, str] = {}
    members: dict[int, int] = {}
    asked: set[int] = set()
    began = time.monotonic()
    while not tree.is_empty(reap(exited)):
        members, waited = tree.members(), time.monotonic() - began
        if waited > TERM_GRACE + KILL_LIMIT:
            break
        for pid, group in members.items():
            if pid not in commands and len(commands) < _MAX_LISTED and (command := tree.command(pid)):
                commands[pid] = command
            # Each child starts a session, so its groups hold only the run's processes, and catch what it forks now.
            target = pid if group == os.getpgrp() else -group
            if waited > TERM_GRACE or target not in asked:
                asked.add(target)
                with contextlib.suppress(OSError):
                    os.kill(target, signal.SIGKILL if waited > TERM_GRACE else signal.SIGTERM)
        time.sleep(0.005 if waited < 0.05 or waited > TERM_GRACE else 0.03)
    else:
        members = {}
    return [{"pid": pid, "command": command, "survived": pid in members} for pid, command in commands.items()]


def start(
    argv: list[str], env: dict[str, str], cwd: str, streams: list[int], confine: Callable[[], None] | None = None
) -> tuple[int, int]:
    """Start a program in a session of its own. Returns its pid, and a pipe that gives the reason if it cannot run.

    `os.posix_spawn` can start a session only on some builds of Python, and `subprocess` is slow to import.
    """
    reader, writer = os.pipe()  # A successful exec closes the child's end with nothing written.
    try:
        pid = os.fork()
        if pid == 0:
            try:
                os.write(writer, os.fsencode(_become(argv, env, cwd, streams, confine)))
            finally:
                os._exit(127)  # The copy must never go on as a second keeper.
    except OSError:
        os.close(reader)
        raise
    finally:
        os.close(writer)
    return pid, reader


def _become(
    argv: list[str], env: dict[str, str], cwd: str, streams: list[int], confine: Callable[[], None] | None
) -> str:
    """Replace this process with the program. Returns only if that fails, with the reason."""
    try:
        if confine:
            confine()  # First, as a folder that is entered earlier stays on its old mount.
    except OSError as error:
        return _reason(error)
    try:
        os.chdir(cwd)
    except (OSError, ValueError) as error:
        return f"the folder {cwd} cannot be entered: {_reason(error)}"
    try:
        os.setsid()
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and a child would inherit that.
            signal.signal(ignored, signal.SIG_DFL)
        os.execve(argv[0], argv, env)
    except (OSError, ValueError) as error:
        return _reason(error)


def _confining(walls: dict[str, object]) -> Callable[[], None]:
    import importlib

    folder = os.path.join(os.path.dirname(__file__), "confinement")
    sys.path.insert(0, folder)
    enter = importlib.import_module("linux").enter
    sys.path.remove(folder)
    return lambda: enter(**walls)


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)


class Keeper:
    def __init__(self, link: socket.socket, scratch: str) -> None:
        self._link = link
        self._scratch = scratch
        self._tree = AdoptingTree() if adopt_orphans() else RememberedTree()
        # A child can stick before its exec, as on a dead mount, so the keeper never waits for one.
        self._starting: dict[int, tuple[int, int]] = {}  # By pid: the ticket, and the pipe from `start`.
        self._failed: dict[int, tuple[int, str]] = {}  # By pid: the ticket, and the reason to give once it is reaped.
        self._started: set[int] = set()
        self._litter: list[str] = []
        self._files: list[int] = []
        self._deadline: float | None = None
        self._heartbeat: str | None = None

    def serve(self) -> None:
        try:
            for line in self._requests():
                request = json.loads(line)
                getattr(self, request.pop("do"))(**request)
        finally:
            self.sweep()
            self._beat(b"ended")
            import shutil  # Slow to import, and the agent's start would wait for it.

            shutil.rmtree(self._scratch, ignore_errors=True)

    def spawn(
        self,
        ticket: int,
        argv: list[str],
        env: dict[str, str],
        cwd: str,
        litter: list[str],
        walls: dict[str, object] | None,
    ) -> None:
        files, self._files = self._files[:3], self._files[3:]
        self._litter += [path for path in litter if not os.path.lexists(path)]
        try:
            pid, pipe = start(argv, env, cwd, files, _confining(walls) if walls else None)
        except OSError as error:
            self._tell(ticket=ticket, error=_reason(error))
        else:
            self._starting[pid] = ticket, pipe
        finally:
            for file in files:
                os.close(file)

    def signal(self, pid: int, number: int) -> None:
        if pid in self._started:  # Not reaped yet, so the pid is still that process's.
            with contextlib.suppress(OSError):
                os.kill(pid, number)

    def expire(self, seconds: float) -> None:
        """A backstop for the wall-time cap, should guard itself be stopped or stuck."""
        self._deadline = time.monotonic() + seconds

    def keep_touching(self, path: str) -> None:
        """So that after a kill, the file's time tells the run's last writes from the user's next."""
        self._heartbeat = path

    def sweep(self, ticket: int = 0) -> None:
        reaped = sweep(self._tree, self._exited)
        while self._litter:
            path = self._litter.pop()
            with contextlib.suppress(OSError):
                if os.path.isfile(path) and not os.path.getsize(path):
                    os.unlink(path)
                else:
                    os.rmdir(path)
        self._tell(ticket=ticket, reaped=reaped)

    def _requests(self) -> Iterator[bytes]:
        woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: None)
        buffer = b""
        while True:
            starting = {pipe: pid for pid, (_, pipe) in self._starting.items()}
            ready = select.select([self._link.fileno(), woken, *starting], [], [], self._tree.poll_interval or 1.0)[0]
            for pipe in starting.keys() & ready:
                self._hear_from(starting[pipe])
            if woken in ready:
                os.read(woken, 4096)
            if self._tree.poll_interval:
                self._tree.members()
            reap(self._exited)
            self._beat(b"")
            if self._deadline is not None and time.monotonic() > self._deadline:
                self._deadline = None
                self.sweep()
            if self._link.fileno() in ready:
                data, files, _, _ = socket.recv_fds(self._link, 2**20, 3)
                if not data:
                    return
                for file in files:
                    os.set_inheritable(file, False)
                self._files += files
                *lines, buffer = (buffer + data).split(b"\n")
                yield from lines

    def _beat(self, content: bytes) -> None:
        if self._heartbeat:
            with contextlib.suppress(OSError), open(self._heartbeat, "wb") as file:
                file.write(content)

    def _hear_from(self, pid: int) -> None:
        ticket, pipe = self._starting.pop(pid)
        reason = os.read(pipe, 2**16)
        os.close(pipe)
        if reason:
            self._failed[pid] = ticket, os.fsdecode(reason)
        else:
            self._started.add(pid)
            self._tell(ticket=ticket, pid=pid)

    def _exited(self, pid: int, code: int) -> None:
        if pid in self._starting:
            self._hear_from(pid)
        if pid in self._failed:
            ticket, reason = self._failed.pop(pid)
            self._tell(ticket=ticket, error=reason)
        if pid in self._started:
            self._started.remove(pid)
            self._tell(exited=pid, code=code)

    def _tell(self, **message: object) -> None:
        with contextlib.suppress(OSError):
            self._link.sendall(json.dumps(message).encode() + b"\n")


if __name__ == "__main__":
    sys.path.append(sys.argv[3])
    for descriptor in (sys.argv[1], *sys.argv[4:]):
        os.set_inheritable(int(descriptor), False)
    Keeper(socket.socket(fileno=int(sys.argv[1])), sys.argv[2]).serve()
