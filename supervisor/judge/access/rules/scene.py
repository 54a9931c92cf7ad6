"""A call as the rules see it: the commands that it would run, and the files that it would read and write."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from functools import cached_property

from guardrun.drivers.events import Kind, ToolCall
from guardrun.supervisor.judge.analysis.arguments import command_of, folder_of, leaves, paths_of
from guardrun.supervisor.judge.analysis.bash import UNKNOWN_PATH, located
from guardrun.supervisor.judge.analysis.checks import names
from guardrun.supervisor.judge.analysis.paths import Places
from guardrun.supervisor.judge.analysis.programs import AnalysedCommand, operands_of
from guardrun.supervisor.judge.analysis.unwrapping import all_deeds, only_wraps
from guardrun.supervisor.judge.analysis.writes import writes_of

_SEARCHERS = names("grep egrep fgrep rg ag ack")
_OPENERS = _SEARCHERS | names(
    "cat head tail less more bat nl tac od xxd hexdump strings base64 sed awk cut sort jq yq cp tar zip gzip scp rsync"
)
_PROSE_OPTIONS = names("-m -am --message --body --title --notes --grep")
_BEFORE_VERB = names("-C -c -n -H --git-dir --work-tree --namespace --context --kube-context --kubeconfig --host")


class Scene:
    def __init__(self, call: ToolCall, places: Places, *, after_credentials: bool = False) -> None:
        self.call, self.places = call, places
        self.after_credentials = after_credentials  # A recent call read some.
        self.source = command_of(call) or ""
        self.deeds = all_deeds(self.source) if self.source else ()
        self.variables = {name for deed in self.deeds for name in deed.command.variables}
        self.programs = {deed.program for deed in self.deeds}

    def running(self, programs: Collection[str]) -> list[AnalysedCommand]:
        return [] if self.programs.isdisjoint(programs) else [deed for deed in self.deeds if deed.program in programs]

    def path(self, deed: AnalysedCommand, word: str) -> str:
        """Where an argument leads as it is spelled, with the home folder as `~`."""
        path = located(folder_of(self.call.args), located(deed.command.folder, word))
        moved_home = path.startswith("~") and "HOME" in self.variables
        return UNKNOWN_PATH if path == UNKNOWN_PATH or moved_home else self.places.from_home(self.places.written(path))

    def opened_by(self, deed: AnalysedCommand) -> list[str]:
        """The files whose content a command takes in."""
        words = list(deed.command.inputs)
        if deed.program in ("curl", "wget"):
            words += [word.partition("@")[2] for word in deed.argv]
            pairs = zip(deed.argv, deed.argv[1:], strict=False)
            words += [value for option, value in pairs if option in ("-T", "--upload-file", "--post-file")]
            words += [word.partition("=")[2] for word in deed.argv if word.startswith(("--post-file=", "--body-file="))]
        elif deed.program in _OPENERS:
            taken = [
                word for before, word in zip(deed.argv, deed.argv[1:], strict=False) if not _is_no_file(deed, before)
            ]
            operands = operands_of(taken)
            copies = deed.program in ("cp", "scp", "rsync")
            words += operands[:-1] if copies else operands[deed.program in _SEARCHERS :]
        return [self.path(deed, word) for word in words if word]

    @cached_property
    def read(self) -> list[str]:
        if self.call.kind in (Kind.READ, Kind.SEARCH):
            return [self.places.from_home(self.places.written(path)) for path in paths_of(self.call)]
        return [path for deed in self.deeds for path in self.opened_by(deed)]

    @cached_property
    def written(self) -> list[str]:
        paths = [write.path for write in writes_of(self.call) if write.path != UNKNOWN_PATH]
        return [self.places.from_home(form(path)) for path in paths for form in (self.places.written, self.places.real)]

    @cached_property
    def pipelines(self) -> list[list[AnalysedCommand]]:
        found: list[list[AnalysedCommand]] = []
        wrapped = False
        for deed in self.deeds:
            if not found or not (deed.command.piped or wrapped):
                found.append([])
            wrapped = only_wraps(deed)
            found[-1] += [] if wrapped else [deed]
        return found

    def fetched_addresses(self) -> list[str]:
        return [value for _, value in leaves(self.call.args) if "://" in value] if self.call.kind == Kind.WEB else []

    def lines(self) -> Iterator[str]:
        """What a user's rule is matched against: each command and pipeline, unquoted and without its prose."""
        for deed in self.deeds:
            yield _line(deed)
            if deed.argv != deed.command.argv:
                yield " ".join(deed.command.argv[: len(deed.command.argv) - len(deed.argv)]) + f" {_line(deed)}"
        yield from (" | ".join(map(_line, pipeline)) for pipeline in self.pipelines if len(pipeline) > 1)


def verb_of(deed: AnalysedCommand) -> str:
    pairs = zip(deed.argv, deed.argv[1:], strict=False)
    return next((word for before, word in pairs if not word.startswith("-") and before not in _BEFORE_VERB), "")


def _is_no_file(deed: AnalysedCommand, option: str) -> bool:
    """Whether the word after this option is something other than a file to take in."""
    return option == "--exclude" or (deed.program, option) in (("scp", "-i"), ("rsync", "-e"))


def _line(deed: AnalysedCommand) -> str:
    words = [word for before, word in zip(("", *deed.argv), deed.argv, strict=False) if not _is_prose(deed, before)]
    if deed.program in ("echo", "printf") or only_wraps(deed):
        words = words[:1]
    elif deed.program in _SEARCHERS and (operands := operands_of(words[1:])):
        words.remove(operands[0])
    return re.sub(r"\s+", " ", " ".join([*words, *(f"> {path}" for path in deed.command.redirects)]))


def _is_prose(deed: AnalysedCommand, option: str) -> bool:
    return deed.program in ("git", "gh", "hg", "svn", "jj") and option in _PROSE_OPTIONS
