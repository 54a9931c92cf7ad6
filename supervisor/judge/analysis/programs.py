"""What a shell command does. Whatever is not known to be harmless is `UNKNOWN`, since approvals rest on this."""

import posixpath
import re
from collections.abc import Sequence
from enum import StrEnum
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from guardrun.supervisor.judge.analysis.bash import UNKNOWN_PATH, Command, located, parse
from guardrun.supervisor.judge.analysis.checks import Check, checks_run_by, names, rewrites_files, unversioned


class Effect(StrEnum):
    NO_OP = "no_op"
    PLAN = "plan"
    READ = "read"
    SEARCH = "search"
    WAIT = "wait"
    CHECK = "check"
    UNKNOWN = "unknown"
    EDIT = "edit"


LOOKING = (Effect.READ, Effect.SEARCH)
RUNNING = (Effect.CHECK, Effect.UNKNOWN)
HARMLESS = (Effect.NO_OP, Effect.READ, Effect.SEARCH, Effect.WAIT)


class AnalysedCommand(NamedTuple):
    """One simple command, understood."""

    command: Command
    argv: tuple[str, ...]  # Without wrappers such as `timeout 5`.
    effect: Effect  # Of the program itself, whatever its output is redirected to.
    paths: tuple[str, ...] = ()  # What the program itself writes. An edit with none writes who knows where.
    checks: frozenset[Check] = frozenset()

    @property
    def writes(self) -> tuple[str, ...]:
        return self.paths + self.command.redirects

    @property
    def program(self) -> str:
        return self.argv[0].rpartition("/")[2] if self.argv else ""


_NO_OPS = names(": true false echo printf cd pushd popd set exit return break continue read shift")
_READERS = names(
    "cat head tail nl wc cut tr tac rev paste join comm diff cmp column fold expand od hexdump strings stat file du df "
    "pwd whoami id uname basename dirname realpath readlink which type printenv ps pgrep free uptime nproc seq expr jq "
    "md5sum sha1sum sha256sum shasum cksum test [ jobs lsof zcat sort uniq date base64 xxd env hostname"
)
_SEARCHERS = names("grep egrep fgrep rg ag ack ls tree find fd")
# Options by which a reader writes, or runs something else.
_UNSAFE_OPTIONS = {
    "find": r"-(exec|execdir|ok|okdir|delete|fprint0?|fprintf|fls)",
    "fd": r"-[a-zA-Z]*[xX].*|--exec.*",
    "rg": r"--(pre|hostname-bin)(=.*)?",
    "ag": r"--pager.*",
    "ack": r"--(pager|output).*",
    "sort": r"-[a-zA-Z]*o.*|--(o|co).*",
    "tree": r"-[a-zA-Z]*[oR].*",
    "base64": r"-o.*|--output.*",
    "date": r"-u?s.*|--set.*|\d+",
    "file": r"-[a-zA-Z]*C.*|--compile",
    "printf": r"-v.*",
    "env": r".+",
    "hostname": r"[^-].*|-[Fb].*|--[fb].*",
    "git": r"--(output|ext-diff|open-files-in-pager|exec-path|config-env).*|-O.*",
}
_GIT_READS = names(
    "status diff log show blame rev-parse rev-list describe shortlog cat-file merge-base show-ref for-each-ref "
    "name-rev diff-tree diff-index check-ignore count-objects whatchanged grep ls-files ls-tree version"
)
_GIT_LISTINGS = (
    r"(branch|tag)( (-[arvl]+|--(list|all|show-current|remotes|verbose)))*|(branch|tag) (-l|--list|--contains) [^- ]\S*"
    r"|remote( -v| get-url \S+)?|(stash|worktree) (list|show).*|config (--get\S*|--list|-l)( \S+)?"
    r"|reflog( show.*| -.*)?"
)
_GIT_EDITS = names("apply am checkout switch restore reset revert stash merge rebase cherry-pick pull mv rm clean")
_WATCHERS = r"gh run watch\b|gh pr checks\b.* --watch|kubectl (wait|rollout status)\b|docker wait\b"
_FILE_TOOLS = names("rm rmdir mkdir touch tee mv cp ln truncate chmod unlink")
_OPTIONS_WITH_VALUE = {"touch": ("-r", "-d", "-t"), "truncate": ("-s", "-r"), "mkdir": ("-m",)}
_WRAPPERS = {  # Name: the options that take a value.
    "env": ("-u",),
    "time": (),
    "command": (),
    "exec": (),
    "nohup": (),
    "nice": ("-n",),
    "stdbuf": (),
    "timeout": ("-k", "-s"),
    "xargs": ("-n", "-I", "-P", "-d", "-L"),
}
# Variables that turn a harmless program into another one.
_POTENT_VARIABLES = r"PATH|IFS|ENV|BASH_ENV|HOME|CDPATH|PAGER|(LD|DYLD|GIT|LESS|RIPGREP|XDG)\w*"
_SED_ADDRESS = r"(?:\d+|\$|/(?:[^/\\]|\\.)*/I?)"
_SED_STEP = (
    rf"(?:{_SED_ADDRESS}(?:[,~]\+?{_SED_ADDRESS})?!?\s*)?"
    r"(?:[pdqnN=l{}]|s(?P<mark>[/|#@,:!])(?:(?:(?!(?P=mark))[^\\]|\\.)*(?P=mark)){2}[gipI\d]*)"
)
_CODE_THAT_WRITES = (
    r"""open\([^\n]{0,200}["'][wax]b?\+?["']|\.write_(text|bytes)\(|(write|append)File|inplace=True"""
    r"|shutil\.(copy|move|rmtree)|os\.(remove|rename|replace|unlink)"
)


def deeds_of(source: str) -> list[AnalysedCommand]:
    return [deed_of(command) for command in parse(source).commands]


def patched_paths(patch: str) -> list[str]:
    return [path.strip() for path in re.findall(r"^[ \t]*\*\*\* (?:\w+ File|Move to): (.+)$", patch, re.MULTILINE)]


def inline_code(deed: AnalysedCommand) -> str:
    """The program text of `python -c`, `node -e`, `python - <<EOF` and the like."""
    if unversioned(deed.program) not in ("python", "node", "ruby", "perl", "php"):
        return ""
    for option, code in zip(deed.argv[1:], deed.argv[2:], strict=False):
        if option in ("-c", "-e", "-r"):
            return code
    return deed.command.stdin


def awk_redirects(script: str) -> bool:
    printed = (statement.partition("print")[2] for statement in re.split("[;}]", script))
    return any(">" in rest or "|" in rest for rest in printed)


def seconds_slept(deed: AnalysedCommand) -> float:
    found = re.fullmatch(r"(\d{1,9}(?:\.\d*)?)([smh]?)", deed.argv[-1]) if deed.program == "sleep" else None
    return float(found[1]) * {"m": 60, "h": 3600}.get(found[2], 1) if found else 0.0


@lru_cache(maxsize=32)  # Approvals, rules, modes and detectors each ask about the same commands.
def deed_of(command: Command) -> AnalysedCommand:
    argv, variables, fed = _unwrapped(command.argv)
    deed = AnalysedCommand(command, argv, Effect.UNKNOWN)
    if checks := checks_run_by(argv):
        return deed._replace(effect=Effect.CHECK, checks=frozenset(checks))
    if any(re.fullmatch(_POTENT_VARIABLES, name) for name in (*command.variables, *variables)):
        return deed
    if argv and posixpath.dirname(argv[0]) not in ("", "/bin", "/usr/bin") and not inline_code(deed):
        return deed
    uncertain = command.expands or fed
    if (paths := _edited_paths(deed)) is not None:
        found = (UNKNOWN_PATH,) if fed else tuple(located(command.folder, path) for path in paths)
        return deed._replace(effect=Effect.EDIT, paths=found)
    return deed._replace(effect=_harmless_effect(deed.program, argv[1:], uncertain))


def _unwrapped(argv: tuple[str, ...]) -> tuple[tuple[str, ...], list[str], bool]:
    """The command inside its wrappers, the variables that they set, and whether `xargs` feeds it."""
    variables: list[str] = []
    fed = False
    while len(argv) > 1 and (wrapper := argv[0]) in _WRAPPERS:
        if wrapper == "command" and argv[1] in ("-v", "-V"):
            return ("which", *argv[2:]), variables, fed
        position = 1
        while position < len(argv) and (argv[position].startswith("-") or (wrapper == "env" and "=" in argv[position])):
            if wrapper in ("env", "time") and re.match(r"-[SCo]|--(split|chdir|output)", argv[position]):
                return argv, variables, fed
            variables.append(argv[position].partition("=")[0])
            position += 2 if argv[position] in _WRAPPERS[wrapper] else 1
        argv = argv[position + (wrapper == "timeout") :]
        fed |= wrapper == "xargs"
    return argv, variables, fed


def operands_of(arguments: Sequence[str]) -> list[str]:
    if "--" in arguments:
        end = arguments.index("--")
        return [*operands_of(arguments[:end]), *arguments[end + 1 :]]
    return [word for word in arguments if word and not word.startswith("-")]


def _edited_paths(deed: AnalysedCommand) -> list[str] | None:
    """The files that an editing command names: empty if it names none, None if it is no edit."""
    program, arguments = deed.program, deed.argv[1:]
    if program in _FILE_TOOLS:
        valued = _OPTIONS_WITH_VALUE.get(program, ())
        operands = operands_of([word for before, word in pairwise(deed.argv) if before not in valued])
        if program in ("cp", "mv", "ln") and any(re.match(r"-[a-zA-Z]*t|--target", word) for word in arguments):
            return []
        if program == "tee" and set(operands) <= {"/dev/null", "/dev/stderr"}:
            return None
        return operands[-1:] if program == "cp" else operands[1:] if program == "chmod" else operands
    if program == "sed" and any(re.match(r"-[a-zA-Z]*i|--in-place", word) for word in arguments):
        scripts, files = _sed_parts(arguments)
        return files if all(map(_is_plain_sed, scripts)) else []
    if program in ("apply_patch", "applypatch"):
        return patched_paths("\n".join((*arguments, deed.command.stdin)))
    opaque = (
        program == "patch"
        or (program == "perl" and any(re.match(r"-[0-9a-z]*i", word) for word in arguments))
        or (program == "git" and not _git_reads(arguments) and not _GIT_EDITS.isdisjoint(_git_verb(arguments)[:1]))
        or rewrites_files(deed.argv)
        or ((code := inline_code(deed)) and re.search(_CODE_THAT_WRITES, code))
    )
    return [] if opaque else None


def _harmless_effect(program: str, arguments: Sequence[str], uncertain: bool) -> Effect:
    if tuple(arguments) == ("--version",):
        return Effect.READ
    if program == "find":
        arguments = _without_harmless_execs(arguments)
    if (unsafe := _UNSAFE_OPTIONS.get(program)) and any(re.fullmatch(unsafe, word) for word in arguments):
        return Effect.UNKNOWN
    if not program or program in _NO_OPS:
        return Effect.READ if uncertain else Effect.NO_OP
    watches = program in ("gh", "kubectl", "docker") and re.match(_WATCHERS, " ".join((program, *arguments[:8])))
    if program in ("sleep", "wait") or watches:
        return Effect.WAIT
    if program in _SEARCHERS:
        return Effect.SEARCH
    if program in ("uniq", "xxd"):  # Their second operand is an output file.
        reads = len([word for word in operands_of(arguments) if not word.isdigit()]) < 2
    elif program == "sed":
        reads = all(map(_is_plain_sed, _sed_parts(arguments)[0]))
    elif program in ("awk", "gawk"):
        reads = not any(
            re.search(r"system|getline|@|^-[filEopd]|^--", word) or awk_redirects(word) for word in arguments
        )
    elif program == "git":
        reads = _git_reads(arguments)
    else:
        reads = program in _READERS or program == "tee"
    return Effect.READ if reads else Effect.UNKNOWN


def _without_harmless_execs(arguments: Sequence[str]) -> Sequence[str]:
    """`find`'s arguments, less each `-exec` that only reads."""
    kept: list[str] = []
    while "-exec" in arguments:
        start = arguments.index("-exec")
        end = next((at for at in range(start + 2, len(arguments)) if arguments[at] in (";", "+")), None)
        if end is None or _harmless_effect(arguments[start + 1], arguments[start + 2 : end], True) not in HARMLESS:
            break
        kept, arguments = [*kept, *arguments[:start]], arguments[end + 1 :]
    return [*kept, *arguments]


def _sed_parts(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Its scripts and its files. A script that is kept elsewhere comes back as its option, which is not plain."""
    scripts, operands = [], []
    words = iter(arguments)
    for word in words:
        if re.fullmatch(r"-[nErsz]*e|--expression", word):
            scripts.append(next(words, ""))
        elif re.match(r"-[nErsz]*[ef]|--(f|e)", word):
            scripts.append(word)
        elif word and not word.startswith("-"):
            operands.append(word)
    return (scripts, operands) if scripts else (operands[:1], operands[1:])


def _is_plain_sed(script: str) -> bool:
    """Whether a sed script can neither write a file nor run a command."""
    return len(script) < 2000 and not re.sub(_SED_STEP, "", script).strip("; \n")


def _git_verb(arguments: Sequence[str]) -> Sequence[str]:
    while arguments and arguments[0] in ("-C", "--no-pager", "-P", "--no-optional-locks"):
        arguments = arguments[2 if arguments[0] == "-C" else 1 :]
    return arguments


def _git_reads(arguments: Sequence[str]) -> bool:
    words = _git_verb(arguments)
    return bool(words) and (words[0] in _GIT_READS or re.fullmatch(_GIT_LISTINGS, " ".join(words)) is not None)
