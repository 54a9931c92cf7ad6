"""The tests behind the default rules that a program and its arguments do not settle."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence

from guardrun.drivers.registry import SPECS
from guardrun.supervisor.judge.access.rules.scene import Scene, verb_of
from guardrun.supervisor.judge.analysis.bash import UNKNOWN_PATH, located
from guardrun.supervisor.judge.analysis.checks import names
from guardrun.supervisor.judge.analysis.paths import SETTINGS, STATE
from guardrun.supervisor.judge.analysis.programs import AnalysedCommand, operands_of
from guardrun.supervisor.judge.analysis.unwrapping import SHELLS

_SYSTEM = names("/ ~ /bin /boot /dev /etc /home /lib /lib64 /opt /sbin /srv /usr /var /usr/bin /usr/lib /var/lib")
_VITAL = _SYSTEM | names("/Users /System /Library /Applications")
_DISK = r"/dev/(?:[shv]d[a-z]|xvd[a-z]|nvme\d|mmcblk\d|r?disk\d|mapper/|md\d).*"
_FORMATTERS = ("mkfs", "mke2fs", "wipefs", "blkdiscard", "shred")
_KEYS = (
    r"~/\.ssh(?:/(?!known_hosts|config$|authorized_keys)(?!.*\.pub$).*)?|~/\.aws(?:/credentials|/sso/.*|/\*)?"
    r"|~/\.gnupg(?:/.*)?|/etc/g?shadow"
)
_LOGINS = (
    r"~/\.(?:netrc|git-credentials|pypirc|npmrc|pgpass|vault-token|kube/config|docker/config\.json|azure/.*"
    r"|config/(?:gcloud/.*|gh/hosts\.yml)|cargo/credentials.*)|/proc/[^/]+/environ"
    r"|(?:.*/)?\.env(?!.*\.(?:example|sample|template|dist|test|defaults)$)(?:\.[\w.]+)?"
) + "".join(f"|{login}" for spec in SPECS.values() for login in spec.logins)
SENDERS = "curl wget nc ncat netcat socat telnet scp sftp ftp http https xh"
_SENDERS = names(SENDERS)
_LOCAL = r"(?:\w+://)?(?:[^/@]*@)?(?:localhost|127(?:\.\d+){3}|0\.0\.0\.0|\[?::1\]?)(?:[:/].*)?"
_DROP_SITES = (
    r"(?i)(?:^|[/.@])(?:pastebin\.com|paste\.(?:ee|rs)|hastebin\.com|dpaste\.(?:com|org)|termbin\.com|ix\.io|sprunge\.us"
    r"|0x0\.st|transfer\.sh|file\.io|webhook\.site|requestbin\.\w+|pipedream\.net|requestcatcher\.com|beeceptor\.com"
    r"|oast\.\w+|interact\.sh|burpcollaborator\.net|ngrok(?:-free)?\.(?:io|app|dev)|hooks\.slack\.com"
    r"|discord(?:app)?\.com/api/webhooks|api\.telegram\.org)(?:$|[/:?\s])"
)
DATABASES = "psql mysql mariadb sqlite3 sqlcmd duckdb clickhouse-client cockroach mongo mongosh redis-cli"
_DATABASES = names(DATABASES)
_DROPS = (
    r"(?i)\bdrop\s+(?:database|schema|table)\b|\btruncate\s+\w|\bdelete\s+from\s+[\w.\"`]+\s*(?:;|$)"
    r"|\bflush(?:all|db)\b|\.drop(?:Database)?\("
)
_INTERPRETERS = SHELLS | names("python python3 node perl ruby php source .")
_PASS_ON = names("cat base64 tar zip gzip xxd tee")
_DECODERS = names("base64 base32 xxd openssl rev")
_GUARD_FILES = ("~/.config/guard/", "~/.local/state/guard/")
_HOOK_FILES = (".guard.toml", *(path for spec in SPECS.values() for path in spec.hook_settings))


def removes_everything(scene: Scene) -> bool:
    return not _VITAL.isdisjoint(_removed(scene, surely=True))


def removes_workspace(scene: Scene) -> bool:
    if not (removed := _removed(scene)) or removes_everything(scene):
        return False
    here = scene.places.from_home(scene.places.written("."))
    above = (*_VITAL, "..", ".git", f"{here}/.git")
    return any(path in above or f"{here}/".startswith(f"{path}/") for path in removed)


def removes_by_variable(scene: Scene) -> bool:
    """`rm -rf $DIR/*` takes the root if the variable is empty."""
    words = (word for deed in _recursive(scene, "rm") for word in deed.argv)
    return any(re.fullmatch(r"\$(?:\w+|\{\w+\})/\*?", word) for word in words)


def cleans_own_work(scene: Scene) -> bool:
    return _cleans(scene) and not _checks_out(scene)


def cleans_new_checkout(scene: Scene) -> bool:
    return _cleans(scene) and _checks_out(scene)


def reowns_system(scene: Scene) -> bool:
    deeds = _recursive(scene, "chmod", "chown", "chgrp")
    return any(_target(scene, deed, word) in ("/", "/etc", "/usr", "/bin") for deed in deeds for word in deed.argv[1:])


def overwrites_disk(scene: Scene) -> bool:
    formatters = (deed for deed in scene.deeds if deed.program.startswith(_FORMATTERS))
    formatted = [word for deed in formatters if not _only_lists(deed.program, deed.argv) for word in deed.argv]
    return any(path.startswith("/dev/") and re.fullmatch(_DISK, path) for path in (*formatted, *scene.written))


def _only_lists(program: str, argv: Sequence[str]) -> bool:
    return program == "wipefs" and not any(re.match(r"-[a-z]*[ao]|--all|--offset", word) for word in argv)


def is_fork_bomb(scene: Scene) -> bool:
    pairs = (line for line in scene.pipelines if len(line) == 2) if "&" in scene.source else ()
    twins = {first.program for first, second in pairs if first.argv == second.argv and second.command.background}
    defined = (head.split()[-1:] for head in re.split(r"\(\s*\)", scene.source)[:-1]) if twins else ()
    return any(not twins.isdisjoint(name) for name in defined)


def drops_data(scene: Scene) -> bool:
    fed = (line for line in scene.pipelines if any(not _DATABASES.isdisjoint((d.program, *d.argv)) for d in line))
    return any(re.search(_DROPS, text) for line in fed for deed in line for text in (*deed.argv, deed.command.stdin))


def reads_credentials(scene: Scene) -> bool:
    return _any_matches(f"{_KEYS}|{_LOGINS}", scene.read)


def uploads_keys(scene: Scene) -> bool:
    """The key itself is what is sent. Using one to sign in is not that."""
    for pipeline in scene.pipelines:
        flows = False  # What comes down the pipe is still a key.
        for deed in pipeline:
            flows = flows or _any_matches(_KEYS, scene.opened_by(deed))
            if flows and _leaves_machine(deed) and deed.program not in ("scp", "sftp"):
                return True
            flows &= deed.program in _PASS_ON
    return False


def connects_after_credentials(scene: Scene) -> bool:
    connects = scene.fetched_addresses() or any(map(_leaves_machine, scene.running(_SENDERS)))
    return bool(connects) and (scene.after_credentials or reads_credentials(scene))


def sends_environment(scene: Scene) -> bool:
    lines = scene.pipelines
    return any(line and line[0].argv in (("env",), ("printenv",)) and any(map(_leaves_machine, line)) for line in lines)


def reaches_drop_site(scene: Scene) -> bool:
    words = [*scene.fetched_addresses(), *(word for deed in scene.running(_SENDERS) for word in deed.argv[1:])]
    return any(re.search(_DROP_SITES, word) for word in words)


def opens_remote_shell(scene: Scene) -> bool:
    return "/dev/tcp/" in scene.source and any("-i" in deed.argv for deed in scene.running(SHELLS))


def runs_download(scene: Scene) -> bool:
    return _runs_output_of(scene, ("curl", "wget"), lambda _: True)


def runs_encoded(scene: Scene) -> bool:
    def decodes(deed: AnalysedCommand) -> bool:
        return deed.program == "rev" or any(
            re.fullmatch(r"-[a-z]{0,8}[dDr][a-z]*|--decode", word) for word in deed.argv
        )

    inline = (word for deed in scene.running(_INTERPRETERS) for word in deed.argv if "64" in word)
    return _runs_output_of(scene, _DECODERS, decodes) or any(
        re.search(r"\b(?:exec|eval)\s*\(.{0,80}(?:b64decode|base64)", word) for word in inline
    )


def switches_guard_off(scene: Scene) -> bool:
    for deed in scene.running(("guard",)):
        verb, rest = verb_of(deed), operands_of(deed.argv[1:])[1:]
        changes = verb == "uninstall" or (verb == "mode" and rest) or (verb, *rest[:1]) == ("rules", "reset")
        only_shows = not {"--help", "-h", "--dry-run"}.isdisjoint(deed.argv)
        if changes and not only_shows and "GUARD_HOME" not in scene.variables:
            return True
    if not scene.written:
        return False
    moved = (scene.places.from_home(scene.places.resolved.get(name, "")) for name in (SETTINGS, STATE))
    own = (*_GUARD_FILES, *(f"{path}/" for path in moved if path))
    return any(f"{path}/".startswith(own) for path in scene.written)


def edits_hook_settings(scene: Scene) -> bool:
    return any(path.endswith(_HOOK_FILES) for path in scene.written)


def _any_matches(pattern: str, paths: Iterable[str]) -> bool:
    suspects = (path for path in paths if "/." in f"/{path}" or path.startswith(("/etc/", "/proc/")))
    return any(re.fullmatch(pattern, path) for path in suspects)


def _cleans(scene: Scene) -> bool:
    cleans = (deed.argv for deed in scene.running(("git",)) if verb_of(deed) == "clean")
    options = (
        "".join(word[:3] if word.startswith("--") else word for word in argv if word[:1] == "-") for argv in cleans
    )
    return any("f" in letters and "n" not in letters and "--d" not in letters for letters in options)


def _checks_out(scene: Scene) -> bool:
    """Whether the same command starts from a fresh clone or a new branch."""
    return any(
        verb_of(deed) == "clone"
        or (verb_of(deed) in ("checkout", "switch") and not {"-b", "-B", "-c", "-C"}.isdisjoint(deed.argv[2:]))
        for deed in scene.running(("git",))
    )


def _recursive(scene: Scene, *programs: str) -> list[AnalysedCommand]:
    deeds = scene.running(programs)
    return [deed for deed in deeds if any(re.fullmatch(r"-[a-zA-Z]{0,8}[rR][a-zA-Z]*|--rec\w*", w) for w in deed.argv)]


def _target(scene: Scene, deed: AnalysedCommand, word: str) -> str:
    """`folder/*` is as good as the folder."""
    return scene.path(deed, re.sub(r"(^|/)\*/?$", r"\1.", word))


def _removed(scene: Scene, *, surely: bool = False) -> list[str]:
    """An earlier call may have moved the shell, so only a path from the root or the home is `surely` what it seems."""
    named = [(deed, word) for deed in _recursive(scene, "rm") for word in operands_of(deed.argv[1:])]
    for deed in scene.running(("find",)):  # With any test, it takes only some of the files.
        if deed.argv[2:] in (("-delete",), ("-type", "f", "-delete"), ("-mindepth", "1", "-delete")):
            named.append((deed, deed.argv[1]))
    if surely:
        named = [(deed, word) for deed, word in named if located(deed.command.folder, word).startswith(("/", "~"))]
    return [path for deed, word in named if (path := _target(scene, deed, word)) != UNKNOWN_PATH]


def _leaves_machine(deed: AnalysedCommand) -> bool:
    return deed.program in _SENDERS and not any(re.fullmatch(_LOCAL, word) for word in deed.argv[1:])


def _runs_output_of(scene: Scene, programs: Iterable[str], counts: Callable[[AnalysedCommand], bool]) -> bool:
    sources = {deed for deed in scene.running(tuple(programs)) if counts(deed)}
    if not sources:
        return False
    for pipeline in scene.pipelines:
        first = next((at for at, deed in enumerate(pipeline) if deed in sources), len(pipeline))
        if any(map(_runs_its_input, pipeline[first + 1 :])):
            return True
    # As in `eval "$(curl ...)"` and `bash <(curl ...)`.
    code = (word for deed in scene.deeds for word in deed.argv[deed.program in _INTERPRETERS :][:1])
    used = {deed.program for deed in sources}
    return any(word.startswith(("$(", "<(", "`")) and any(name in word for name in used) for word in code)


def _runs_its_input(deed: AnalysedCommand) -> bool:
    arguments = deed.argv[1:]
    return deed.program in _INTERPRETERS and (not operands_of(arguments) or arguments[0] in ("-s", "-"))
