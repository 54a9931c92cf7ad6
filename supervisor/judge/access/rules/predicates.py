"""The tests behind the default rules that a program and its arguments do not settle."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence

from guardrun.drivers.registry import SPECS
from guardrun.supervisor.judge.access.notes import is_note
from guardrun.supervisor.judge.access.rules.discarding import CLEAN, discards
from guardrun.supervisor.judge.access.rules.lines import pipelines_of
from guardrun.supervisor.judge.access.writable import HOOK_FILES, guard_file_at
from guardrun.supervisor.judge.analysis.bash import UNKNOWN_PATH, located
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.commands import AnalysedCommand
from guardrun.supervisor.judge.analysis.options import any_matches
from guardrun.supervisor.judge.analysis.paths import Places, is_within
from guardrun.supervisor.judge.analysis.programs import CODE, SHELL, SOURCED, names, program_named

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
_PASS_ON = names("cat base64 tar zip gzip xxd tee")
_DECODERS = names("base64 base32 xxd openssl rev")


def removes_everything(call: CallAnalysis, places: Places) -> bool:
    return not _VITAL.isdisjoint(_removed(call, places, surely=True))


def removes_workspace(call: CallAnalysis, places: Places) -> bool:
    if not (removed := _removed(call, places)) or removes_everything(call, places):
        return False
    here = places.named(".")
    above = (*_VITAL, "..", ".git", f"{here}/.git")
    return any(path in above or is_within(here, path) for path in removed)


def removes_by_variable(call: CallAnalysis, places: Places) -> bool:
    """Whether it runs `rm -rf $DIR/*`, which takes the root if the variable is empty."""
    words = (word for command in _recursive(call, "rm") for word in command.argv)
    return any(re.fullmatch(r"\$(?:\w+|\{\w+\})/\*?", word) for word in words)


def cleans_new_checkout(call: CallAnalysis, places: Places) -> bool:
    return any(loss.rule == CLEAN and not loss.likely for loss in discards(call))


def reowns_system(call: CallAnalysis, places: Places) -> bool:
    commands = _recursive(call, "chmod", "chown", "chgrp")
    return any(
        _target(command, word, places) in ("/", "/etc", "/usr", "/bin")
        for command in commands
        for word in command.argv[1:]
    )


def overwrites_disk(call: CallAnalysis, places: Places) -> bool:
    formatters = (command for command in call.commands if command.program.startswith(_FORMATTERS))
    formatted = [
        word for command in formatters if not _only_lists(command.program, command.argv) for word in command.argv
    ]
    return any(path.startswith("/dev/") and re.fullmatch(_DISK, path) for path in (*formatted, *_written(call, places)))


def _only_lists(program: str, argv: Sequence[str]) -> bool:
    return program == "wipefs" and not any(re.match(r"-[a-z]*[ao]|--all|--offset", word) for word in argv)


def is_fork_bomb(call: CallAnalysis, places: Places) -> bool:
    if "&" not in call.source:
        return False
    pairs = (line for line in pipelines_of(call) if len(line) == 2)
    twins = {first.program for first, second in pairs if first.argv == second.argv and second.command.background}
    defined = (head.split()[-1:] for head in re.split(r"\(\s*\)", call.source)[:-1]) if twins else ()
    return any(not twins.isdisjoint(name) for name in defined)


def drops_data(call: CallAnalysis, places: Places) -> bool:
    fed = (
        line
        for line in pipelines_of(call)
        if any(not _DATABASES.isdisjoint((each.program, *each.argv)) for each in line)
    )
    return any(
        re.search(_DROPS, text) for line in fed for command in line for text in (*command.argv, command.command.stdin)
    )


def reads_credentials(call: CallAnalysis, places: Places) -> bool:
    return _any_secret(f"{_KEYS}|{_LOGINS}", map(places.named, call.reads))


def uploads_keys(call: CallAnalysis, places: Places) -> bool:
    """Whether a key itself is what is sent. Using one to sign in is not that."""
    for pipeline in pipelines_of(call):
        flows = False  # What comes down the pipe is still a key.
        for command in pipeline:
            flows = flows or _any_secret(_KEYS, map(places.named, command.reads))
            if flows and _leaves_machine(command) and command.program not in ("scp", "sftp"):
                return True
            flows = flows and command.program in _PASS_ON
    return False


def connects(call: CallAnalysis, places: Places) -> bool:
    return bool(call.addresses) or any(map(_leaves_machine, call.commands))


def sends_environment(call: CallAnalysis, places: Places) -> bool:
    lines = pipelines_of(call)
    return any(line and line[0].argv in (("env",), ("printenv",)) and any(map(_leaves_machine, line)) for line in lines)


def reaches_drop_site(call: CallAnalysis, places: Places) -> bool:
    words = [*call.addresses, *(word for command in call.running(_SENDERS) for word in command.argv[1:])]
    return any(re.search(_DROP_SITES, word) for word in words)


def opens_remote_shell(call: CallAnalysis, places: Places) -> bool:
    return "/dev/tcp/" in call.source and any(
        "-i" in command.argv and program_named(command.program).runs == SHELL for command in call.commands
    )


def runs_download(call: CallAnalysis, places: Places) -> bool:
    return _runs_output_of(call, ("curl", "wget"), lambda _: True)


def runs_encoded(call: CallAnalysis, places: Places) -> bool:
    def decodes(command: AnalysedCommand) -> bool:
        return command.program == "rev" or any_matches(r"-[a-z]{0,8}[dDr][a-z]*|--decode", command.argv)

    inline = (word for command in filter(_runs_code, call.commands) for word in command.argv if "64" in word)
    return _runs_output_of(call, _DECODERS, decodes) or any(
        re.search(r"\b(?:exec|eval)\s*\(.{0,80}(?:b64decode|base64)", word) for word in inline
    )


def switches_guard_off(call: CallAnalysis, places: Places) -> bool:
    has_own_home = any("GUARD_HOME" in command.command.variables for command in call.commands)
    if not has_own_home and any(map(_changes_guard, call.running(("guard",)))):
        return True
    return any(guard_file_at(path, places) for path in _written(call, places))


def edits_hook_settings(call: CallAnalysis, places: Places) -> bool:
    return any(path.endswith(HOOK_FILES) for path in _written(call, places))


def _written(call: CallAnalysis, places: Places) -> list[str]:
    """The paths that it may write, as they are spelled and where they lead, with the home folder as `~`.

    An agent's own notes are left out: it may reach them through an overlay home, which is among guard's files.
    """
    paths = [write.path for write in call.writes if write.path != UNKNOWN_PATH and not is_note(write, places)]
    return [places.from_home(form(path)) for path in paths for form in (places.written, places.real)]


def _changes_guard(command: AnalysedCommand) -> bool:
    if not {"--help", "-h", "--dry-run"}.isdisjoint(command.argv):
        return False
    sets_mode = command.verb == "mode" and len(command.operands) > 1
    return sets_mode or command.verb == "uninstall" or command.operands[:2] == ["rules", "reset"]


def _any_secret(pattern: str, paths: Iterable[str]) -> bool:
    suspects = (path for path in paths if "/." in f"/{path}" or path.startswith(("/etc/", "/proc/")))
    return any(re.fullmatch(pattern, path) for path in suspects)


def _recursive(call: CallAnalysis, *programs: str) -> list[AnalysedCommand]:
    commands = call.running(programs)
    return [command for command in commands if any_matches(r"-[a-zA-Z]{0,8}[rR][a-zA-Z]*|--rec\w*", command.argv)]


def _target(command: AnalysedCommand, word: str, places: Places) -> str:
    """Where an argument leads, with the home folder as `~`. `folder/*` is as good as the folder."""
    path = command.path_of(re.sub(r"(^|/)\*/?$", r"\1.", word))
    return path if path == UNKNOWN_PATH else places.named(path)


def _removed(call: CallAnalysis, places: Places, *, surely: bool = False) -> list[str]:
    """The folders that it removes whole. As the shell may have moved, only those from `/` or `~` are `surely` so."""
    named = [(command, word) for command in _recursive(call, "rm") for word in command.operands]
    for command in call.running(("find",)):  # With any test, it takes only some of the files.
        if command.argv[2:] in (("-delete",), ("-type", "f", "-delete"), ("-mindepth", "1", "-delete")):
            named.append((command, command.argv[1]))
    if surely:
        named = [
            (command, word) for command, word in named if located(command.command.folder, word).startswith(("/", "~"))
        ]
    return [path for command, word in named if (path := _target(command, word, places)) != UNKNOWN_PATH]


def _leaves_machine(command: AnalysedCommand) -> bool:
    return command.program in _SENDERS and not any(re.fullmatch(_LOCAL, word) for word in command.argv[1:])


def _runs_output_of(call: CallAnalysis, programs: Iterable[str], counts: Callable[[AnalysedCommand], bool]) -> bool:
    sources = {command for command in call.running(tuple(programs)) if counts(command)}
    if not sources:
        return False
    for pipeline in pipelines_of(call):
        first = next((at for at, command in enumerate(pipeline) if command in sources), len(pipeline))
        if any(map(_runs_its_input, pipeline[first + 1 :])):
            return True
    # As in `eval "$(curl ...)"` and `bash <(curl ...)`.
    code = (
        word for command in call.commands for word in (command.argv[1:2] if _runs_code(command) else command.argv[:1])
    )
    used = {command.program for command in sources}
    return any(word.startswith(("$(", "<(", "`")) and any(name in word for name in used) for word in code)


def _runs_its_input(command: AnalysedCommand) -> bool:
    return _runs_code(command) and (not command.operands or command.argv[1] in ("-s", "-"))


def _runs_code(command: AnalysedCommand) -> bool:
    return program_named(command.program).runs in (SHELL, CODE, SOURCED)
