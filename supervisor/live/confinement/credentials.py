"""The user's credentials, in files and in variables, which a confined run does not get."""

from __future__ import annotations

import contextlib
import os
import pwd
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

from guardrun.reports.redaction.variables import looks_secret

_IN_HOME = (
    *(".ssh", ".gnupg", ".netrc", ".git-credentials", ".pypirc", ".cargo/credentials", ".cargo/credentials.toml"),
    *(".aws", ".azure", ".kube", ".oci", ".boto", ".s3cfg", ".docker/config.json", ".fly/config.yml"),
    *(".vault-token", ".terraformrc", ".terraform.d/credentials.tfrc.json", ".pulumi/credentials.json"),
)
_IN_CONFIG = (
    *("gh", "hub", "glab-cli", "tea", "git/credentials"),
    *("gcloud", "doctl", "hcloud", "rclone", "containers/auth.json"),
)
# Variables that name another place for one of those.
_PLACES = (
    *("GNUPGHOME", "NETRC", "GH_CONFIG_DIR", "GLAB_CONFIG_DIR", "KUBECONFIG", "AZURE_CONFIG_DIR"),
    *("AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE"),
    *("CLOUDSDK_CONFIG", "GOOGLE_APPLICATION_CREDENTIALS"),
)
_KEY_AGENTS = ("SSH_AUTH_SOCK", "GPG_AGENT_INFO", "GIT_ASKPASS", "SSH_ASKPASS")  # They stand in for a credential.
_PROXIES = ("http_proxy", "https_proxy", "all_proxy")  # Without them the agent cannot reach its model.


def withheld(env: Mapping[str, str], passed: Sequence[str]) -> list[str]:
    """The names of the variables to withhold. `passed` are globs of those that the run gets in any case."""
    secret = (name for name, value in env.items() if name in _KEY_AGENTS or looks_secret(name, value))
    return sorted(name for name in secret if name.lower() not in _PROXIES and not _is_among(name, passed))


def stores(home: str, env: Mapping[str, str], passed: Sequence[str]) -> Iterator[str]:
    """The files and folders that may hold credentials. To pass a variable is to allow the file that it names."""
    homes = {home, *_home_of_this_account()}
    yield from (os.path.join(place, name) for place in homes for name in _IN_HOME)
    if os.path.isabs(env.get("DOCKER_CONFIG", "")) and not _is_among("DOCKER_CONFIG", passed):
        yield os.path.join(env["DOCKER_CONFIG"], "config.json")
    for folder in {*(os.path.join(place, ".config") for place in homes), env.get("XDG_CONFIG_HOME", "")}:
        if os.path.isabs(folder):
            yield from (os.path.join(folder, name) for name in _IN_CONFIG)
    for name in _PLACES:
        if not _is_among(name, passed):
            yield from filter(os.path.isabs, env.get(name, "").split(os.pathsep))


def with_link_targets(store: str) -> list[str]:
    """A manager of dotfiles leaves only links in such a folder. A device is a way to say "none", and holds nothing."""
    paths = [store]
    with contextlib.suppress(OSError), os.scandir(store) as entries:
        paths += [entry.path for entry in entries if entry.is_symlink() and entry.is_file()]
    return [path for path in paths if os.path.isfile(path) or os.path.isdir(path)]


def _home_of_this_account() -> list[str]:
    """ssh goes by this and not by HOME, which a container's job may have moved."""
    with contextlib.suppress(KeyError):
        return [pwd.getpwuid(os.getuid()).pw_dir]
    return []


def _is_among(name: str, globs: Sequence[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)
