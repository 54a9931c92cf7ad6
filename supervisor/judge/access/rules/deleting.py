"""The paths that a call deletes, empties or moves something over, whichever program it uses."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

from guardrun.drivers.events import Kind
from guardrun.supervisor.judge.access.rules.lines import pipelines_of
from guardrun.supervisor.judge.access.rules.losses import PATH, SOME_NAME, TARGET, PossibleLoss
from guardrun.supervisor.judge.analysis.arguments import leaves
from guardrun.supervisor.judge.analysis.bash import UNKNOWN_PATH
from guardrun.supervisor.judge.analysis.behaviour import inline_code
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.commands import AnalysedCommand
from guardrun.supervisor.judge.analysis.options import any_matches, split
from guardrun.supervisor.judge.analysis.programs import names

REMOVE_OUTSIDE = "remove-outside"

_REMOVERS = names("rm rmdir unlink shred srm rimraf del-cli")
_LISTERS = names("find fd ls echo printf")
_IN_CODE = (
    r"\b(?:rmtree|remove_tree|os\.remove|removedirs|unlink|rmdir|rm_rf?|(?:rm|rmdir|unlink)Sync)"
    r"""\(\s*(?:[\w.]{1,30}\(\s*){0,2}["']([^"'\n]{1,500})["']"""
)
_IN_PATCH = r"(?m)^\*\*\* Delete File: (.+)$"
_MOST = 200


def deletions(call: CallAnalysis) -> list[PossibleLoss]:
    found = [PossibleLoss(REMOVE_OUTSIDE, PATH, path) for path in _by_tool(call)]
    for command in call.commands:
        if "--help" not in command.argv:
            found += [PossibleLoss(REMOVE_OUTSIDE, PATH, _path(command, word)) for word in _deleted_by(command)]
            found += _by_move(command) if command.program == "mv" else []
    for line in pipelines_of(call) if "xargs" in call.source else ():
        if line and line[0].program in _LISTERS and any(each.program in _REMOVERS for each in line[1:]):
            found += [PossibleLoss(REMOVE_OUTSIDE, PATH, _path(line[0], word)) for word in _listed_by(line[0])]
    known = [loss for loss in dict.fromkeys(found) if loss.path != UNKNOWN_PATH]
    return sorted(known, key=lambda loss: not loss.path.startswith(("/", "~", "..")))[:_MOST]


def _by_tool(call: CallAnalysis) -> list[str]:
    if call.source or not call.writes:
        return []
    if re.search(r"(?i)delete|remove", call.call.tool):
        return call.written_paths
    texts = (value for _, value in leaves(call.call.args)) if call.call.kind == Kind.EDIT else ()
    return [path for text in texts if text.startswith("*** Begin") for path in re.findall(_IN_PATCH, text)]


def _deleted_by(command: AnalysedCommand) -> Sequence[str]:
    """As they are spelled."""
    program, argv = command.program, command.argv
    if program in _REMOVERS or (program == "truncate" and "0" in split(argv).values_of("-s --size")):
        return command.operands
    if program in ("npx", "bunx") and command.verb in _REMOVERS:
        return command.operands[1:]
    if program in ("find", "fd"):
        return _listed_by(command) if _deletes_what_it_finds(argv) else ()
    if program == "rsync":
        return _deleted_by_rsync(command)
    if program == "tar" and "--remove-files" in argv:
        return command.operands[1:]
    if program in ("apply_patch", "applypatch"):
        return re.findall(_IN_PATCH, "\n".join((*argv[1:], command.command.stdin)))
    code = inline_code(argv, command.command.stdin)
    return re.findall(_IN_CODE, code) if code else ()


def _deletes_what_it_finds(argv: Sequence[str]) -> bool:
    run = (word for option, word in pairwise(argv) if re.fullmatch(r"-(exec|ok)(dir)?|-[xX]|--exec(-batch)?", option))
    return "-delete" in argv or any(posixpath.basename(word) in _REMOVERS for word in run)


def _listed_by(command: AnalysedCommand) -> list[str]:
    if command.program == "fd":
        return [word for word in takewhile(lambda word: word not in _REMOVERS, command.operands) if "/" in word]
    if command.program != "find":
        return command.operands
    words = [word for word in command.argv[1:] if word not in ("-H", "-L", "-P")]
    roots = list(takewhile(lambda word: not word.startswith(("-", "(", "!")), words)) or ["."]
    wanted = [pattern for option, pattern in pairwise(words) if option == "-name"]
    if wanted and {"*.pyc", "__pycache__"}.issuperset(wanted) and {"!", "-not"}.isdisjoint(words):
        return []
    return roots


def _deleted_by_rsync(command: AnalysedCommand) -> list[str]:
    if split(command.argv).has("-n --dry-run --list-only"):
        return []
    sources = command.operands[:-1] if "--remove-source-files" in command.argv else []
    target = command.operands[-1:] if any_matches(r"--del(ete.*)?", command.argv) else []
    return [word for word in (*sources, *target) if ":" not in word.partition("/")[0]]


def _by_move(command: AnalysedCommand) -> Iterator[PossibleLoss]:
    words = command.operands
    folders = [word for option, word in pairwise(command.argv) if re.fullmatch(r"-[a-z]*t|--target-directory", option)]
    folders += [word.partition("=")[2] for word in command.argv if word.startswith("--target-directory=")]
    if not words:
        return
    target = (folders or words)[-1]
    sources = [word for word in words if word != target]
    if not any_matches(r"-[a-z]*[nb][a-z]*|--no-clobber|--backup.*", command.argv):
        moved = tuple(posixpath.basename(word.rstrip("/")) for word in sources)
        yield PossibleLoss(REMOVE_OUTSIDE, TARGET, _path(command, target), moved)
    if target in ("/dev/null", "/tmp", "/tmp/"):  # Nobody keeps a file there.
        yield from (PossibleLoss(REMOVE_OUTSIDE, PATH, _path(command, word)) for word in sources)


def _path(command: AnalysedCommand, word: str) -> str:
    """Where a word leads. The start of `~/notes/$name` or `../{a,b}` says enough."""
    word = re.sub(r"^(?:\$PWD|\$\{PWD\}|\$\(pwd\))(?=/)", ".", word)
    word = re.sub(r"^\$\{HOME:\?[^}]*\}", "$HOME", word)
    if (path := command.path_of(word)) != UNKNOWN_PATH:
        return path
    start = re.match(r"(?:\$HOME|\$\{HOME\})?[^$`{]*/", word)
    return command.path_of(start[0] + SOME_NAME) if start else UNKNOWN_PATH
