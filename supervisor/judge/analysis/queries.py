"""The forms in which a package manager only says what is installed or how it is set up."""

import posixpath
import re
from collections.abc import Mapping, Sequence

from guardrun.supervisor.judge.analysis.launchers import surely_launched_by
from guardrun.supervisor.judge.analysis.programs import CODE, program_named

_PIP = "list|show|freeze|check|help|config (list|get)|cache (dir|info|list)"
_APT = "list|show|search|policy|depends|rdepends|madison"
# The words that follow each program's name. None of them asks a registry.
VERBS = {
    "pip": _PIP,
    "uv": "pip (list|show|freeze|check|tree)|(tool|cache|python) dir|tool list",
    "pipx": "list",
    "npm": "ls|list|ll|la|explain|why|root|prefix|pkg get|config (get|list|ls)",
    "pnpm": "ls|list|ll|why|root|config (get|list)",
    "yarn": "list|why|config (get|list)|workspaces (info|list)",
    "bun": "pm ls",
    "poetry": "show|env (info|list)",
    "conda": "list|info|env list",
    "mamba": "list|info|env list",
    "micromamba": "list|info|env list",
    "gem": "list|contents|which|env|environment",
    "cargo": "version",
    "rustup": "(toolchain|target|component) list",
    "go": "version|env",
    "brew": "list|ls|leaves",
    "apt": _APT,
    "apt-cache": _APT,
    "dpkg": "-[lLsS]|--(list|listfiles|status|search)",
    "dpkg-query": "-[lLsSW]|--(list|listfiles|status|search|show)",
}
# These may run the project's own code, or bring its lock file up to date.
_PROJECT_VERBS = {
    "cargo": "tree|metadata|pkgid",
    "go": "list|doc|mod (graph|why)",
    "uv": "tree",
    "bundle": "list|show|info",
    "composer": "show|info|why|depends",
    "pdm": "list",
    "pipenv": "graph",
}
# Any other might name a log file, a registry or another interpreter.
_PLAIN_OPTIONS = (
    r"-[agimqv]+|-f|-json|--(all|json|long|parseable|global|local|user|verbose|quiet|files|editable|exclude-editable|tree"
    r"|not-required|installed|short|path|envs|versions|prod|production|dev|no-deps|no-color|locked|offline|duplicates"
    r"|disable-pip-version-check|(depth|format|format-version|omit|pattern)(=[-\w]+)?)"
)


def is_query(argv: Sequence[str]) -> bool:
    if program_named(argv[0]).runs == CODE:
        argv = surely_launched_by(argv)
        return bool(argv) and argv[0] == "pip" and is_query(argv)
    return _is_among(VERBS, argv)


def is_pure_query(argv: Sequence[str]) -> bool:
    """Whether it also runs no file of the folder's. `python -m pip` would run a `pip.py`, and yarn its `yarnPath`."""
    if program_named(argv[0]).runs == CODE:
        return not {"-I", "-P"}.isdisjoint(argv[1:2]) and is_query(argv)
    return posixpath.basename(argv[0]) != "yarn" and is_query(argv)


def is_project_query(argv: Sequence[str]) -> bool:
    return "/" not in argv[0] and _is_among(_PROJECT_VERBS, argv)


def _is_among(verbs: Mapping[str, str], argv: Sequence[str]) -> bool:
    listed = verbs.get(posixpath.basename(argv[0]).rstrip("0123456789."))
    found = re.match(rf"({listed})( |$)", " ".join(argv[1:])) if listed else None
    if found is None:
        return False
    options = (word for word in argv[1 + len(found[1].split()) :] if word.startswith("-"))
    return all(re.fullmatch(_PLAIN_OPTIONS, option) for option in options)
