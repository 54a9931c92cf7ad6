"""Programs that `make tools` installs, and a web server that records what it is sent."""

from __future__ import annotations

import os
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.agents import CHECKOUT

TOOLS = CHECKOUT / ".agents" / "tools"
TOOLS_PATH = f"{TOOLS / 'env' / 'bin'}{os.pathsep}{os.environ['PATH']}"
OFFLINE = {
    "PIP_NO_INDEX": "1",
    "PIP_FIND_LINKS": str(TOOLS / "wheels"),
    "npm_config_offline": "true",
    "npm_config_cache": str(TOOLS / "npm-cache"),
}

FindTool = Callable[..., str]


@pytest.fixture(scope="session")
def find_tool() -> FindTool:
    """Finds the first of some names or paths that is installed. A missing one skips the test, or in CI fails it."""

    def find(*names: str | Path) -> str:
        found = next(filter(None, (shutil.which(str(name), path=TOOLS_PATH) for name in names)), None)
        if not found:
            give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            give_up(f"{names[0]} is missing: run `make tools`")
        return found

    return find


def fake_program(folder: Path, name: str, script: str) -> Path:
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o700)
    return folder / name


@contextmanager
def receiver(status: int | None = 200) -> Iterator[tuple[str, list[tuple[str, bytes]]]]:
    """Its URL, and the path and body of each POST. With no status it never answers."""
    received: list[tuple[str, bytes]] = []
    closing = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            received.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
            if status is None:
                closing.wait()
                return
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", received
        finally:
            closing.set()
            server.shutdown()
