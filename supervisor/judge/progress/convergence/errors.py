"""What a failure says of the attempt behind it: that a name was guessed, or that something is not installed."""

import re
from collections.abc import Container
from itertools import islice

from guardrun.supervisor.judge.analysis.identity import WORD
from guardrun.supervisor.judge.digests import digest, digests

_LINES, _WIDTH = 60, 300
_COMPLAINT = (
    r"(?i)error|exception|fatal|cannot|can't|could not|unable|no such|not found|unknown|invalid|unrecogni[sz]ed"
    r"|undefined|unsupported|unexpected|illegal|not a valid|not exist"
)
_NO_COMPLAINT = (
    r"File \"|at |raise |throw |assert |(E +)?AssertionError|FAIL"  # A frame of a stack, or a test's verdict.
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


def guess_in(output: str, tried: Container[int]) -> tuple[str, int]:
    """The last complaint about a name that the agent has just tried, and a digest of it without the name.

    `tried` holds the digests of words.
    """
    lines = (line.strip()[:_WIDTH] for line in reversed(output[-_LINES * _WIDTH :].split("\n")[-_LINES:]))
    found = (line for line in lines if re.search(_COMPLAINT, line) and not re.match(_NO_COMPLAINT, line))
    complaints = sorted(islice(found, 3), key=lambda line: not re.search(_QUOTED, line))
    return next(((line, error) for line in complaints if (error := _without_the_guess(line, tried))), ("", 0))


def missing_dependency(output: str) -> int:
    """Equal for complaints about the same missing thing; 0 if there is none."""
    found = re.search(f"{_MISSING}[^\n]*", output[-3000:])
    return digest(output[-3000:][found.start() :].partition("\n")[0]) if found else 0


def _without_the_guess(complaint: str, tried: Container[int]) -> int:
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
