"""The table of programs: what each reads, writes, runs and checks. One that it lacks may do anything.

Every hook imports this, so it holds only strings and slices. Lists of words are separated by spaces.
"""

from enum import StrEnum
from typing import NamedTuple


class Effect(StrEnum):
    """From the lightest to the weightiest. A script has the weightiest effect of its commands."""

    NO_OP = "no_op"
    PLAN = "plan"
    READ = "read"
    SEARCH = "search"
    WAIT = "wait"
    CHECK = "check"
    UNKNOWN = "unknown"
    EDIT = "edit"


NO_OP, READ, SEARCH, WAIT, EDIT = Effect.NO_OP, Effect.READ, Effect.SEARCH, Effect.WAIT, Effect.EDIT
LOOKING = (Effect.READ, Effect.SEARCH)
RUNNING = (Effect.CHECK, Effect.UNKNOWN)
HARMLESS = (Effect.NO_OP, Effect.READ, Effect.SEARCH, Effect.WAIT)

# What a program runs.
COMMAND = "command"  # The rest of its arguments: it is a wrapper.
STRING = "string"  # Shell source in its arguments.
SHELL = "shell"  # Shell source in its arguments, its input or a file.
SOURCED = "sourced"  # A file of shell source, in the running shell.
CODE = "code"  # Another language: it is an interpreter.
TOOL = "tool"  # A package's program.
CONTAINER = "container"

# Which of its operands.
NONE, ALL, SECOND = slice(0), slice(None), slice(1, 2)
LAST, BUT_LAST, BUT_FIRST = slice(-1, None), slice(-1), slice(1, None)
ALWAYS = "*"


class Utility(NamedTuple):
    effect: Effect = Effect.UNKNOWN
    unsafe: str = ""  # A pattern: with such an argument it does more than this row says.
    # Its options.
    valued: str = ""  # Those that take a value, besides `outputs` and `into`.
    bundles: bool = False  # `-sofile` is `-s -o file`.
    options_first: bool = False  # All that follows its first operand is an operand.
    # Its files.
    reads: slice = NONE  # The operands whose content it shows or passes on.
    writes: slice = NONE
    outputs: str = ""  # Options whose value it writes.
    unnamed: str = ""  # A pattern, or `ALWAYS`: with such an argument it writes files that it does not name.
    into: str = ""  # Options whose value is the folder that it works in.
    dry: str = ""  # Options with which it writes nothing after all.
    formats: str = ""  # Verbs and options, or `ALWAYS`: it rewrites its operands, and checks nothing.
    fixes: str = ""  # The same, but it still checks.
    # What it runs.
    runs: str = ""
    transparent: bool = False  # What it runs does just what it would do alone.
    own_operands: int = 0  # They come before the command that it runs.
    launches: str = ""  # Verbs that run a package's program. `ALWAYS`: it needs no verb.
    tasks: slice = NONE  # The operands that name what to do.
    task_options: str = ""  # Options whose values name them instead.
    checks: str = ""  # For a task runner, when it is given no task.
    compiles: bool = False  # It builds what it tests.


def _wrapper(valued: str = "", unsafe: str = "", *, transparent: bool = False) -> Utility:
    return Utility(unsafe=unsafe, valued=valued, bundles=True, runs=COMMAND, transparent=transparent)


def _linter(*, formats: str = "", fixes: str = "", valued: str = "") -> Utility:
    return Utility(checks="lint", formats=formats, fixes=fixes, valued=f"{_SELECTING} {valued}", dry=_ONLY_REPORTS)


def _formatter(formats: str) -> Utility:
    return _linter(formats=formats)._replace(checks="")


_SELECTING = (
    "--exclude --exclude-from --extend-exclude --include --include-from --files-from --filter --skip --extend-skip "
    "--config --config-path --settings-path --ignore-path"
)
_ONLY_REPORTS = "--check --diff --check-only --no-fix --dry-run --verify-no-changes --check-formatted -check"
_PROJECT = (
    "-C -f -j -n -p --with --python --project --directory --extra --group --package --prefix --filter --from --cwd "
    "--dir --workspace --name"
)
_CLUSTER = "-c -f -n -p -H --name --namespace --context --kube-context --kubeconfig --host"
_TARGET_OR_BACKUP = r"-[a-zA-Z]*[tbS].*|--(t|b|su).*"
_RUNNER = Utility(valued=_PROJECT, tasks=slice(1), fixes="--fix --write", dry=_ONLY_REPORTS)
_COMPILER = _RUNNER._replace(compiles=True)
_LAUNCHING = "run exec dlx"

# `sed`, `awk`, `git`, `find` and a few more have a language of their own, which `behaviour.py` reads.
# fmt: off
_ROWS = {
    # They change nothing.
    ": true false echo cd pushd popd set exit return break continue read shift": Utility(NO_OP),
    "printf":               Utility(NO_OP, unsafe=r"-v.*"),
    "sleep wait":           Utility(WAIT),
    "cat head tail nl tac cut od hexdump strings jq":
                            Utility(READ, reads=ALL),
    "wc tr rev paste join comm diff cmp column fold expand stat du df pwd whoami id uname basename dirname realpath "
    "readlink which type printenv ps pgrep free uptime nproc seq expr md5sum sha1sum sha256sum shasum cksum test [ "
    "jobs lsof zcat bzcat xzcat zipinfo sha512sum arch groups":
                            Utility(READ),
    "date":                 Utility(READ, unsafe=r"-u?s.*|--set.*|\d+"),
    "file":                 Utility(READ, unsafe=r"-[a-zA-Z]*C.*|--co.*"),
    "hostname":             Utility(READ, unsafe=r"[^-].*|-[Fb].*|--[fb].*"),
    "ls":                   Utility(SEARCH),
    "grep egrep fgrep":     Utility(SEARCH, reads=BUT_FIRST, valued="--exclude"),
    "rg":                   Utility(SEARCH, reads=BUT_FIRST, unsafe=r"--(pre|hostname-bin)(=.*)?"),
    "ag ack":               Utility(SEARCH, reads=BUT_FIRST, unsafe=r"--(pager|output).*"),
    "fd":                   Utility(SEARCH, unsafe=r"-[a-zA-Z]*[xX].*|--exec.*"),
    "less more bat zip":    Utility(reads=ALL, valued="--exclude"),

    # They read, unless they are told to write.
    "sort":                 Utility(READ, reads=ALL, outputs="-o --output", valued="-k -t -S -T", bundles=True,
                                    unsafe=r"-[a-zA-Z]*o.*|--(o|co).*"),
    "uniq":                 Utility(READ, writes=SECOND, valued="-f -s -w --skip-fields --skip-chars --check-chars",
                                    bundles=True),
    "xxd":                  Utility(READ, reads=slice(1), writes=SECOND, options_first=True,
                                    valued="-c -g -l -n -o -s -R -cols -groupsize -len -name -offset -seek"),
    "base64":               Utility(READ, reads=ALL, outputs="-o --output", unsafe=r"-[a-zA-Z]*o.*|--output.*"),
    "tree":                 Utility(SEARCH, outputs="-o", unsafe=r"-[a-zA-Z]*[oR].*"),
    "find":                 Utility(SEARCH, unsafe=r"-(execdir|ok|okdir)", unnamed=r"-delete",
                                    outputs="-fprint -fprint0 -fprintf -fls"),
    "sed":                  Utility(READ, reads=ALL),
    "awk gawk mawk nawk":   Utility(READ, reads=ALL, unsafe=r"(?s).*(system|getline|@).*|-[filEopdW-].*",
                                    unnamed=r"(-i|--include=)?inplace"),
    "git":                  Utility(READ, valued="-C -c --git-dir --work-tree --namespace", outputs="--output",
                                    unsafe=r"--(output|ext-diff|open-files-in-pager|exec-path|config-env).*|-O.*"),
    "mktemp":               Utility(valued="-p", bundles=True),
    "yq":                   Utility(reads=ALL, unnamed=r"-i|--in-?place"),

    # They change files, and do nothing else.
    "rm rmdir unlink tee":  Utility(EDIT, writes=ALL),
    "mkdir":                Utility(EDIT, writes=ALL, valued="-m", bundles=True),
    "touch":                Utility(EDIT, writes=ALL, valued="-r -d -t", bundles=True),
    "truncate":             Utility(EDIT, writes=ALL, valued="-s -r", bundles=True),
    "chmod":                Utility(EDIT, writes=BUT_FIRST, unnamed=r"-[rwxXst].*|--ref.*"),
    "cp":                   Utility(EDIT, writes=LAST, reads=BUT_LAST, unnamed=_TARGET_OR_BACKUP),
    "mv ln":                Utility(EDIT, writes=ALL, unnamed=_TARGET_OR_BACKUP),
    "patch":                Utility(EDIT, unnamed=ALWAYS),

    # They change files, and may do more.
    "install":              Utility(writes=LAST, valued="-m -o -g --mode --owner --group", bundles=True,
                                    unnamed=r"-[a-zA-Z]*[td]|--(target-)?directory.*"),
    "rsync":                Utility(writes=LAST, reads=BUT_LAST, valued=f"-e -f --rsh --link-dest {_SELECTING}",
                                    bundles=True, dry="-n --dry-run --list-only", unnamed="--remove-source-files"),
    "scp":                  Utility(writes=LAST, reads=BUT_LAST, valued="-i -o -F -J -P", bundles=True),
    "curl":                 Utility(outputs="-o --output", unnamed=r"-[fgkLsSvJ#]*O[a-zA-Z]*|--remote-name.*",
                                    valued="-A -b -c -C -d -D -e -E -F -H -K -m -r -T -u -U -w -x -X -z --upload-file",
                                    into="--output-dir", bundles=True),
    "wget":                 Utility(outputs="-O --output-document", unnamed=ALWAYS, into="-P --directory-prefix",
                                    valued="-a -e -i -n -o -t -T -U --post-file --body-file", dry="--spider",
                                    bundles=True),
    "tar":                  Utility(reads=ALL, valued="--exclude", into="-C --directory", dry="-O --to-stdout"),
    "unzip":                Utility(unnamed=ALWAYS, into="-d", dry="-l -p -t -v -Z", bundles=True),
    "gzip gunzip":          Utility(reads=ALL, writes=ALL, dry="-c -l -t --stdout --list --test", bundles=True),
    "ed ex vi vim sponge shred chown rename split csplit":
                            Utility(unnamed=ALWAYS),

    # Wrappers. An unsafe option keeps one from being transparent, so that approvals refuse it.
    "env":                  _wrapper("-u --unset", r"-[a-z0]*[SC].*|--[sc].*|--unset", transparent=True)
                            ._replace(effect=READ, into="-C --chdir"),
    "time":                 _wrapper("-f --format", r"-[a-z]*o.*|--o.*|-f|--format", transparent=True)
                            ._replace(outputs="-o --output"),
    "timeout":              _wrapper("-k -s --kill-after --signal", r"--(kill-after|signal)", transparent=True)
                            ._replace(own_operands=1),
    "command nohup":        _wrapper(transparent=True),
    "exec":                 _wrapper("-a", r"-a", transparent=True),
    "nice":                 _wrapper("-n --adjustment", r"--adjustment", transparent=True),
    "stdbuf":               _wrapper("-i -o -e", r"-[ioe]", transparent=True),
    "xargs":                _wrapper("-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs",
                                     r"-[aEs]|--(arg-file|delimiter|max-args|max-procs)", transparent=True),
    "sudo":                 _wrapper("-u -g -h -p -C -R -T -U --user --group --host --prompt")
                            ._replace(into="-D --chdir"),
    "doas pkexec":          _wrapper("-u -C --user"),
    "ionice watch":         _wrapper("-c -n"),
    "setsid busybox builtin": _wrapper(),

    # Shells and interpreters. What follows `-n` is only parsed, and what follows `-p` is printed.
    "sh bash zsh dash":     Utility(runs=SHELL, valued="-o -O -n", transparent=True),
    "ksh fish ash":         Utility(runs=SHELL, valued="-o -n"),
    "eval su":              Utility(runs=STRING),
    "source .":             Utility(runs=SOURCED),
    "python pypy":          Utility(runs=CODE, valued="-W -X"),
    "node tsx ts-node php": Utility(runs=CODE, valued="-p"),
    "perl ruby":            Utility(runs=CODE, unnamed=r"-[0-9acnplsw]*i.*"),

    # Checks.
    "py.test unittest nose2 nosetests doctest tox nox trial behave mocha tap karma jasmine cypress rspec minitest "
    "phpunit pest ctest bats prove gotestsum busted":
                            Utility(checks="test"),
    "pytest":               Utility(checks="test", unnamed=r"--snapshot-update"),
    "jest vitest ava":      Utility(checks="test", unnamed=r"-u|--update(Snapshot|-snapshots)?"),
    "gcc g++ cc c++ clang clang++ rustc javac kotlinc swiftc webpack rollup esbuild py_compile compileall build "
    "sphinx-build":         Utility(checks="build"),
    "tsc":                  Utility(checks="build lint"),
    "flake8 pylint pyflakes pycodestyle mypy pyright basedpyright ty pyre bandit pre-commit staticcheck shellcheck "
    "hadolint yamllint actionlint phpstan psalm phpcs cppcheck lint-imports":
                            _linter(),
    "ruff":                 _linter(formats="format", fixes="--fix --fix-only --add-noqa",
                                    valued="--select --extend-select --ignore --line-length --output-format"),
    "eslint oxlint stylelint standard markdownlint golangci-lint swiftlint":
                            _linter(fixes="--fix", valued="-c -f --ext --format --max-warnings --rule"),
    "biome":                _linter(formats="format", fixes="--write --fix --apply --apply-unsafe"),
    "rubocop":              _linter(fixes="-a -A -x --autocorrect --autocorrect-all --auto-correct", valued="--only"),
    "clang-tidy":           _linter(fixes="-fix --fix -fix-errors --fix-errors", valued="-p"),
    "ktlint":               _linter(fixes="-F --format"),
    "black isort rustfmt":  _linter(formats=ALWAYS, valued="-l --line-length --profile --edition"),
    "prettier gofmt":       _linter(formats="-w --write"),
    "goimports shfmt":      _formatter("-w --write"),
    "clang-format autopep8 autoflake yapf": _formatter("-i --in-place"),
    "phpcbf pyupgrade":     _formatter(ALWAYS),
    "terraform tofu":       _formatter("fmt")._replace(tasks=slice(1)),

    # Launchers and task runners.
    "npx bunx uvx xvfb-run": Utility(runs=TOOL, valued=_PROJECT),
    "pipenv rye pixi conda pipx bundle coverage":
                            Utility(launches=_LAUNCHING, valued=_PROJECT),
    "uv poetry pdm hatch":  _RUNNER._replace(launches=_LAUNCHING),
    "npm":                  _RUNNER._replace(launches=_LAUNCHING, valued=f"{_PROJECT} -w"),
    "yarn pnpm":            _RUNNER._replace(launches=f"{_LAUNCHING} {ALWAYS}", valued=f"{_PROJECT} -F"),
    "mise lerna":           _RUNNER._replace(launches="exec x", valued=f"{_PROJECT} --scope"),
    "nx":                   _RUNNER._replace(task_options="-t --target --targets",
                                             valued=f"{_PROJECT} -t --target --targets"),
    "bun":                  _RUNNER._replace(launches=ALWAYS),
    "just task rails bazelisk buck2 composer lein flutter meson cmake ng next vite playwright manage.py setup.py "
    "django django-admin artisan mkdocs moon rush pants poe invoke inv mage nimble crystal forge gleam rebar3 dbt "
    "molecule opa elm grunt gulp ant":
                            _RUNNER,
    "deno dart":            _RUNNER._replace(formats="fmt format"),
    "rake turbo":           _RUNNER._replace(tasks=ALL),
    "make gmake ninja xcodebuild": _RUNNER._replace(tasks=ALL, checks="build"),
    "cargo go dotnet zig mix": _COMPILER._replace(formats="fmt format"),
    "swift bazel stack cabal dune": _COMPILER,
    "mvn mvnw gradle gradlew sbt": _COMPILER._replace(tasks=ALL),
    "docker":               Utility(runs=CONTAINER, valued=_CLUSTER, tasks=slice(1)),
    "docker-compose podman": Utility(runs=CONTAINER, valued=_CLUSTER),
    "kubectl helm systemctl": Utility(valued=_CLUSTER),
    "guard":                Utility(valued="-C"),
}
# fmt: on
PROGRAMS = {name: program for listed, program in _ROWS.items() for name in listed.split()}
_UNLISTED = Utility()


def program_named(path: str) -> Utility:
    """The row for a program, wherever it is installed. An interpreter may have its version in its name."""
    name = path.rpartition("/")[2]
    if name in PROGRAMS:
        return PROGRAMS[name]
    unversioned = PROGRAMS.get(name.rstrip("0123456789."), _UNLISTED)
    return unversioned if unversioned.runs in (CODE, SHELL) else _UNLISTED


def names(listed: str) -> frozenset[str]:
    return frozenset(listed.split())
