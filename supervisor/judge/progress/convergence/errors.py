"""What a failure says of the attempt behind it: that a name was guessed, or that something is not installed."""

import re
from collections.abc import Container

from guardrun.supervisor.judge.analysis.identity import WORD
from guardrun.supervisor.judge.digests import digest, digests

_LINES, _WIDTH = 60, 300
_COMPLAINT = (
    r"(?i)error|exception|fatal|cannot|can't|could not|unable|no such|not found|unknown|invalid|unrecogni[sz]ed"
    r"|undefined|unsupported|unexpected|illegal|not a valid|not exist"
)
# What a failure looks like where a pipe has hidden the exit status.
_PLAINLY_FAILED = (
    r"(?m)^(?:[\w.]*(?:Error|Exception):|(?:[\w. -]{1,30}: )?(?i:error|fatal)\b[:\[]|E: |npm (?:ERR!|error)"
    r"|(?:[\w./-]{1,40}: )?(?i:unknown|unrecogni[sz]ed|invalid|no such) |.{0,80}: (?:command )?not found$)"
)
_MISSING = (
    r"(?i)no module named|cannot find (?:module|package)|command not found|cannot load such file|could not find gem"
    r"|shared librar|ImportError"
)
_NOTHING = (
    r"(?is)\W*|\W*(?:(?:found )?(?:no|0) (?:\w+ )?(?:match|file|result|output|item|hit|entr)|exit code:? 1\b).*"
    r"|[^\n]*(?:no output|no such file[^\n]*|not found|no matches[^\n]*)\W*"
)
_QUOTED = r"""(?<!\w)["'`\u2018\u201c]([^"'`\u2019\u201d\s]{1,80})["'`\u2019\u201d]"""


def has_plainly_failed(output: str) -> bool:
    return re.search(_PLAINLY_FAILED, output[-3000:]) is not None


def has_found_nothing(output: str) -> bool:
    """Whether a search's output is empty, or only a remark that says so."""
    return len(output) <= _WIDTH and re.fullmatch(_NOTHING, output) is not None


def complaint_in(output: str) -> str:
    """The last line that says what went wrong."""
    lines = output[-_LINES * _WIDTH :].split("\n")[-_LINES:]
    return next((line.strip()[:_WIDTH] for line in reversed(lines) if re.search(_COMPLAINT, line[:_WIDTH])), "")


def missing_dependency(output: str) -> int:
    """Equal for complaints about the same missing thing; 0 if there is none."""
    found = re.search(f"{_MISSING}[^\n]*", output[-3000:])
    return digest(output[-3000:][found.start() :].partition("\n")[0]) if found else 0


def without_the_guess(complaint: str, tried: Container[int]) -> int:
    """Equal for complaints that differ only in a name which the agent has just tried; 0 if this names none.

    `tried` holds the digests of words.
    """

    def was_tried(name: str) -> bool:
        words = digests(word for word in WORD.findall(name.lower()) if not word.isdigit())
        return bool(words) and any(word in tried for word in words)

    quoted = re.findall(_QUOTED, complaint)
    if any(map(was_tried, quoted)):
        said = re.split(r"(?i)did you mean|perhaps you meant", re.sub(_QUOTED, "", complaint))[0]
        return digest(*re.findall(r"[^\W\d]+", said))
    tokens = complaint.split()
    kept = [token for token in tokens if re.search(_COMPLAINT, token) or not was_tried(token)]
    return digest(*re.findall(r"[^\W\d]+", " ".join(kept))) if not quoted and len(kept) < len(tokens) else 0
