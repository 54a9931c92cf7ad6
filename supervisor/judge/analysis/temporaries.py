"""Temporary files whose names a script does not show: `$TMPDIR/out`, and `$log` after `log=$(mktemp)`."""

import re

# Stand-ins, which the supervisor resolves to where the environment puts them.
IN_TMPDIR = "/tmp/<TMPDIR>"  # `$TMPDIR`, which may be empty.
IN_TEMPORARY = "/tmp/<temporary>"  # `$TMPDIR`, or else `/tmp`.
MADE = f"{IN_TEMPORARY}/<mktemp>"  # What `mktemp` has just made, so that it is nobody else's.

# At the very start of a script, where it surely runs.
_MAKING = r"""\s*(?:set -\w+(?: pipefail)?|(\w+)="?\$\(mktemp(?: -d)?\)"?)[ \t]*(?:;|&&|\n)"""

Temporaries = tuple[tuple[str, str], ...]  # How a word may start, and the stand-in for that.


def temporaries_in(source: str) -> Temporaries:
    if "mktemp" not in source and "TMPDIR" not in source:
        return ()
    known: dict[str, str] = {}
    if not _other_mentions("TMPDIR", source):
        known |= {"$TMPDIR": IN_TMPDIR, "${TMPDIR}": IN_TMPDIR, "${TMPDIR:-/tmp}": IN_TEMPORARY}
        making, at = re.compile(_MAKING), 0
        while found := making.match(source, at):
            name, at = found[1], found.end()
            if name and _other_mentions(name, source) == 1:
                known |= dict.fromkeys((f"${name}", f"${{{name}}}"), f"{MADE}-{name}")
    return tuple(known.items())


def spelled_out(word: str, temporaries: Temporaries) -> str:
    for start, stand_in in temporaries:
        if f"{word}/".startswith(f"{start}/") and ".." not in word:
            return stand_in + word.removeprefix(start)
    return word


def is_always_there(folder: str) -> bool:
    """Whether it is the temporary folder itself, or one that `mktemp` has just made."""
    return folder.rstrip("/") in ("/tmp", IN_TEMPORARY) or re.fullmatch(rf"{MADE}-\w+/?", folder) is not None


def _other_mentions(name: str, source: str) -> int:
    """How often a script may set a variable, or has it in quotes that keep it from expanding."""
    plain = rf"(?<![-/.$\w])(?<!\$\{{){name}(?![.\w])"
    return len(re.findall(rf"{plain}|['\\]\$\{{?{name}\b", source))
