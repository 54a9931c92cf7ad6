"""The policy of one run: its workspace, its agent, its user's credentials and its flags, as rules on paths."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from guardrun.drivers.common.footprint import Footprint, Surroundings
from guardrun.drivers.registry import SPECS, Program
from guardrun.reports import folders
from guardrun.reports.endings import UsageError
from guardrun.supervisor.config import paths as config_paths
from guardrun.supervisor.judge.access.modes.catalogue import mode_named
from guardrun.supervisor.judge.analysis.paths import is_within
from guardrun.supervisor.live.confinement import credentials
from guardrun.supervisor.live.confinement.caches import caches
from guardrun.supervisor.live.confinement.git_places import git_places
from guardrun.supervisor.live.confinement.placeholders import Placeholders
from guardrun.supervisor.live.confinement.policy import Ground, Policy, rules_on
from guardrun.supervisor.live.process.agent_files import text_of
from guardrun.supervisor.live.process.processes import Processes
from guardrun.supervisor.live.spec import RunSpec
from guardrun.supervisor.live.transport.bridge import RELAY
from guardrun.supervisor.mcp import status as mcp_status

_TEMPORARY = ("/tmp", "/var/tmp", "/dev/shm")
_MAX_MASKED = 1000


class RunLayout:
    def __init__(self, spec: RunSpec, program: Program, processes: Processes, placeholders: Placeholders) -> None:
        self._spec, self._program, self._processes, self._placeholders = spec, program, processes, placeholders
        self._settings, self._workspace, self._home = spec.settings, str(spec.workspace), spec.home
        self.footprint = self._footprint_of(program, spec.env)
        self.git = git_places(spec.workspace)
        clouds = [cloud.variables for cloud in self.footprint.clouds]
        self.passed = (*self.footprint.variables, *clouds, *spec.settings.pass_env)
        self.temporary_folder = os.path.realpath(spec.workspace / (spec.env.get("TMPDIR") or "/tmp"))
        self.scratch = processes.scratch
        self.own_temporary_folder = processes.scratch / "tmp"  # For where the usual one cannot serve.
        mode = mode_named(spec.settings.policy.mode, spec.settings.policy)
        self.is_read_only = spec.settings.approve == "none" or mode.read_only

    def policy(self) -> Policy:
        """What every level enforces. Of two rules on one path, the later stands. Raises UsageError."""
        config = config_paths.user_config(self._spec.env)
        own = rules_on([config.parent], Ground.GUARDS_OWN) | rules_on([self._spec.state], Ground.GUARDS_PRIVATE)
        for path in (self._workspace, *self._settings.policy.writable):
            if os.path.realpath(path) in own:
                raise UsageError(f"{path} is where guard keeps its own files. Set GUARD_HOME to another folder.")
        workspace = Ground.READ_ONLY_RUN if self.is_read_only else Ground.GRANTED
        chosen = rules_on([self._spec.workspace, *self.git.folders], workspace) | self._writable(own)
        self.own_temporary_folder.mkdir(0o700, exist_ok=True)
        status = mcp_status.folder_in(self._spec.state)
        self._make([f"{status}/"])
        hidden = self._masked(rules_on(self._hidden(), Ground.HIDDEN))
        opened = map(os.path.realpath, self.footprint.opens)
        return Policy(
            {
                **self._never_temporary(chosen),
                **rules_on(self._temporary_folders() + self._needs(), Ground.GRANTED),
                **rules_on([self._spec.origin.root] if self._spec.origin else [], Ground.ORIGINAL),
                **self._masked(self._credentials()),
                **own,
                **rules_on([config] if self._settings.webhook_url else [], Ground.GUARDS_PRIVATE),
                **rules_on([status], Ground.GUARDS_OWN),
                **chosen,
                **rules_on([self._processes.scratch], Ground.GUARDS_OWN),
                **rules_on([self._processes.agent_scratch, self.own_temporary_folder], Ground.GRANTED),
                **hidden,
                **{path: Ground.BLANKED for path in opened if path in hidden and os.path.isfile(path)},
            }
        )

    def pins(self, run_folder: Path) -> dict[str, Ground]:
        """What is read-only inside writable folders, at the levels that can do that."""
        settings = [*map(Path, self.footprint.settings)]
        if self._spec.origin is None:  # A checkout's hooks and config go with it, and its --setup may need them.
            self._make([f"{self.git.hooks}/"] if self.git.hooks and not self.is_read_only else [])
            settings += self.git.settings
        is_own_folder = set(run_folder.glob("*")) <= set(folders.own_files(run_folder))
        own = [RELAY, run_folder if is_own_folder else run_folder / folders.EVENTS]
        return rules_on(settings, Ground.SETTINGS) | rules_on(own, Ground.GUARDS_OWN)

    def _footprint_of(self, program: Program, env: Mapping[str, str]) -> Footprint:
        settings = self._settings
        surroundings = Surroundings(program.name, env, self._workspace, settings.agent_args, text_of, settings.model)
        return SPECS[program.harness].footprint(surroundings)

    def _never_temporary(self, chosen: dict[str, Ground]) -> dict[str, Ground]:
        """The home and the rest of the repository are the user's, even in a temporary folder."""
        trees = [self.git.root, *(folder.parent for folder in self.git.folders if folder.name == ".git")]
        places = [self._home, *(str(tree) for tree in trees if tree)]
        return {place: Ground.OUTSIDE for place in places if not any(is_within(place, path) for path in chosen)}

    def _temporary_folders(self) -> list[str]:
        usual = [*_TEMPORARY, *([] if is_within(self._home, self.temporary_folder) else [self.temporary_folder])]
        if sys.platform == "darwin" and self.temporary_folder.startswith("/private/var/folders/"):
            usual.append(os.path.join(self.temporary_folder, "../C"))  # Its compilers' cache.
        return usual

    def _needs(self) -> list[str]:
        """The caches and the agent's state. A variable that points one at the whole home opens up nothing."""
        found = [*caches(self._home, self._spec.env), *(f"{folder}/" for folder in self.footprint.folders)]
        paths = [path for path in found if not is_within(self._home, os.path.realpath(path))]
        self._make(paths)
        for path, content in self.footprint.files.items():
            self._make([path], content.encode())
        return [*paths, *self.footprint.files]

    def _make(self, paths: Iterable[str], content: bytes = b"") -> None:
        for path in paths:
            with contextlib.suppress(OSError):  # Nor could the agent have made it.
                self._placeholders.make(path, content)

    def _credentials(self) -> dict[str, Ground]:
        """But for the agent's own, and those that --writable names."""
        others = [each for spec in SPECS.values() for each in spec.programs if each.harness != self._program.harness]
        stores = [*credentials.stores(self._home, self._spec.env, self.passed)]
        for env in (self._spec.env, {"HOME": self._home}):  # Where a variable moves a login, the usual one is left too.
            stores += [path for program in others for path in self._footprint_of(program, env).logins]
        clouds = [os.path.join(self._home, cloud.folder) for cloud in self.footprint.clouds]
        spared = {os.path.realpath(path) for path in (*clouds, *self._settings.policy.writable)}
        hidden = [store for store in filter(os.path.exists, stores) if os.path.realpath(store) not in spared]
        found = rules_on(
            (path for store in hidden for path in credentials.with_link_targets(store)), Ground.CREDENTIALS
        )
        return {path: why for path, why in found.items() if not is_within(self._home, path)}

    def _writable(self, own: dict[str, Ground]) -> dict[str, Ground]:
        for path in self._settings.policy.writable:
            if not is_within(path, self._workspace) and any(is_within(path, folder) for folder in own):
                raise UsageError(f"--writable {path} is among guard's own files, which no run may write. Leave it out.")
            if re.search(r"[*?]|/~", path) and not os.path.exists(path):
                raise UsageError(f"--writable {path} does not exist. It takes a path, not a glob. Check it.")
            try:
                self._placeholders.make(path if os.path.splitext(path)[1] else os.path.join(path, ""))
            except OSError as error:
                raise UsageError(f"--writable {path} cannot be made: {error.strerror}. Check the path.") from None
        return rules_on(self._settings.policy.writable, Ground.GRANTED)

    def _hidden(self) -> Iterator[str]:
        for path in map(os.path.realpath, self._settings.hide):
            if path in (self._workspace, "/"):
                raise UsageError(f"--hide {path} would hide the workspace itself. Name what is secret.")
            yield path

    def _masked(self, hidden: dict[str, Ground]) -> dict[str, Ground]:
        """A tracked folder is hidden file by file, or git would take its files for deleted, and commit that."""
        rules: dict[str, Ground] = {}
        for path, why in hidden.items():
            is_inside = self.git.root is not None and is_within(path, str(self.git.root))
            is_tracked = is_inside and os.path.isdir(path) and self.git.tracks(path)
            rules |= dict.fromkeys(_files_in(path) if is_tracked else [path], why)
        return rules


def _files_in(folder: str) -> list[str]:
    walked = (os.path.join(place, name) for place, _, names in os.walk(folder) for name in names)
    files = list(itertools.islice(itertools.filterfalse(os.path.islink, walked), _MAX_MASKED + 1))
    if len(files) > _MAX_MASKED:
        raise UsageError(f"{folder} cannot be hidden: it holds over {_MAX_MASKED:,} files, and git tracks some.")
    return files
