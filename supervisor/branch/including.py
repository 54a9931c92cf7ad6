"""`.worktreeinclude`: copying ignored files into a checkout, so that they lead to the checkout and not back."""

from __future__ import annotations

import os
import re
import shutil
import stat
from pathlib import Path

from guardrun.drivers.registry import SPECS
from guardrun.supervisor.branch.record import SlowGit
from guardrun.supervisor.config.textfile import read_text

FILE = ".worktreeinclude"
_LONGEST_LIST = _LONGEST_REWRITTEN = 2**20


def copy_included(origin: Path, tree: Path, workspace: Path) -> list[str]:
    """Those that the file names, as in `.gitignore`, and that git ignores. Returns their paths.

    The agents' own local settings come too, since what they deny must stay denied.
    """
    git = SlowGit(origin / ".git", origin)
    patterns = read_text(origin / FILE, _LONGEST_LIST).splitlines() if (origin / FILE).is_file() else []
    patterns += [re.sub(r"[][*?\\]", r"\\\g<0>", f"/{path}") for path in _agents_settings(origin, workspace)]
    options = [f"--exclude={line.rstrip()}" for line in patterns if line.strip() and not line.startswith("#")]
    if not options:
        return []
    ignored = set(git.paths("ls-files", "-z", "--others", "--ignored", "--exclude-standard"))
    named = git.paths("ls-files", "-z", "--others", "--ignored", *options)
    # Compiled files hold the original's paths, and Python makes them again.
    paths = [path.rstrip("/") for path in named if path in ignored and "__pycache__" not in path.split("/")]
    copied = [path for path in paths if not os.path.lexists(tree / path) and not tree.is_relative_to(origin / path)]
    for path in copied:
        _copy(origin / path, tree / path)
    for path in copied:
        _lead_to_the_checkout(path, origin, tree)
    return copied


def _agents_settings(origin: Path, workspace: Path) -> list[Path]:
    """Those in the workspace and in each folder above it, from the repository's root."""
    names = [name for spec in SPECS.values() for name in (*spec.hook_settings, *spec.project_rules)]
    folders = [folder for folder in {origin, workspace, *workspace.parents} if folder.is_relative_to(origin)]
    return [folder.relative_to(origin) / name for folder in folders for name in names if os.path.exists(folder / name)]


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir() and not source.is_symlink():  # Git names a nested repository as a whole.
        shutil.copytree(source, target, symlinks=True)
    else:
        shutil.copy2(source, target, follow_symlinks=False)


def _lead_to_the_checkout(path: str, origin: Path, tree: Path) -> None:
    """An environment names its project by absolute paths: in links, scripts' first lines and editable installs."""
    file, status = tree / path, (tree / path).lstat()
    if stat.S_ISLNK(status.st_mode):
        old = os.readlink(file)
        destination = Path(os.path.normpath((origin / path).parent / old))
        if destination.is_relative_to(origin):
            new = str(tree / destination.relative_to(origin)) if os.path.isabs(old) else old
        else:
            new = str(destination)
        file.unlink()
        file.symlink_to(new)
    elif stat.S_ISREG(status.st_mode) and status.st_size <= _LONGEST_REWRITTEN:
        content = file.read_bytes()
        if os.fsencode(origin) in content and b"\0" not in content:
            file.chmod(status.st_mode | stat.S_IWUSR)
            file.write_bytes(os.fsencode(relocated(os.fsdecode(content), origin, tree)))


def relocated(text: str, origin: Path, tree: Path) -> str:
    """With each path in the original replaced by the checkout's, unless only the original has it."""
    spellings = [str(origin)]
    if origin.is_relative_to(home := Path.home().resolve()) and origin != home:
        spellings += [f"{start}/{origin.relative_to(home)}" for start in ("~", "$HOME", "${HOME}")]

    def counterpart(found: re.Match[str]) -> str:
        rest = found["rest"] or ""
        stays = os.path.lexists(f"{origin}{rest}") and not os.path.lexists(f"{tree}{rest}")
        return found[0] if stays or found[0].startswith(str(tree)) else f"{tree}{rest}"

    root = "|".join(map(re.escape, spellings))
    return re.sub(rf"""(?:(?<![\w.-])|(?<=-\w))(?:{root})(?![\w.-])(?P<rest>/[^\s'":;,)\]&|<>]*)?""", counterpart, text)
