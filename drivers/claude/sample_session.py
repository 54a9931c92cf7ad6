"""A healthy Claude Code session of any length: search, read, edit, test, and on to the next function."""

from __future__ import annotations

import time
from collections.abc import Iterator

from guardrun.drivers.common.shapes import Json

_START = 1_780_000_000
_SESSION = "00000000-0000-4000-8000-000000000000"


def exchange(index: int, workspace: str) -> tuple[Json, Json]:
    """The model's message with one call, and the message that answers it."""
    tool, arguments, output = _work(index, workspace)
    call = {"type": "tool_use", "id": f"toolu_{index:012}", "name": tool, "input": arguments}
    usage = {"input_tokens": 40, "cache_read_input_tokens": 30_000, "output_tokens": 90}
    asked = {"id": f"msg_{index:012}", "role": "assistant", "model": "claude-sonnet-4-6", "content": [call]}
    result = {"type": "tool_result", "tool_use_id": call["id"], "content": output, "is_error": False}
    return asked | {"usage": usage}, {"role": "user", "content": [result]}


def transcript(calls: int) -> Iterator[Json]:
    """Two records a call, as Claude Code keeps them on disk."""
    for index in range(calls):
        stamp = time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(_START + 4 * index))
        for number, message in enumerate(exchange(index, "/project"), 2 * index):
            chain = {"parentUuid": f"{number:036}", "uuid": f"{number + 1:036}", "sessionId": _SESSION}
            yield chain | {"type": message["role"], "message": message, "timestamp": stamp, "cwd": "/project"}


def _work(index: int, workspace: str) -> tuple[str, Json, str]:
    task, phase = divmod(index, 4)
    name, path = f"handle_{task}", f"src/part_{task % 10}.py"
    if phase == 0:
        found = "\n".join(f"{path}:{task + line}:    reply = {name}(request, retries={line})" for line in range(12))
        return "Bash", {"command": f"grep -rn {name} src | head -20"}, found
    if phase == 1:
        first = 30 * task + 1
        lines = "\n".join(f"{first + line}\t    field_{line} = {name}.get({line})" for line in range(30))
        return "Read", {"file_path": f"{workspace}/{path}", "offset": first, "limit": 30}, lines
    if phase == 2:
        change = {"old_string": f"def {name}(request):", "new_string": f"def {name}(request, retries=0):"}
        return "Edit", {"file_path": f"{workspace}/{path}", **change}, f"The file {path} has been updated successfully."
    passed = "\n".join(f"tests/test_parts.py::test_{name}[{case}] PASSED" for case in range(6))
    return "Bash", {"command": f"pytest -v -k {name}"}, f"{passed}\n====== 6 passed in 0.{task % 90 + 10}s ======"
