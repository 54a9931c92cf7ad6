"""What git must be told in order to work confined. It goes in a variable, and no file of the user's."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path

from guardrun.supervisor.judge.analysis.paths import is_within
from guardrun.supervisor.live.confinement.git_places import SIGNING, GitPlaces
from guardrun.supervisor.live.confinement.policy import Access, Ground, Policy
from guardrun.supervisor.live.process.agent_files import text_of

VARIABLE = "GIT_CONFIG_PARAMETERS"


def cannot_sign(git: GitPlaces, policy: Policy, home: str) -> bool:
    keys = (os.path.realpath(os.path.join(home, name)) for name in (".gnupg", ".ssh"))
    return git.signs and all(policy.access_to(path) is not Access.WRITE for path in keys)


def git_variable(git: GitPlaces, policy: Policy, home: str, env: Mapping[str, str], scratch: Path) -> dict[str, str]:
    settings = dict.fromkeys(SIGNING, "false") if cannot_sign(git, policy, home) else {}
    if patterns := _out_of_gits_way(git, policy):
        usual = os.path.join(env.get("XDG_CONFIG_HOME") or os.path.join(home, ".config"), "git/ignore")
        lines = [text_of(os.path.expanduser(git.excludes_file or usual)), *patterns]
        (scratch / "git-ignore").write_text("\n".join(lines) + "\n", encoding="utf-8", errors="surrogateescape")
        settings["core.excludesFile"] = str(scratch / "git-ignore")
    quoted = ["'" + f"{key}={value}".replace("'", "'\\''") + "'" for key, value in settings.items()]
    return {VARIABLE: " ".join(filter(None, [env.get(VARIABLE), *quoted]))} if settings else {}


def _out_of_gits_way(git: GitPlaces, policy: Policy) -> list[str]:
    """`git add -A` and `git stash -u` stop halfway at an untracked file that they cannot read or remove."""
    if git.root is None:
        return []
    kept = [rule.path for rule in policy.as_it_stands().exceptions(Access.WRITE) if rule.ground is not Ground.PROTECTED]
    inside = [os.path.relpath(path, git.root) for path in kept if is_within(os.path.dirname(path), str(git.root))]
    return ["/" + re.sub(r"([][*?\\ ])", r"\\\1", path) for path in inside if path.split("/")[0] != ".git"]
