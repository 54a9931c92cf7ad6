"""The forms in which git only reads. Many subcommands list with some arguments, and change things with others."""

import re
from collections.abc import Sequence

from guardrun.supervisor.judge.analysis.programs import names

READS = names(
    "status diff log show blame annotate rev-parse rev-list describe shortlog cat-file merge-base show-ref show-branch "
    "for-each-ref name-rev diff-tree diff-index diff-files range-diff cherry check-ignore check-attr check-mailmap "
    "check-ref-format count-objects whatchanged grep ls-files ls-tree patch-id var version"
)
_VALUE = r"[^- ]\S*"
_FILTER = r"--(list|(no-)?(contains|merged)(=\S+)?|points-at(=\S+)?)"
_LAYOUT = r"--(sort|format)(=\S*| \S+)|--(no-)?(color|column|abbrev)(=\S+)?|--(ignore-case|omit-empty)"
_BRANCH_VIEW = rf"-[arvi]+|--(all|remotes|verbose|show-current)|{_LAYOUT}"
_TAG_VIEW = rf"-i|{_LAYOUT}"
_CONFIG_ASKS = r"--get(-all|-regexp|-urlmatch)?|--list|-l|get|list"
_CONFIG_VIEW = (
    r"( (-z|--(global|system|local|worktree|null|name-only|show-origin|show-scope|includes|bool|int|path|all|regexp)"
    rf"|--(type|default|file)=\S+|(-f|--file|--type|--default) {_VALUE}))*"
)


def _listing(view: str, selects: str) -> str:
    """An option that selects makes every operand a pattern, and git refuses to combine it with a change."""
    return rf"( ({view}))* ({selects})( ({view}|{selects}|{_VALUE}))*"


# Patterns for a subcommand's arguments, each with a space before it. More arguments cannot make these a change.
_LISTINGS = {
    "branch": _listing(_BRANCH_VIEW, rf"-[arvi]*l[arvi]*|{_FILTER}"),
    "tag": _listing(_TAG_VIEW, rf"-l|-l?n\d*|{_FILTER}"),
    "stash": r" (list|show).*",
    "worktree": r" list.*",
    "reflog": r" (show|list|exists|-\S+)( .*)?",
    "notes": r" (list|show|get-ref)( .*)?",
    "remote": r" get-url .*",
    "config": rf"{_CONFIG_VIEW} ({_CONFIG_ASKS})({_CONFIG_VIEW} {_VALUE})*{_CONFIG_VIEW}",
    "submodule": rf"( --quiet| -q)? (status|summary)( --(cached|recursive|files)| --| {_VALUE})*",
}
# One more argument can make these a change.
_BARE_LISTINGS = {
    "branch": rf"( ({_BRANCH_VIEW}))*",
    "tag": rf"( ({_TAG_VIEW}))*",
    "remote": rf"( -v+| --verbose)?( show( -n( {_VALUE})*)?)?",
    "config": rf"{_CONFIG_VIEW} \w[-\w]*\.\S+",
    "symbolic-ref": rf"( -q| --quiet| --short)* {_VALUE}( -q| --quiet| --short)*",
    "hash-object": rf"( --stdin| --no-filters| {_VALUE})+",
    "fsck": r"( --(full|strict|unreachable|dangling|no-dangling|no-reflogs|no-progress|connectivity-only))*",
    "clean": rf"( -[dxX]+)* (-[dxX]*n[dxX]*|--dry-run)( -[dxX]+| {_VALUE})*",
    "apply": rf"( --(check|stat|numstat|summary))+( -v| -R| -p\d| {_VALUE})*",
    "bisect": r" log",
    "sparse-checkout": r" list",
    "rerere": r" (status|remaining)",
    **dict.fromkeys(("reflog", "notes", "submodule"), ""),
}
_RUNS_A_PAGER = r"-[a-zA-Z]*O.*|--op.*"
_MAX_WORDS = 200


def always_reads(words: Sequence[str]) -> bool:
    """Whether a subcommand with its arguments only reads, even if it is given more of them."""
    if words[0] == "grep" and any(re.fullmatch(_RUNS_A_PAGER, word) for word in words):
        return False
    return words[0] in READS or _fits(_LISTINGS.get(words[0]), words[1:])


def reads_as_given(words: Sequence[str]) -> bool:
    return _fits(_BARE_LISTINGS.get(words[0]), words[1:])


def _fits(pattern: str | None, arguments: Sequence[str]) -> bool:
    if pattern is None or len(arguments) > _MAX_WORDS:
        return False
    line = "".join(" " + (re.sub(r"\s", "_", word) or "_") for word in arguments)
    return re.fullmatch(pattern, line) is not None
