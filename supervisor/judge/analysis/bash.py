"""Shell source to a flat list of the simple commands that it would run."""

import posixpath
import re
from functools import cache
from importlib import import_module
from importlib.machinery import ExtensionFileLoader, PathFinder
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

from guardrun.supervisor.judge.analysis.programs import SHELL, program_named
from guardrun.supervisor.judge.analysis.temporaries import Temporaries, is_always_there, spelled_out, temporaries_in

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

UNKNOWN_PATH = "$?"  # Stands for a path that only the running shell can know.
GRAMMAR_FIX = "Reinstall guard, or run `pip install --upgrade tree-sitter tree-sitter-bash` in its environment."
NOT_FILES = frozenset({"/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty"})

_MAX_SOURCE = 131_072  # Linux passes no longer argument to a shell.
_EXPANSIONS = {"simple_expansion", "expansion", "command_substitution", "process_substitution", "arithmetic_expansion"}
_RECENT = 20  # Commands among which the `mkdir` for a `cd` is looked for.
_SEQUENCES = {"program", "compound_statement", "subshell", "do_group"}


class Command(NamedTuple):
    argv: tuple[str, ...]  # Unquoted. Expansions stay as they were written.
    variables: tuple[str, ...] = ()  # The names that it assigns.
    redirects: tuple[str, ...] = ()  # The files that its output goes to.
    stdin: str = ""  # A here-document.
    folder: str = ""  # Where earlier `cd`s have led.
    expands: bool = False  # Some word is only known when it runs.
    decisive: bool = False  # If it fails, so does the whole script.
    background: bool = False
    piped: bool = False  # It reads what the command before it prints.
    inputs: tuple[str, ...] = ()  # The files that its input comes from, as they are spelled.
    globs: bool = False  # Some word has a wildcard that is not quoted.
    pipeline: str = ""  # The source of the outermost pipeline that it is part of.
    temporaries: Temporaries = ()  # The variables of its script that name temporary files.
    may_be_elsewhere: bool = False  # It runs even if a `cd` on the way to its folder failed or was skipped.


class Script(NamedTuple):
    commands: tuple[Command, ...]
    source: str  # Without comments.
    broken: bool = False  # It did not parse, so `commands` may be incomplete.


class Statement(NamedTuple):
    kind: str  # As the grammar names it.
    start: int  # In bytes.
    end: int


def statements_in(source: str) -> list[Statement]:
    """Those at the top level, or none if the script does not parse."""
    root = _parser().parse(source.encode(errors="surrogateescape")).root_node
    nodes = [] if root.has_error else [node for node in root.named_children if node.type != "comment"]
    return [Statement(node.type, node.start_byte, node.end_byte) for node in nodes]


def located(folder: str, path: str) -> str:
    """A path as seen from where the script started."""
    for home in ("$HOME", "${HOME}"):
        if f"{path}/".startswith(f"{home}/"):
            path = "~" + path.removeprefix(home)
    if "$" in path or "`" in path or "{" in path:
        return UNKNOWN_PATH
    if path.startswith(("/", "~")):
        return path
    return UNKNOWN_PATH if folder == UNKNOWN_PATH else posixpath.join(folder, path)


def has_wildcard(word: str) -> bool:
    """Whether a word would be a glob if it were not quoted. The placeholder of a secret is none."""
    return "*" in word or "?" in word.replace(UNKNOWN_PATH, "") or "[" in word.replace("[redacted:", "")


def parse(source: str) -> Script:
    if len(source) > _MAX_SOURCE:
        return Script((), source, broken=True)
    walk = _Walk(temporaries_in(source))
    try:
        bare = walk.script(source, decisive=True)
    except RecursionError:
        return Script((), source, broken=True)
    return Script(tuple(walk.commands), bare, walk.broken)


def grammar_fault() -> str | None:
    """Why no command can be parsed, if the grammar does not load."""
    try:
        _parser()
    except Exception as error:  # A mismatch of the two compiled packages shows in many ways.
        return f"The bash grammar does not load, so guard cannot read commands ({type(error).__name__}: {error})."
    return None


@cache
def _parser() -> "Parser":
    import tree_sitter

    return tree_sitter.Parser(tree_sitter.Language(_grammar().language()))


def _grammar() -> ModuleType:
    """The compiled grammar by itself, if it is where it is expected: its package's imports are a tenth of a hook."""
    package = PathFinder.find_spec("tree_sitter_bash")
    spec = package and PathFinder.find_spec("tree_sitter_bash._binding", package.submodule_search_locations)
    if spec is None or not isinstance(spec.loader, ExtensionFileLoader):
        return import_module("tree_sitter_bash")
    spec.loader.exec_module(module := spec.loader.create_module(spec))
    return module


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def _word(node: "Node") -> str:
    match node.type:
        case "raw_string":
            return _text(node)[1:-1]
        case "string":
            return re.sub(r'\\(["\\])', r"\1", _text(node)[1:-1])
        case "concatenation" | "command_name":
            return "".join(map(_word, node.children))
        case "word":
            return _text(node).replace("\\", "")
    return _text(node)


def _expands(node: "Node") -> bool:
    return node.type in _EXPANSIONS or node.type == "ansi_c_string" or any(map(_expands, node.named_children))


def _globs(node: "Node") -> bool:
    parts = node.children if node.type == "concatenation" else [node]
    unquoted = "".join(_text(part) for part in parts if part.type not in ("string", "raw_string"))
    return has_wildcard(unquoted) and has_wildcard(re.sub(r"\\.", "", unquoted))


class _Walk:
    def __init__(self, temporaries: Temporaries) -> None:
        self._temporaries = temporaries
        self.commands: list[Command] = []
        self.broken = False
        self._comments: list[tuple[int, int]] = []
        self._folder = ""
        self._may_be_elsewhere = False
        self._piped = False  # The next command follows a pipe.
        self._pipeline = ""
        self._errexit = False
        self._pipefail = False

    def script(self, source: str, decisive: bool) -> str:
        """Collect the commands of `source`, and return it without its comments."""
        raw = source.encode(errors="replace")
        root = _parser().parse(raw).root_node
        if root.has_error:
            self.broken = True
        outer, self._comments = self._comments, []
        self._visit(root, decisive)
        for start, end in sorted(self._comments, reverse=True):
            raw = raw[:start] + raw[end:]
        self._comments = outer
        return raw.decode(errors="replace").strip()

    def _visit(self, node: "Node", decisive: bool) -> None:
        match node.type:
            case "comment":
                self._comments.append((node.start_byte, node.end_byte))
            case "command":
                self._command(node, decisive, [])
            case "redirected_statement":
                self._redirected(node.child_by_field_name("body"), node.children_by_field_name("redirect"), decisive)
            case "list" | "pipeline":
                self._chain(node, decisive, [])
            case "variable_assignment":
                self._inside(node)
                self.commands.append(Command((), variables=(_text(node).partition("=")[0],)))
            case "file_redirect":
                self._redirected(None, [node], decisive)
            case kind if kind in _SEQUENCES:
                self._sequence(node, decisive)
            case _:
                self._inside(node)

    def _inside(self, node: "Node") -> None:
        folder = self._folder
        for child in node.named_children:
            self._visit(child, decisive=False)
        if self._folder != folder:  # A substitution's `cd` ends with it, and a branch's may never happen.
            self._folder = folder if node.type in _EXPANSIONS else UNKNOWN_PATH

    def _sequence(self, node: "Node", decisive: bool) -> None:
        folder = self._folder
        children = node.named_children
        last = next((child for child in reversed(children) if child.type != "comment"), None)
        for child in children:
            first, before = len(self.commands), self._folder
            detached = child.next_sibling is not None and child.next_sibling.type == "&"
            self._visit(child, decisive and not detached and (child == last or self._errexit))
            if detached:
                self.commands[first:] = [command._replace(background=True) for command in self.commands[first:]]
            if self._folder != before and not all(map(self._cannot_fail, self.commands[first:])):
                self._may_be_elsewhere = True
        if node.type == "subshell":
            self._folder = folder

    def _cannot_fail(self, command: Command) -> bool:
        """Whether it only makes a folder, or enters one that is surely there."""
        program, *arguments = command.argv or ("",)
        if program != "cd" or not arguments:
            return program in ("", "mkdir", "mktemp")
        folder = located(command.folder, spelled_out(arguments[-1], self._temporaries))
        made = (word for each in self.commands[-_RECENT:] if each.argv[:1] == ("mkdir",) for word in each.argv)
        return not command.background and (is_always_there(folder) or arguments[-1] in made)

    def _chain(self, node: "Node", decisive: bool, redirects: "list[Node]") -> None:
        *earlier, last = node.named_children
        outer, folder = self._pipeline, self._folder
        if node.type == "pipeline" and not outer:
            self._pipeline = _text(node)
        either = any(child.type == "||" for child in node.children)
        if either:
            carries = re.fullmatch(r"false|exit( [1-9]\d*| \$\?)?", _text(last)) is not None
        else:
            carries = node.type == "list" or self._pipefail
        goes_on_regardless = either or node.type == "pipeline"
        for child in earlier:
            self._piped = self._piped or _follows_pipe(child)
            self._visit(child, decisive and carries)
            self._may_be_elsewhere |= goes_on_regardless and self._folder != folder
        self._piped = self._piped or _follows_pipe(last)
        # The grammar hangs the last command's redirections on the whole chain.
        self._redirected(last, redirects, decisive and not either)
        self._may_be_elsewhere |= goes_on_regardless and self._folder != folder
        self._pipeline = outer

    def _redirected(self, body: "Node | None", redirects: "list[Node]", decisive: bool) -> None:
        if body is None or (redirects and body.type not in ("command", "list", "pipeline")):
            bare = Command((), folder=self._folder, may_be_elsewhere=self._may_be_elsewhere)
            self.commands.append(self._with_redirects(bare, redirects))
            if body is not None:
                self._visit(body, decisive)
            self._after_heredocs(redirects, decisive)
        elif body.type == "command":
            self._command(body, decisive, redirects)
        elif redirects:
            self._chain(body, decisive, redirects)
        else:
            self._visit(body, decisive)

    def _command(self, node: "Node", decisive: bool, redirects: "list[Node]") -> None:
        piped, self._piped = self._piped, False
        redirects = [*node.children_by_field_name("redirect"), *redirects]
        words = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
        assignments = [child for child in node.named_children if child.type == "variable_assignment"]
        for child in node.named_children:
            if child.type == "subshell":
                self._visit(child, decisive)
            elif child not in redirects:
                self._inside(child)
        command = Command(
            argv=tuple(map(_word, words)),
            variables=tuple(_text(child).partition("=")[0] for child in assignments),
            folder=self._folder,
            expands=any(map(_expands, words)),
            decisive=decisive and not any(map(_masks, redirects)),
            piped=piped,
            globs=any(map(_globs, words)),
            pipeline=self._pipeline,
            temporaries=self._temporaries,
            may_be_elsewhere=self._may_be_elsewhere,
        )
        self._run(self._with_redirects(command, redirects))
        self._after_heredocs(redirects, decisive)

    def _with_redirects(self, command: Command, redirects: "list[Node]") -> Command:
        for node in redirects:
            if node.type == "heredoc_redirect":
                command = self._with_heredoc(command, node)
                arguments = node.children_by_field_name("argument")
            else:
                command = self._with_file(command, node)
                arguments = node.children_by_field_name("destination")[1:]
            # Words after a redirection are the command's own arguments.
            command = command._replace(
                argv=(*command.argv, *map(_word, arguments)), expands=command.expands or any(map(_expands, arguments))
            )
        return command

    def _with_heredoc(self, command: Command, node: "Node") -> Command:
        for child in node.named_children:
            if child.type == "heredoc_body":
                self._inside(child)
                command = command._replace(stdin=_text(child))
            elif child.type == "heredoc_start" and re.fullmatch(r"\w+", _text(child)) and _has_backticks(node):
                # Unless its marker is quoted, backticks in it run, and the grammar does not look inside them.
                self.broken = True
        return self._with_redirects(command, node.children_by_field_name("redirect"))

    def _with_file(self, command: Command, node: "Node") -> Command:
        self._inside(node)
        if node.type == "herestring_redirect":
            return command._replace(stdin=_word(node.children[-1]))
        words = node.children_by_field_name("destination")
        if not words:
            return command
        target = _word(words[0])
        command = command._replace(globs=command.globs or any(map(_globs, words)))
        if _writes(node, target):
            return command._replace(redirects=(*command.redirects, self._located(target)))
        return command._replace(inputs=(*command.inputs, target)) if node.children[0].type == "<" else command

    def _after_heredocs(self, redirects: "list[Node]", decisive: bool) -> None:
        """Visit the rest of the line, as in `cat <<EOF && make`, which the grammar puts inside the here-document."""
        for node in redirects:
            if node.type == "heredoc_redirect":
                for child in node.named_children:
                    if not child.type.startswith("heredoc_") and not child.type.endswith("_redirect"):
                        self._visit(child, decisive)

    def _run(self, command: Command) -> None:
        program, *arguments = command.argv or ("",)
        if program == "cd":
            self._folder = self._located(arguments[-1]) if arguments and arguments != ["-"] else UNKNOWN_PATH
        elif program in ("pushd", "popd"):
            self._folder = UNKNOWN_PATH
        elif program == "set" and arguments and arguments[0].startswith("-"):
            self._set_options(arguments)
        elif (inner := _inner_script(command)) is not None:
            outer = self._folder, self._errexit, self._pipefail, self._temporaries
            self._temporaries = ()  # Another shell has none of this one's variables.
            self._errexit, self._pipefail = False, "pipefail" in arguments
            self.commands.append(command._replace(argv=(), stdin=""))
            self.script(inner, command.decisive)
            self._folder, self._errexit, self._pipefail, self._temporaries = outer
            if command.expands:  # What the outer shell puts in becomes code.
                self.broken = True
            return
        self.commands.append(command)

    def _located(self, word: str) -> str:
        return located(self._folder, spelled_out(word, self._temporaries))

    def _set_options(self, arguments: list[str]) -> None:
        if "errexit" in arguments or re.match(r"-[a-z]*e", arguments[0]):
            self._errexit = True
        if "pipefail" in arguments:
            self._pipefail = True


def _inner_script(command: Command) -> str | None:
    """The script of `bash -c SCRIPT` or of `bash <<EOF`."""
    argv = command.argv
    name = argv[0].removeprefix("/usr/bin/").removeprefix("/bin/") if argv else ""
    shell = program_named(name)
    if not name.isalpha() or shell.runs != SHELL or not shell.transparent:
        return None
    for position, word in enumerate(argv[1:-1], 1):
        if re.fullmatch(r"-[a-z]*c", word):
            return argv[position + 1]
        if not word.startswith("-") and word != "pipefail":
            return None
    return command.stdin if len(argv) == 1 and command.stdin else None


def _writes(redirect: "Node", target: str) -> bool:
    operator = next((child.type for child in redirect.children if not child.is_named), "")
    duplicates = operator.endswith("&") and (target.isdigit() or target == "-")
    return ">" in operator and not duplicates and target not in NOT_FILES


def _has_backticks(node: "Node") -> bool:
    return re.search(r"(?<!\\)`", _text(node)) is not None


def _follows_pipe(node: "Node") -> bool:
    return node.prev_sibling is not None and node.prev_sibling.type in ("|", "|&")


def _masks(redirect: "Node") -> bool:
    return redirect.type == "heredoc_redirect" and any(child.type in ("pipeline", "||") for child in redirect.children)
