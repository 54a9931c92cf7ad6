"""Running git so that it runs no hook of the user's, fetches nothing, and writes only what it is told to."""

from __future__ import annotations

import atexit
import contextlib
import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

HEADS = "refs/heads/"
GITLINK = "160000"  # The mode of a submodule.
# A file-system monitor would be a daemon that outlives the run, and a partial clone would fetch what it lacks.
_SETTINGS = ("core.fsmonitor=false", "core.hooksPath=/dev/null", "core.splitIndex=false", "protocol.allow=never")
WITHOUT_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}  # Where filters are defined.
_running: set[subprocess.Popen[bytes]] = set()


class GitFailed(Exception):
    pass


class ConfigEntry(NamedTuple):
    scope: str
    key: str  # In lower case, but for a subsection.
    value: str


class Git:
    """Naming the git folder outright also makes git work in a repository of another user's, as in a container."""

    patience = 120  # Seconds, for one command.

    def __init__(self, git_folder: Path | str, work_tree: Path | str, env: Mapping[str, str] | None = None) -> None:
        self._command = ["git", f"--git-dir={git_folder}", f"--work-tree={work_tree}"]
        self._command += [word for setting in _SETTINGS for word in ("-c", setting)]
        self._work_tree = work_tree
        # Started from a git hook, guard inherits variables that aim git elsewhere.
        kept = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("GIT_") or name in (*WITHOUT_CONFIG, "GIT_EXEC_PATH")
        }
        self._env = {**kept, "GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "LC_ALL": "C", **(env or {})}

    def run(self, *arguments: str, given: bytes = b"", allowed: Sequence[int] = (0,)) -> bytes:
        try:
            with self.started(*arguments, stderr=subprocess.PIPE) as process:
                output, complaint = process.communicate(given, timeout=self.patience)
        except OSError as error:
            raise GitFailed(f"git could not be run ({error.strerror})") from None
        except subprocess.TimeoutExpired:
            raise GitFailed("git took too long") from None
        if process.returncode not in allowed:
            lines = complaint.decode(errors="replace").strip().split("\n")
            cause = next((line for line in lines if line.startswith("fatal: ")), lines[-1])
            raise GitFailed(f"git failed ({cause[:300]})")
        return output

    def lines(self, *arguments: str, given: bytes = b"", allowed: Sequence[int] = (0,)) -> list[str]:
        return os.fsdecode(self.run(*arguments, given=given, allowed=allowed)).split("\n")[:-1]

    def paths(self, *arguments: str, given: bytes = b"") -> list[str]:
        """For a command that is given `-z`."""
        return os.fsdecode(self.run(*arguments, given=given)).split("\0")[:-1]

    def config(self) -> list[ConfigEntry]:
        """What its files set. Of two entries with one key the later stands, and a key alone means `true`."""
        fields, entries = self.paths("config", "--list", "--show-scope", "-z"), []
        for scope, entry in zip(fields[::2], fields[1::2], strict=True):
            key, has_value, value = entry.partition("\n")
            if scope != "command":
                entries.append(ConfigEntry(scope, key, value if has_value else "true"))
        return entries

    @contextlib.contextmanager
    def started(self, *arguments: str, stderr: int = subprocess.DEVNULL) -> Iterator[subprocess.Popen[bytes]]:
        """It is ended with the block, or with guard: a signal makes a run abandon the thread that waits for git."""
        process = subprocess.Popen(
            [*self._command, *arguments],
            cwd=self._work_tree,
            env=self._env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            start_new_session=True,  # Ctrl-C is for guard, which still needs the answer.
        )
        _running.add(process)
        with process:
            try:
                yield process
            finally:
                process.kill()
                _running.discard(process)


@atexit.register
def _end_all() -> None:
    for process in list(_running):
        process.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.2)


class GitDialogue:
    """A git command that answers questions while its input is open, so it ends with guard however that ends."""

    def __init__(self, git: Git, *arguments: str) -> None:
        self._git, self._arguments = git, arguments
        self._process: subprocess.Popen[bytes] | None = None
        self._stack = contextlib.ExitStack()

    def ask(self, question: bytes) -> None:
        self._process = self._process or self._stack.enter_context(self._git.started(*self._arguments))
        assert self._process.stdin
        self._process.stdin.write(question)
        self._process.stdin.flush()

    def read(self, size: int) -> bytes:
        assert self._process and self._process.stdout
        data = self._process.stdout.read(size)
        if len(data) < size:
            raise BrokenPipeError("git has exited")
        return data

    def read_until(self, end: bytes) -> bytes:
        data = bytearray()
        while (byte := self.read(1)) != end:
            data += byte
        return bytes(data)

    def close(self) -> None:
        """The next question starts it afresh."""
        self._process = None
        with contextlib.suppress(OSError):
            self._stack.close()


def make_git_folder(folder: Path, object_format: str = "sha1") -> None:
    """An empty repository of guard's own, with none of the user's configuration."""
    for name in ("refs", "info", "objects/info", "objects/pack"):
        (folder / name).mkdir(0o700, parents=True, exist_ok=True)
    (folder / "HEAD").write_text("ref: refs/heads/main\n")
    (folder / "config").write_text(
        f"[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {object_format}\n"
    )
