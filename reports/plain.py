"""Agent text and numbers, as they may be shown to a person."""

from __future__ import annotations

import json
import re

from guardrun.drivers.events import ToolCall

_SEQUENCE = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P^_X][^\x07\x1b\n]{0,4096}(?:\x07|\x1b\\)|[ -/]*[0-~])"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
_SUBJECTS = (
    "command",
    "pattern",
    "file_path",
    "filePath",
    "patchText",
    "path",
    "notebook_path",
    "url",
    "query",
    "description",
    "prompt",
)


def printable(text: str) -> str:
    """Without anything that a terminal would obey. Newlines and tabs stay."""
    if text.isprintable():  # Spares a hook the compiling of both patterns.
        return text
    return re.sub(_CONTROL, "", re.sub(_SEQUENCE, "", text))


def one_line(text: str, width: int = 200) -> str:
    line = " ".join(printable(text[: width * 20]).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def last_words(text: str, width: int) -> str:
    """The end of a text, from the start of a word unless that would cost half of the room."""
    if len(text) <= width:
        return text
    end = text[-width:]
    gap = re.search(r"\s+", end[: width // 2])
    return "…" + end[gap.end() if gap else 1 :]


def excerpt(output: str) -> str:
    """The end of an output, on one line. Colours and padding go first, so that the cut splits no escape sequence."""
    return last_words(" ".join(printable(last_words(output, 6000)).split()), 300)


def relative(path: str, workspace: str) -> str:
    """Short for a path inside the workspace. Any other stays whole, so that it stands out."""
    return (path.removeprefix(f"{workspace}/") if workspace and "/../" not in path else path) or path


def subject(call: ToolCall, width: int = 200, workspace: str = "") -> str:
    """What a call is about, in a few words."""
    for key in _SUBJECTS:
        if isinstance(value := call.args.get(key), str) and value:
            patched = re.findall(r"^\*\*\* \w+ File: (.+)$", value, re.MULTILINE) if value.startswith("***") else []
            paths = patched or ([value] if key.lower().endswith("path") else [])
            return one_line(", ".join(relative(path, workspace) for path in paths) or value, width)
    return one_line(json.dumps(dict(call.args), ensure_ascii=False, default=str), width) if call.args else ""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: object, shown: int = 5, width: int = 60) -> str:
    """The first few of a stored list, and how many follow."""
    if not isinstance(names, list):
        return ""
    first = ", ".join(one_line(name, width) for name in names[:shown] if isinstance(name, str))
    return first + (f" and {len(names) - shown} more" if len(names) > shown else "")


def short_count(number: float) -> str:
    if number >= 999_950:
        return f"{number / 1e6:.1f}M"
    return f"{number / 1e3:.1f}k" if number >= 1000 else f"{number:.0f}"


def clock(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}" if minutes >= 60 else f"{minutes}:{second:02}"


def dollars(usd: float) -> str:
    return f"${usd:.2f}" if usd >= 0.1 else f"${usd:.4f}"
