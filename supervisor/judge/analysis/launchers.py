"""The command that `uv run`, `npx`, `python -m` or a virtual environment starts."""

import posixpath
import re
from collections.abc import Sequence

from guardrun.supervisor.judge.analysis.options import from_first_operand
from guardrun.supervisor.judge.analysis.programs import ALWAYS, CODE, CONTAINER, SHELL, TOOL, program_named

_MAX_CONTAINER_WORDS = 20
_PROGRAM_FOLDERS = ("bin", ".bin")
# What may stand between a launcher and its command. Any other option might run or install something else.
_PYTHON_OPTIONS = r"(-[bBdEIOPqsSuv]+ |-[WX] ?\S+ )*-[bBdEIOPqsSuv]*m "
_SWITCHES = (
    r"run|exec|dlx|x|--|-[amqry]|--(frozen|locked|offline|quiet|silent|yes|active|isolated|dev|branch|recursive)"
    r"|--no(-(sync|dev|project|install|cache|progress|capture-output))?|--all-(extras|groups|packages)"
    r"|--auto-servernum|--live-stream"
)
# To another launcher the same option may take no value, and the next word would then be the command.
_SETTINGS = {
    "uv": r"--(extra|group|project|directory|package)[ =]\S+|(-p|--python)[ =][\d.]+",
    "poetry": r"(-C|--directory)[ =]\S+",
    "conda": r"(-n|-p|--name|--prefix)[ =]\S+",
    "npm": r"(-w|--workspace|--prefix)[ =]\S+",
    "pnpm": r"(-C|-F|--dir|--filter)[ =]\S+",
    "yarn": r"--cwd[ =]\S+",
    "coverage": r"--source=\S+",
}
_ACTIVATION = (
    r"(source|\.) (\S*/)?(bin/activate( \w\S*)?|etc/profile\.d/conda\.sh)|conda activate( \S+)?|(conda )?deactivate"
)


def launched_by(argv: Sequence[str]) -> list[Sequence[str]]:
    """The command that a launcher starts. In a container there are several candidates, the likeliest first."""
    program, rest = program_named(argv[0]), from_first_operand(argv)
    if not rest:
        return []
    if program.runs == CONTAINER and not {"run", "exec"}.isdisjoint(rest[:2]):
        # Where the image's name ends and its command begins is not worth a table of every option.
        starts = range(2, min(len(rest), _MAX_CONTAINER_WORDS))
        return [rest[at:] for at in starts if program_named(rest[at]).runs != CONTAINER]
    if rest[0] in program.launches.split():
        return [from_first_operand([argv[0], *rest[1:]])]
    if program.runs in (CODE, SHELL):
        is_inline = rest[0] == "-" or not _inline_options(argv[0]).isdisjoint(argv[: -len(rest)])
        return [] if is_inline else [rest]
    return [rest] if program.runs == TOOL or ALWAYS in program.launches else []


def surely_launched_by(argv: Sequence[str]) -> Sequence[str]:
    """The command that a launcher starts, if that is all that it does. Otherwise it is empty."""
    program = program_named(argv[0])
    inner = next(iter(launched_by(argv)), ())
    if not inner or program.runs in (CONTAINER, SHELL):
        return ()
    own = "".join(f"{word} " for word in argv[1 : -len(inner)])
    if program.runs == CODE:
        return inner if re.fullmatch(_PYTHON_OPTIONS, own) else ()
    needs_no_verb = program.runs == TOOL or program_named(inner[0]).checks or program_named(inner[0]).tasks.stop
    if not needs_no_verb and from_first_operand(argv)[0] not in program.launches.split():
        return ()  # `yarn install` is yarn's own verb, and not the program of that name.
    name = posixpath.basename(argv[0])
    if name in ("uv", "uvx", "npx"):  # They may be told to fetch the very program that they start.
        own = re.sub(rf"(--with|--from|--package)[ =]{re.escape(inner[0])} ", "", own)
    known = f"{_SWITCHES}|{_SETTINGS[name]}" if name in _SETTINGS else _SWITCHES
    return inner if re.fullmatch(f"(({known}) )*", own) else ()


def without_environment(argv: Sequence[str]) -> Sequence[str]:
    """`.venv/bin/pytest` as `pytest`. A program that is in no such folder keeps its path."""
    folder, name = posixpath.split(argv[0])
    return (name, *argv[1:]) if posixpath.basename(folder) in _PROGRAM_FOLDERS else argv


def activates_environment(argv: Sequence[str]) -> bool:
    return re.fullmatch(_ACTIVATION, " ".join(word.replace(" ", "_") for word in argv)) is not None


def _inline_options(interpreter: str) -> set[str]:
    return {"-r"} if posixpath.basename(interpreter).startswith("php") else {"-c", "-e"}
