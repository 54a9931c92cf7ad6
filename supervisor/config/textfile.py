"""Reading a text file as people really save it."""

from __future__ import annotations

import codecs
from pathlib import Path
from typing import BinaryIO

from guardrun.reports.endings import UsageError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path, max_bytes: int, what: str = "") -> str:
    name = f"{what} {path}".strip()
    try:
        with open(path, "rb") as file:
            return read_stream(file, max_bytes, name)
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}. Check the path.") from None


def read_stream(stream: BinaryIO, max_bytes: int, name: str) -> str:
    data = stream.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise UsageError(f"{name} is over the limit of {max_bytes / 2**20:g} MiB. Shorten it.")
    encoding = next((encoding for mark, encoding in _MARKS if data.startswith(mark)), "utf-8-sig")
    try:
        content = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{name}, line {line}: this is not UTF-8 text. Save it as UTF-8.") from None
    if "\0" in content:
        raise UsageError(f"{name} holds NUL bytes, so it is not UTF-8 text. Save it as UTF-8.")
    return content.replace("\r\n", "\n").replace("\r", "\n")
