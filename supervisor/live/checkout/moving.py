"""Moving a run from the user's tree into its checkout, so that nothing leads back to the original's code."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import trio

from guardrun.supervisor.branch.including import relocated
from guardrun.supervisor.branch.record import Record
from guardrun.supervisor.journal.git import Git
from guardrun.supervisor.live.process.processes import Processes, SpawnError
from guardrun.supervisor.live.spec import OriginalTree, RunSpec

_AIM_GIT = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX")
_STAYING = r"HOME|TMPDIR|PATH|GUARD_\w+|\w+_(HOME|CONFIG_DIR|SHARE_DIR|CACHE_DIR)"
_SECONDS = 20
# Setuptools keeps some editable installs in a table of its own, and not on the path.
_WHERE_IT_IMPORTS = """\
import json, os, sys
finders = [module for name, module in sys.modules.items() if name.startswith("__editable__")]
tables = [getattr(finder, "MAPPING", {}) for finder in finders]
places = sys.path + [os.path.dirname(place) for table in tables for place in table.values()]
print(json.dumps([os.path.realpath(place) for place in places if place and not place.startswith(sys.prefix + os.sep)]))
"""


def into_checkout(spec: RunSpec, record: Record) -> RunSpec:
    """Paths of the settings that lie in the repository come to mean the checkout's. A hidden one means both."""
    root, settings = Path(record.origin), spec.settings

    def moved(path: str) -> str:
        return re.sub(rf"^{re.escape(str(root))}(?=/|$)", lambda _: str(record.tree), path)

    settings = settings._replace(
        branch=record.branch,
        hide=tuple(dict.fromkeys([*settings.hide, *map(moved, settings.hide)])),
        protect=tuple(map(moved, settings.protect)),
        policy=settings.policy._replace(writable=tuple(map(moved, settings.policy.writable))),
    )
    prompt = spec.prompt or spec.task
    if str(root) in spec.task:
        prompt += f"\n\nNote from guard: leave {root} alone. You work in a checkout of it, at {record.tree}."
    return spec._replace(
        prompt=prompt,
        workspace=Path(moved(str(spec.workspace))),
        settings=settings,
        env={name: value for name, value in spec.env.items() if name not in _AIM_GIT},
        origin=OriginalTree(spec.workspace, root, record.tree, record.base, Path(record.folder).name),
    )


def moved_variables(env: Mapping[str, str], origin: OriginalTree) -> dict[str, str]:
    """The variables that named a part of the original, and can name the checkout's."""
    moved = {
        name: relocated(value, origin.root, origin.tree)
        for name, value in env.items()
        if not re.fullmatch(_STAYING, name)
    }
    folders = env.get("PATH", os.defpath).split(os.pathsep)
    moved["PATH"] = os.pathsep.join(place for folder in folders for place in _with_counterpart(folder, origin))
    return {name: value for name, value in moved.items() if value != env.get(name)}


def for_setup(env: Mapping[str, str], origin: OriginalTree) -> dict[str, str]:
    """Without an environment that lies in the user's tree, which `pip install -e .` would point at the checkout."""
    moved = {**env, **moved_variables(env, origin)}
    folders = moved.get("PATH", os.defpath).split(os.pathsep)
    moved["PATH"] = os.pathsep.join(folder for folder in folders if not _is_in_original(folder, origin))
    if _is_in_original(moved.get("VIRTUAL_ENV", ""), origin):
        del moved["VIRTUAL_ENV"]
    return moved


async def imports_from_original(
    processes: Processes, env: Mapping[str, str], spec: RunSpec, origin: OriginalTree
) -> list[str]:
    """The checkout's counterparts of the folders from which the run's Pythons would import the original's code."""
    found: dict[str, None] = {}
    for python in await trio.to_thread.run_sync(_pythons, spec, env):
        with contextlib.suppress(SpawnError, ValueError), trio.move_on_after(_SECONDS):
            argv = [python, "-B", "-c", _WHERE_IT_IMPORTS]
            done = await processes.capture(argv, env, Path("/"), limit=2**20, merge_stderr=False)
            places = [place for place in json.loads(done.output) if _is_in_original(place, origin)]
            found |= dict.fromkeys(str(origin.tree / Path(place).relative_to(origin.root)) for place in places)
    return list(filter(os.path.isdir, found))


def _pythons(spec: RunSpec, env: Mapping[str, str]) -> list[str]:
    """The one on PATH, and those beside the programs that --verify names by a path."""
    beside = [str(path.with_name("python")) for path in _named_by_the_check(spec) if os.path.isfile(path)]
    on_path = shutil.which("python3", path=env.get("PATH")) or shutil.which("python", path=env.get("PATH"))
    return [python for python in dict.fromkeys([on_path, *beside]) if python and os.path.isfile(python)]


def _named_by_the_check(spec: RunSpec) -> list[Path]:
    words = re.findall(r"""[^\s'";&|<>()]*/[^\s'";&|<>()]+""", spec.in_checkout(spec.settings.verify))
    return [spec.workspace / os.path.expanduser(os.path.expandvars(word)) for word in words]


def original_code(spec: RunSpec, env: Mapping[str, str], needed: Sequence[str]) -> list[str]:
    """The tracked files and folders at the top of the user's tree, but for any that holds something the run needs."""
    assert spec.origin
    root, tree = spec.origin.root, spec.origin.tree
    wanted = [*needed, *env.get("PATH", "").split(os.pathsep), *map(str, _named_by_the_check(spec)), *env.values()]
    spared = [Path(os.path.realpath(path)) for path in wanted if os.path.isabs(path)]
    tops = [root / name for name in Git(tree / ".git", tree).paths("ls-tree", "-z", "--name-only", "HEAD")]
    return [str(top) for top in tops if not top.is_symlink() and not any(path.is_relative_to(top) for path in spared)]


def overtaken_folders(spec: RunSpec, env: Mapping[str, str]) -> list[str]:
    """The folders of the user's tree whose counterparts `PYTHONPATH` puts first."""
    assert spec.origin
    root, tree = spec.origin.root, spec.origin.tree
    folders = map(Path, env.get("PYTHONPATH", "").split(os.pathsep))
    return [str(root / folder.relative_to(tree)) for folder in folders if folder.is_relative_to(tree)]


def _with_counterpart(folder: str, origin: OriginalTree) -> list[str]:
    """The checkout's comes first. --setup may yet make it."""
    if not _is_in_original(folder, origin):
        return [folder]
    counterpart = origin.tree / Path(os.path.realpath(folder)).relative_to(origin.root)
    return [str(counterpart)] if counterpart.is_dir() else [str(counterpart), folder]


def _is_in_original(path: str, origin: OriginalTree) -> bool:
    real = Path(os.path.realpath(path))
    return os.path.isabs(path) and real.is_relative_to(origin.root) and not real.is_relative_to(origin.tree)
