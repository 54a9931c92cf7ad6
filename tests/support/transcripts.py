"""Claude Code transcripts and stand-in agent processes, made by a test in its own home."""

from __future__ import annotations

import itertools
import json
import os
import re
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil
import pytest

from guardrun.drivers.common.shapes import Json
from guardrun.reports.report import timestamp
from guardrun.supervisor.discovery import processes

_ids = itertools.count()
_AGENT = "import sys; held = [open(path, 'a') for path in sys.stdin.readline().split()]; print(flush=True); input()"
StartAgent = Callable[..., int]


class Claude:
    """Each request takes 10 input, 20 output, 1,000 cache-read and 100 cache-write tokens, over two records."""

    def __init__(self, project: Path | None = None, name: str = "", at: float | None = None) -> None:
        self.project, self.name, self.at = project or Path.cwd(), name or str(uuid.uuid4()), at
        folder = Path.home() / ".claude/projects" / re.sub(r"[^A-Za-z0-9]", "-", str(self.project))
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / f"{self.name}.jsonl"
        self.model = "claude-sonnet-4-5"
        self.write("user", {"role": "user", "content": "Fix the bug."})

    def write(self, kind: str, message: Json, **fields: object) -> None:
        record = {"parentUuid": None, "type": kind, "sessionId": self.name, "cwd": str(self.project), **fields}
        record |= {"timestamp": timestamp(self.at or time.time()), "version": "2.1.358", "message": message}
        with self.path.open("a") as file:
            print(json.dumps(record, separators=(",", ":")), file=file)

    def shell(self, command: str, output: str = "the same", *, failed: bool = False) -> None:
        number = next(_ids)
        call = {"type": "tool_use", "id": f"toolu_{number}", "name": "Bash", "input": {"command": command}}
        for block, so_far in (({"type": "thinking", "thinking": "Next."}, 1), (call, 20)):
            usage = {"input_tokens": 10, "output_tokens": so_far}
            usage |= {"cache_read_input_tokens": 1000, "cache_creation_input_tokens": 100}
            message = {"id": f"msg_{number}", "role": "assistant", "model": self.model, "usage": usage}
            self.write("assistant", message | {"content": [block]}, requestId=f"req_{number}")
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": output, "is_error": failed}
        self.write("user", {"role": "user", "content": [result]})

    def work(self, calls: int) -> Claude:
        for number in itertools.islice(_ids, calls):
            self.shell(f"cat part{number}.py", f"def part{number}(): pass")
        return self

    def loop(self, calls: int) -> Claude:
        for _ in range(calls):
            self.shell("ls")
        return self


@pytest.fixture
def start_agent(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> Iterator[StartAgent]:
    """Discovery sees this test's own processes and no others."""
    earlier = {child.pid for child in psutil.Process().children(recursive=True)}
    own = lambda: [each.pid for each in psutil.Process().children(recursive=True) if each.pid not in earlier]  # noqa: E731
    monkeypatch.setattr(processes, "every_pid", own)
    started: list[subprocess.Popen[bytes]] = []

    def start(name: str = "claude", *arguments: str, holding: Path | None = None) -> int:
        (script := tmp_path / name).write_text(_AGENT)
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        started.append(child := subprocess.Popen([sys.executable, "-IS", script, *arguments], bufsize=0, **pipes))
        child.stdin.write(os.fsencode(holding or "") + b"\n")
        child.stdout.readline()
        return child.pid

    yield start
    for child in started:
        child.kill()
        child.communicate()
