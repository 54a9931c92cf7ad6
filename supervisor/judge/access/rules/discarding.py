"""The uncommitted work that a call's git commands discard."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from guardrun.supervisor.judge.access.rules.losses import CHANGES, STASH, UNIGNORED, UNTRACKED, WORKTREE, PossibleLoss
from guardrun.supervisor.judge.analysis.bash import UNKNOWN_PATH, located
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.commands import AnalysedCommand
from guardrun.supervisor.judge.analysis.options import any_matches, split

RESET_HARD, CLEAN, DISCARD_ALL = "git-reset-hard", "git-clean", "git-discard-all"
DISCARD_CHANGES, DROP_STASH, DROP_RECOVERY = "git-discard-changes", "git-drop-stash", "git-drop-recovery"
REMOVE_WORKTREE = "git-remove-worktree"

_VALUED = {
    "checkout": ("-b", "-B", "--orphan"),
    "switch": ("-c", "-C", "--create", "--force-create", "--orphan"),
    "restore": ("-s", "--source"),
    "clean": ("-e", "--exclude"),
}
# No branch is named so, or hardly any.
_LOOKS_LIKE_A_PATH = r"\.{1,2}(/.*)?|.*/|:.*|.*\*.*|.*\.[A-Za-z]{2,}|.*[A-Za-z_]\.[a-z]"


class _GitCommand:
    """A verb with its own options and operands, and the folder that it runs in."""

    def __init__(self, command: AnalysedCommand) -> None:
        own = split(command.argv, options_first=True)
        self.verb, *rest = own.operands or [""]
        self.folder = command.path_of(".")
        for folder in own.values_of("-C"):
            self.folder = located(self.folder, folder)
        if own.has("--git-dir --work-tree") or any_matches("GIT_(DIR|WORK_TREE|INDEX_FILE)", command.command.variables):
            self.folder = UNKNOWN_PATH
        self.is_fed = "xargs" in command.command.argv
        self.options: list[str] = []
        self.operands: list[str] = []
        self.paths: list[str] | None = None  # What follows `--`.
        self._read(iter(rest))

    def _read(self, words: Iterator[str]) -> None:
        for word in words:
            if word == "--":
                self.paths = list(words)
            elif word == "-" or not word.startswith("-"):
                self.operands.append(word)
            else:
                self.options += [word.partition("=")[0]] if word[1] == "-" else [f"-{letter}" for letter in word[1:]]
                if self.options[-1] in _VALUED.get(self.verb, ()) and "=" not in word:
                    next(words, "")

    def has(self, listed: str) -> bool:
        """git takes any start of a long option for the whole."""
        return any(
            wanted == option or (len(option) > 3 and wanted.startswith(option))
            for wanted in listed.split()
            for option in self.options
        )

    @property
    def named(self) -> list[str]:
        return [*self.operands, *(self.paths or ())]

    def loss(self, rule: str, of: str, names: Sequence[str] = (), revision: str = "") -> PossibleLoss:
        """Names that only the running shell knows may be any."""
        are_known = not self.is_fed and not any(located("", name) == UNKNOWN_PATH for name in names)
        return PossibleLoss(rule, of, self.folder, tuple(names) if are_known else (), revision)


def discards(call: CallAnalysis) -> list[PossibleLoss]:
    commands = [_GitCommand(command) for command in call.running(("git",))]
    found = [loss for git in commands if not git.has("--help -h") for loss in _discarded_by(git)]
    if _checks_out(commands):  # A new checkout has no work in it yet, unless the supervisor sees some.
        return [loss._replace(likely=False) if loss.rule == CLEAN else loss for loss in found]
    return found


def _checks_out(commands: Sequence[_GitCommand]) -> bool:
    """Whether they start from a fresh clone or a new branch."""
    return any(
        git.verb == "clone" or (git.verb in ("checkout", "switch") and git.has("-b -B -c -C")) for git in commands
    )


def _discarded_by(git: _GitCommand) -> Iterator[PossibleLoss]:
    first, is_forced = "".join(git.operands[:1]), git.has("-f --force")
    match git.verb:
        case "reset" | "read-tree" if git.has("--hard") or (git.has("--reset") and git.has("-u")):
            yield git.loss(RESET_HARD, CHANGES, revision=first)
        case "clean" if not git.has("-n --dry-run"):
            yield git.loss(CLEAN, UNTRACKED if git.has("-x -X") else UNIGNORED, git.named)
        case "switch" if is_forced or git.has("--discard-changes"):
            yield git.loss(DISCARD_ALL, CHANGES, revision=first)
        case "checkout":
            yield from _by_checkout(git)
        case "restore" if git.has("-W --worktree") or not git.has("-S --staged"):
            yield _of_paths(git, git.named)
        case "checkout-index" | "rm" if is_forced and not git.has("--cached -n --dry-run --prefix"):
            yield _of_paths(git, git.named)
        case "stash" if first in ("drop", "clear"):
            yield git.loss(DROP_STASH if first == "drop" else DROP_RECOVERY, STASH)
        case "worktree" if first == "remove" and is_forced:
            yield PossibleLoss(REMOVE_WORKTREE, WORKTREE, located(git.folder, git.named[-1]))
        case "submodule" if (is_forced and first in ("deinit", "update")) or _runs_a_discard(git):
            yield PossibleLoss(DISCARD_CHANGES, CHANGES, UNKNOWN_PATH)


def _runs_a_discard(git: _GitCommand) -> bool:
    script = " ".join([*git.named, *git.options]) if git.operands[:1] == ["foreach"] else ""
    return "--hard" in script or re.search(r"\bgit (clean|restore|checkout (-f|--|\.))", script) is not None


def _by_checkout(git: _GitCommand) -> Iterator[PossibleLoss]:
    first = "".join(git.operands[:1])
    if git.has("--ours --theirs"):  # That settles a conflict, and both sides are committed.
        return
    if git.paths or git.is_fed or git.has("--pathspec-from-file -p --patch"):
        yield _of_paths(git, git.paths or [])
    elif len(git.operands) > 1 or re.fullmatch(_LOOKS_LIKE_A_PATH, first):
        yield _of_paths(git, git.operands)
    elif git.has("-f --force"):
        yield git.loss(DISCARD_ALL, CHANGES, revision=first)
    elif first and not git.has("-b -B --orphan --detach -t --track") and located("", first) != UNKNOWN_PATH:
        yield _of_paths(git, [first])._replace(likely=False)  # A branch, unless there is such a file.


def _of_paths(git: _GitCommand, names: Sequence[str]) -> PossibleLoss:
    return git.loss(DISCARD_ALL if any_matches(r"\./?|:/", names) else DISCARD_CHANGES, CHANGES, names)
