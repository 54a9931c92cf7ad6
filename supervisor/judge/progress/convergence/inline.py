"""Code that is given on the command line, in any language and behind any launcher.

This reading is wider than the one that approvals rely on, since a mistake here costs only a suspicion.
"""

import posixpath
import re
from collections.abc import Sequence

from guardrun.supervisor.judge.analysis.commands import AnalysedCommand

_INTERPRETER = r"(python|pypy|node|tsx|ts-node|deno|bun|php|perl|ruby|rails|Rscript|julia|lua|elixir|mix|scala)[\d.]*"
_TAKES_CODE = r"-[Bluw]*[ceE]|--eval|--print|eval|runner"
_ALSO_TAKES_CODE = {"php": "-r", "node": "-p", "bun": "-p"}
_TAKES_A_VALUE = ("-W", "-X", "-I", "-r", "-d", "--require", "--import")
_ON_THE_WAY = ("run", "manage.py", "shell")
_LAUNCHER_WORDS = 10


def inline_code(command: AnalysedCommand, script: str) -> str:
    """Empty if it runs none. For code that comes through a pipe, this is the whole `script`."""
    for at, word in enumerate(command.argv[:_LAUNCHER_WORDS]):
        if found := re.fullmatch(_INTERPRETER, posixpath.basename(word)):
            piped = script if command.command.piped else ""
            return _code_in(found[1], command.argv[at + 1 :], command.command.stdin or piped)
    return ""


def _code_in(interpreter: str, arguments: Sequence[str], stdin: str) -> str:
    words = iter(arguments)
    for word in words:
        if re.fullmatch(_TAKES_CODE, word) or word == _ALSO_TAKES_CODE.get(interpreter):
            return next(words, "")
        if word == "-":
            break
        if word in _TAKES_A_VALUE:
            next(words, "")
        elif not word.startswith("-") and word not in _ON_THE_WAY:  # A script or a module: the rest is its own.
            return ""
    return stdin
