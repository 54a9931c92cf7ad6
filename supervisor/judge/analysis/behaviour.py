"""What a program does with the arguments that it is given. Most follow their row in the table; some have a language."""

import posixpath
import re
from collections.abc import Callable, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from guardrun.supervisor.judge.analysis import git_queries
from guardrun.supervisor.judge.analysis.bash import NOT_FILES, UNKNOWN_PATH
from guardrun.supervisor.judge.analysis.checks import is_formatting, rewritten_by
from guardrun.supervisor.judge.analysis.options import any_matches, from_first_operand, split
from guardrun.supervisor.judge.analysis.programs import ALWAYS, CODE, LAST, SHELL, Effect, names, program_named
from guardrun.supervisor.judge.analysis.queries import is_pure_query
from guardrun.supervisor.judge.analysis.temporaries import MADE

_GIT_EDITS = names("apply am checkout switch restore reset revert stash merge rebase cherry-pick pull mv rm clean")
_GIT_PLAIN_OPTIONS = names("-C --no-pager -P --no-optional-locks --literal-pathspecs --no-replace-objects")
_WATCHERS = r"gh run watch\b|gh pr checks\b.* --watch|kubectl (wait|rollout status)\b|docker wait\b"
# An archive whose name has a colon is on another host.
_TAR_LISTING = (
    r"(-[vzjJ]+ )*(-?[vzjJ]*t[vzjJ]*|--list)(f[vzjJ]*| -[vzjJ]*f| --file| -[vzjJ]+| --wildcards)*([ =][^- :][^ :]*)*"
)
_UNZIP_LISTING = r"(-q+ )?-(q*[lptv][lqv]*|Z1?)( [^- ]\S*)+"
_MKTEMP_OPTIONS = r"-[dqut]+|--(directory|quiet|dry-run|tmpdir|suffix=[.\w]*)"
_SED_ADDRESS = r"(?:\d+|\$|/(?:[^/\\]|\\.)*/I?)"
_SED_STEP = (
    rf"(?:{_SED_ADDRESS}(?:[,~]\+?{_SED_ADDRESS})?!?\s*)?"
    r"(?:[pdqnN=l{}]|s(?P<mark>[/|#@,:!])(?:(?:(?!(?P=mark))[^\\]|\\.)*(?P=mark)){2}[gipI\d]*)"
)
_SED_WRITES = r"(?s)(.*[\d$/;g{])?\s{0,8}[wW] .*"
_SED_IN_PLACE = r"(?s)-[a-zA-Z]*?i(.*)|--i[-a-z]*=?(.*)"
_AWK_STRING = r'"(?:[^"\\\n]|\\.)*"'
# Strings, comments and patterns. A slash starts a pattern only where it cannot divide.
_AWK_TEXT = r'"(?:[^"\\\n]|\\.)*"|#.*|(?:^|(?<=[(,~!{};&|=\n]))[ \t]*/(?:[^/\\\n]|\\.)*/'
_CODE_THAT_WRITES = (
    r"""open\([^\n]{0,200}["'][wax]b?\+?["']|\.write_(text|bytes)\(|(write|append)File|inplace=True"""
    r"|shutil\.(copy|move|rmtree)|os\.(remove|rename|replace|unlink)"
)


class Behaviour(NamedTuple):
    effect: Effect
    written: Sequence[str] = ()  # As they are spelled. `UNKNOWN_PATH` stands for those that are not.
    only_edits: bool = False  # Writing those is all that it does.
    may_write: bool = False  # It may write more, but that is not known.
    as_given: bool = False  # With one more argument it may do more.


_READS_AS_GIVEN = Behaviour(Effect.READ, as_given=True)


def behaviour_of(argv: Sequence[str], stdin: str) -> Behaviour:
    if not argv:
        return Behaviour(Effect.NO_OP)
    if list(argv[1:]) == ["--version"]:
        return Behaviour(Effect.READ)
    if is_pure_query(argv):
        return _READS_AS_GIVEN
    program = program_named(argv[0])
    if rewritten := rewritten_by(argv):
        return Behaviour(Effect.EDIT if is_formatting(argv) else Effect.UNKNOWN, rewritten)
    if program.runs == CODE:
        return _interpreter(argv, stdin)
    if argv[0].startswith(("$", "`")) or (program.runs == SHELL and from_first_operand(argv)[:1] in ([], ["-"])):
        return Behaviour(Effect.UNKNOWN, may_write=True)
    name = posixpath.basename(argv[0])
    if name in ("apply_patch", "applypatch"):
        return _edit_of(patched_paths("\n".join((*argv[1:], stdin))))
    return _OWN_LANGUAGES.get(name, _by_table)(argv)


def read_by(argv: Sequence[str]) -> list[str]:
    """The files whose content a program shows or passes on, as they are spelled."""
    if not argv:
        return []
    arguments = split(argv)
    if posixpath.basename(argv[0]) in ("curl", "wget"):
        attached = [word.partition("@")[2] for word in argv]
        return [*attached, *arguments.values_of("-T --upload-file --post-file --body-file")]
    return [word for word in arguments.operands[program_named(argv[0]).reads] if word != "-"]


def likely_places(argv: Sequence[str]) -> list[str]:
    """Globs for where the files probably are that a program writes without naming them."""
    if posixpath.basename(argv[0]) != "find":
        folders = split(argv).values_of(program_named(argv[0]).into) or [""]
        return [posixpath.join(folder, "*") for folder in folders]
    roots = list(takewhile(lambda word: not word.startswith(("-", "(", "!")), argv[1:])) or [""]
    patterns = [pattern for option, pattern in pairwise(argv) if option in ("-name", "-iname")]
    if len(patterns) <= argv.count("-o") or _negates_a_name(argv):
        patterns = ["*"]
    return [posixpath.join(root, pattern) for root in roots for pattern in patterns]


def patched_paths(patch: str) -> list[str]:
    return [path.strip() for path in re.findall(r"^[ \t]*\*\*\* (?:\w+ File|Move to): (.+)$", patch, re.MULTILINE)]


def inline_code(argv: Sequence[str], stdin: str) -> str:
    """The program text of `python -c`, `node -e`, `python - <<EOF` and the like."""
    if not argv or program_named(argv[0]).runs != CODE:
        return ""
    return next((code for option, code in pairwise(argv[1:]) if option in ("-c", "-e", "-r")), stdin)


def writes_files(code: str) -> bool:
    return re.search(_CODE_THAT_WRITES, code) is not None


def _negates_a_name(argv: Sequence[str]) -> bool:
    return any(word in ("!", "-not") and after in ("-name", "-iname", "(") for word, after in pairwise(argv))


def _by_table(argv: Sequence[str]) -> Behaviour:
    program = program_named(argv[0])
    arguments = split(argv, options_first=bool(program.runs))
    outputs = arguments.values_of(program.outputs)
    named = [word for word in arguments.operands[program.writes] if word]
    unnamed = not outputs if program.unnamed == ALWAYS else any_matches(program.unnamed, argv[1:])
    if program.effect == Effect.EDIT:
        return _edit_of([] if unnamed or "-" in named else named)
    folder = "".join(arguments.values_of(program.into)[-1:])
    written = [posixpath.join(folder, word) for word in outputs if word not in ("", "-")]
    if unnamed:
        written.append(UNKNOWN_PATH)
    elif named != ["-"] or program.writes == LAST:  # A destination is never the standard output.
        written += named
    if not written and not any_matches(program.unsafe, argv[1:]):
        return Behaviour(program.effect)
    return Behaviour(Effect.UNKNOWN, [] if arguments.has(f"{program.dry} --help") else written)


def _edit_of(paths: Sequence[str]) -> Behaviour:
    """An edit of these files and no others, or with none of who knows which."""
    return Behaviour(Effect.EDIT, paths, only_edits=True) if paths else Behaviour(Effect.EDIT, [UNKNOWN_PATH])


def _interpreter(argv: Sequence[str], stdin: str) -> Behaviour:
    code = inline_code(argv, stdin)
    if any_matches(program_named(argv[0]).unnamed, argv[1:]) or (code and writes_files(code)):
        return _edit_of([])
    return Behaviour(Effect.UNKNOWN)


def _tee(argv: Sequence[str]) -> Behaviour:
    return Behaviour(Effect.READ) if NOT_FILES.issuperset(split(argv).operands) else _by_table(argv)


def _ln(argv: Sequence[str]) -> Behaviour:
    found = _by_table(argv)
    if found.only_edits and len(found.written) == 1:  # The link takes its target's name.
        return _edit_of([*found.written, posixpath.basename(found.written[0].rstrip("/"))])
    return found


def _dd(argv: Sequence[str]) -> Behaviour:
    return Behaviour(Effect.UNKNOWN, [word.removeprefix("of=") for word in argv if word.startswith("of=")])


def _gzip(argv: Sequence[str]) -> Behaviour:
    found = _by_table(argv)
    if any_matches(r"-[dk]*[clt][dkv]*", argv[1:2]) and not any(word.startswith("-") for word in argv[2:]):
        return _READS_AS_GIVEN
    results = [path.removesuffix(".gz") if path.endswith(".gz") else f"{path}.gz" for path in found.written]
    return found._replace(written=[*found.written, *results])


def _remote_copy(argv: Sequence[str]) -> Behaviour:
    found = _by_table(argv)
    return found._replace(written=[path for path in found.written if ":" not in path.partition("/")[0]])


def _tar(argv: Sequence[str]) -> Behaviour:
    """Unpacking writes files. Packing makes only an archive, if that."""
    if re.fullmatch(_TAR_LISTING, " ".join(word.replace(" ", "_") for word in argv[1:])):
        return _READS_AS_GIVEN
    modes = [word for at, word in enumerate(argv[1:]) if at == 0 or word.startswith("-")]
    if any_matches(r"-?[a-zA-Z]{0,3}x[a-zA-Z]{0,3}|--(extract|get)", modes) and not split(argv).has("-O --to-stdout"):
        return Behaviour(Effect.UNKNOWN, [UNKNOWN_PATH])
    return Behaviour(Effect.UNKNOWN, may_write=any_matches(r"-?[a-zA-Z]{0,3}c[a-zA-Z]{0,3}|--create", modes))


def _unzip(argv: Sequence[str]) -> Behaviour:
    lists = re.fullmatch(_UNZIP_LISTING, " ".join(word.replace(" ", "_") for word in argv[1:]))
    return _READS_AS_GIVEN if lists else _by_table(argv)


def _mktemp(argv: Sequence[str]) -> Behaviour:
    """It makes a new file, so it is no edit. The template stands for that file's name."""
    arguments = split(argv)
    folders, templates = arguments.values_of("-p"), arguments.operands
    options = [word for word in argv[1:] if word.startswith("-") and word != "-p"]
    if not all(re.fullmatch(_MKTEMP_OPTIONS, word) for word in options):
        return Behaviour(Effect.UNKNOWN, may_write=True)
    is_temporary = not templates or arguments.has("-t --tmpdir")
    folder = folders[-1] if folders else MADE if is_temporary else ""
    written = [posixpath.join(folder, name) for name in templates or ["tmp"]]
    return Behaviour(Effect.UNKNOWN, written, only_edits=True, as_given=True)


def _watcher(argv: Sequence[str]) -> Behaviour:
    line = " ".join((posixpath.basename(argv[0]), *argv[1:9]))
    return Behaviour(Effect.WAIT if re.match(_WATCHERS, line) else Effect.UNKNOWN)


def _sed(argv: Sequence[str]) -> Behaviour:
    scripts, files = _sed_parts(argv[1:])
    plain = all(map(_is_plain_sed, scripts))
    in_place = next(filter(None, (re.fullmatch(_SED_IN_PLACE, word) for word in argv[1:])), None)
    if in_place is None and plain:
        return Behaviour(Effect.READ)
    if in_place is None:
        writes = any_matches(_SED_WRITES, (re.sub(r"^(-\w*e|--\w+=)", "", script) for script in scripts))
        return Behaviour(Effect.UNKNOWN, [UNKNOWN_PATH] if writes else [])
    suffix = in_place[1] or in_place[2] or ""
    if "*" in suffix or "/" in suffix:  # The backup may then be anywhere.
        return Behaviour(Effect.EDIT, [*files, UNKNOWN_PATH])
    written = [*files, *(file + suffix for file in files if suffix)]
    if plain or not files:
        return _edit_of(written)
    return Behaviour(Effect.EDIT, written, may_write=True)


def _sed_parts(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Its scripts and its files. A script that is kept elsewhere comes back as its option, which is not plain."""
    scripts, operands = [], []
    words = iter(arguments)
    for word in words:
        if re.fullmatch(r"-[nErsuz]*e|--expression", word):
            scripts.append(next(words, ""))
        elif re.fullmatch(r"-[nErsuz]*f|--file", word):
            scripts.append(f"{word} {next(words, '')}")
        elif re.match(r"-[nErsuz]*[ef]|--(f|e)", word):
            scripts.append(word)
        elif word and not word.startswith("-"):
            operands.append(word)
    return (scripts, operands) if scripts else (operands[:1], operands[1:])


def _is_plain_sed(script: str) -> bool:
    """Whether a sed script can neither write a file nor run a command."""
    return len(script) < 2000 and not re.sub(_SED_STEP, "", script).strip("; \n")


def _awk(argv: Sequence[str]) -> Behaviour:
    found = _by_table(argv)
    printed = [part for word in argv[1:] if "print" in word for part in _printed_by_awk(word)]
    if any(">" in part and '"' not in part for part in printed):
        return Behaviour(Effect.UNKNOWN, [UNKNOWN_PATH])
    if any("|" in part or '"' in part for part in printed):
        return found._replace(effect=Effect.UNKNOWN, may_write=True)
    return found._replace(effect=Effect.UNKNOWN) if any(map(_may_redirect, argv)) else found


def _may_redirect(script: str) -> bool:
    """Reading awk by patterns can err. Its strings are sure only where no pattern or comment may hold a quote."""
    code = re.sub(_AWK_STRING, "", re.sub(r'^\s*/[^/"\\[]*/', "", script))
    is_sure = not re.search('[/#"]', code)
    return re.search("print[^;}]*[>|]", code if is_sure else script) is not None


def _printed_by_awk(script: str) -> list[str]:
    """What follows each `print`, less its strings and brackets. A quote is left only if the script was misread."""
    code = re.sub(_AWK_TEXT, " ", re.sub(r'>>? *"/dev/(?:stderr|stdout|null)"', "", script))
    if '"' in code:
        return [code]
    statements = (statement.partition("print")[2] for statement in re.split("[;}]", code))
    return [re.sub(r"\((?:(?!print)[^()])*\)|\|\|", "", statement) for statement in statements]


def _git(argv: Sequence[str]) -> Behaviour:
    own = split(argv, options_first=True)
    words = own.operands
    plain = all(option in _GIT_PLAIN_OPTIONS for option, _ in own.options)
    if words and (git_queries.always_reads(words) or git_queries.reads_as_given(words)):
        found = _by_table(argv)._replace(as_given=not git_queries.always_reads(words))
        return found if plain else found._replace(effect=Effect.UNKNOWN)
    if not words or words[0] not in _GIT_EDITS:
        return Behaviour(Effect.UNKNOWN)
    effect = Effect.EDIT if plain else Effect.UNKNOWN
    if words[:2] in (["checkout", "-b"], ["switch", "-c"]) and len(words) == 3:
        return Behaviour(effect)
    named = split(words).operands if words[0] in ("mv", "rm") and not own.options else []
    return Behaviour(effect, named or [UNKNOWN_PATH])


_OWN_LANGUAGES: dict[str, Callable[[Sequence[str]], Behaviour]] = {
    "sed": _sed,
    "git": _git,
    "tee": _tee,
    "tar": _tar,
    "unzip": _unzip,
    "mktemp": _mktemp,
    "ln": _ln,
    "dd": _dd,
    **dict.fromkeys(("awk", "gawk", "mawk", "nawk"), _awk),
    **dict.fromkeys(("gzip", "gunzip"), _gzip),
    **dict.fromkeys(("rsync", "scp"), _remote_copy),
    **dict.fromkeys(("gh", "kubectl", "docker"), _watcher),
}
