"""Making a checkout: a repository of its own, which borrows the user's objects and writes nothing to their `.git`.

A worktree would share the user's stash, config and branches, and could not be confined apart from them.
"""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from guardrun.supervisor.branch.including import copy_included
from guardrun.supervisor.branch.index import gitlinks
from guardrun.supervisor.branch.names import tip_of
from guardrun.supervisor.branch.record import Part, Record
from guardrun.supervisor.journal.git import HEADS, Git, make_git_folder

# These describe the user's own folder or its format.
_NOT_COPIED = re.compile(
    r"core\.(repositoryformatversion|bare|worktree|sparse.*|splitindex|fsmonitor.*|untrackedcache|logallrefupdates)"
    r"|(extensions|include|includeif|index|maintenance)\..*|lfs\.storage"
)
_COPIED_REFS = (HEADS, "refs/tags/", "refs/remotes/")


def make(record: Record) -> list[str]:
    """Returns notes for the user. Raises GitFailed or OSError."""
    notes = _make_part(record, "", record.start)
    record.included = copy_included(Path(record.origin), record.tree, Path(record.workspace))
    return notes


def _make_part(record: Record, path: str, commit: str) -> list[str]:
    source, target = Path(record.origin, path), record.tree / path
    original = Git(source / ".git", source)
    refs = original.lines("for-each-ref", "--format=%(objectname) %(refname)", *_COPIED_REFS)
    part = Part(path, commit, sorted({line.split()[0] for line in refs if f" {HEADS}" in line}))
    record.parts.append(part)
    _make_repository(original, source, target / ".git", refs)
    if path:
        (target / ".git/HEAD").write_text(f"{commit}\n")
    else:
        (target / ".git/HEAD").write_text(f"ref: {HEADS}{record.branch}\n", errors="surrogateescape")
        Git(target / ".git", target).run("update-ref", "HEAD", commit)
    git = record.users_git(part)
    git.run("read-tree", "--reset", "-u", "--no-recurse-submodules", commit)
    shutil.copy2(record.index_of(part), target / ".git/index")
    notes = []
    for name, wanted in gitlinks(git).items():
        inner = source / name
        if (inner / ".git").exists() and tip_of(Git(inner / ".git", inner), wanted):
            notes += _make_part(record, str(Path(path, name)), wanted)
        else:
            notes.append(
                f"The submodule {Path(path, name)} is empty, as your own tree does not have its commit."
                " Run `git submodule update --init` there, or in --setup."
            )
    return notes


def _make_repository(original: Git, source: Path, folder: Path, refs: list[str]) -> None:
    names = ("objects", "shallow", "info/exclude", "info/attributes")
    asked = (word for name in names for word in ("--git-path", name))
    object_format, common, objects, *files = original.lines(
        "rev-parse", "--show-object-format", "--git-common-dir", *asked
    )
    make_git_folder(folder, object_format)
    (folder / "objects/info/alternates").write_text(f"{(source / objects).resolve()}\n", errors="surrogateescape")
    (folder / "packed-refs").write_text("".join(f"{line}\n" for line in refs), errors="surrogateescape")
    for name, file in zip(names[1:], files, strict=True):
        if (source / file).is_file():
            shutil.copyfile(source / file, folder / name)
    if (hooks := source / common / "hooks").is_dir():  # The agent's commits meet the checks that the user's do.
        samples = shutil.ignore_patterns("*.sample")
        shutil.copytree(hooks, folder / "hooks", ignore=samples, ignore_dangling_symlinks=True)
    with open(folder / "config", "a", encoding="utf-8", errors="surrogateescape") as config:
        config.write(_settings_of(original, source))


def _settings_of(original: Git, source: Path) -> str:
    """The repository's own, and the identity that an `includeIf` may give it for where it lies."""
    lines = []
    for scope, key, value in original.config():
        if key == "core.hookspath" and Path(value).is_relative_to(source):
            value = str(Path(value).relative_to(source))
        if (scope in ("local", "worktree") or key.startswith("user.")) and not _NOT_COPIED.fullmatch(key):
            section, *middle, name = key.split(".")
            header = f"{section} {_quoted('.'.join(middle))}" if middle else section
            lines.append(f"[{header}]\n\t{name} = {_quoted(value)}\n")
    return "".join(lines)


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
