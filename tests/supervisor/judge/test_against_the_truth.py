"""Commands made from the table of programs are really run in a scratch folder, and compared with their analysis.

`TRUTH_FACTOR=20` tries that many times more of them.
"""

import os
import random
import shlex
import shutil
import subprocess
import sys
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

import pytest

from guardrun.drivers.events import Kind, ToolCall
from guardrun.supervisor.judge.analysis import git_queries
from guardrun.supervisor.judge.analysis.bash import UNKNOWN_PATH
from guardrun.supervisor.judge.analysis.call import analyse
from guardrun.supervisor.judge.analysis.programs import COMMAND, HARMLESS, PROGRAMS, SHELL

FACTOR = int(os.environ.get("TRUTH_FACTOR", "1"))
# Only programs that can reach nothing but the files that they are given.
LOCAL = (
    "cat head nl tac cut od wc rev paste diff cmp stat ls grep echo sort uniq xxd base64 tree find sed awk "
    "rm rmdir unlink tee mkdir touch truncate chmod cp mv ln install rsync gzip dd"
)
WRAPPERS = "env time timeout command nohup exec nice stdbuf xargs builtin sh bash dash"
WORDS = ("a", "b", "1", "new", "dir", "dir/c", "dir/new", "-", "*", "[ab]", "dir/*")
VALUES = ("1", "a", "new", "dir")
# The table lists the options that matter. These are others, and the words of programs with a language of their own.
FLAGS = ("-r", "-f", "-p", "-n", "-s", "-v", "-i", "-b", "-u", "--")
FIRST_WORDS = {
    "sed": ("p", "s/6/7/", "-i s/6/7/", "-i.old 1d", "--in-pl 1d", "-ni p", "'w new'", "-e p -e 's/6/7/w new'"),
    "awk": (
        *(
            "'/6/ {printf \"%s > %s|\", $1, $2}'",
            '\'/"/ {print "|"} {print > "new"} /"/\'',
            '\'{print "\\\\" > "new"}\'',
        ),
        *("'{print}'", "'$1 > 0 {print $1 \">\" $2}'", "'{print ($1 > 0)}'", '\'{print $1 ";" $2 > "new"}\''),
        *('\'/"|6/ {printf("}") >> "new"}\'', "'{print $1 / 2 > \"new\"; print $1 / 3}'"),
    ),
    "chmod": ("700", "+x", "-w"),
    "xxd": ("", "-r -p", "-ps"),
    "dd": ("if=a of=new", "if=a", "of=b"),
}
SETTINGS = (
    *("{}", "{}", "{}", "cd dir && {}", "cat a | {}", "{} > out", "({}) | tee -a out"),
    *("echo a b | xargs {}", "find a b -exec {} {{}} +", "find dir -type f -exec {} {{}} ';'"),
)


def installed(listed):
    return [name for name in listed.split() if shutil.which(name)]


def simple_command(name, rng):
    row = PROGRAMS.get(name)
    valued = f"{row.valued} {row.outputs} {row.outputs}".split() if row else []
    words = [name, rng.choice(FIRST_WORDS.get(name, [""]))]
    for _ in range(rng.choice((0, 0, 1, 1, 2))):
        if valued and rng.random() < 0.6:
            option = rng.choice(valued)
            words.append(option + rng.choice((" ", "=" if option.startswith("--") else "")) + rng.choice(VALUES))
        else:
            words.append(rng.choice(FLAGS))
    return " ".join([*words, *rng.sample(WORDS, 0 if name == "dd" else rng.choice((0, 1, 1, 2, 2, 3)))])


def wrapped(command, rng):
    name = rng.choice(installed(WRAPPERS))
    row = PROGRAMS[name]
    if row.runs == SHELL:
        return f"{name} -c {shlex.quote(command)}"
    assert row.runs == COMMAND
    options = [f"{option} {rng.choice(VALUES)}" for option in f"{row.valued} {row.outputs} {row.into}".split()]
    return " ".join([name, rng.choice(["", *options]), *["5"] * row.own_operands, command])


def script_with(name, rng):
    command = simple_command(name, rng)
    return rng.choice(SETTINGS).format(wrapped(command, rng) if rng.random() < 0.3 else command)


def contents(folder):
    def entry(path):
        found = path.lstat()
        return found.st_mode, None if path.is_dir() else (found.st_ino, found.st_size, found.st_mtime_ns)

    return {path.relative_to(folder).as_posix(): entry(path) for path in folder.rglob("*")}


def changed_by(script, folder):
    (folder / "dir").mkdir(parents=True)
    for name in ("a", "b", "1", "dir/c", "dir/a"):
        (folder / name).write_text("62 61\n61\n61\n")
    before = contents(folder)
    quiet = subprocess.DEVNULL
    subprocess.run(["bash", "-c", script], cwd=folder, stdin=quiet, stdout=quiet, stderr=quiet, timeout=30, check=False)
    after = contents(folder)
    return {path for path in before.keys() | after.keys() if before.get(path) != after.get(path)}


def accounts_for(write, path):
    """Whether a write is to this path, to a folder above it, or to something that this new folder holds."""
    above = (path, *map(str, Path(path).parents))
    return any(fnmatchcase(each, write.path) for each in above) or write.path.startswith(f"{path}/")


@pytest.mark.parametrize("name", LOCAL.split())
def test_what_changes_is_what_the_analysis_says(name, tmp_path):
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    rng = random.Random(name)
    for number in range(25 * FACTOR):
        script = script_with(name, rng)
        analysis = analyse(ToolCall("c", "sh", Kind.SHELL, {"command": script}))
        # An option that this machine's program lacks only makes it fail, and change nothing.
        changed = changed_by(script, tmp_path / str(number))
        if analysis.effect in HARMLESS:
            assert not changed, script
        certain = [write for write in analysis.writes if write.certain]
        if all(write.path != UNKNOWN_PATH for write in analysis.writes):
            assert all(any(accounts_for(write, path) for write in certain) for path in changed), script


# For each command: words that make it a query, mixed with words that make it a change.
QUERIES = {
    "git branch": "-a -r -v -vv -l --list --merged --no-merged --contains --points-at --show-current --sort=refname "
    "--sort --format --color --column --abbrev -i -d -D -m -c -f -u --unset-upstream main side new HEAD",
    "git tag": "-l -n -n2 --list --contains --merged --points-at --sort=refname --sort --column -i -d -f v1 new HEAD",
    "git config": "--get --get-all --get-regexp --list -l --local --global -z --bool --all --show-origin -f --type "
    "--default --unset --add --replace-all get list set user.name a.b new",
    "git remote": "-v show -n get-url --push add remove rename set-url origin new",
    "git stash": "list show -p drop pop clear --stat --output=new",
    "git reflog": "show list exists -1 --all expire delete --expire=now HEAD HEAD@{0}",
    "git notes": "list show get-ref add remove -f -mx HEAD",
    "git submodule": "status summary --quiet --recursive --cached init deinit --all",
    "git worktree": "list --porcelain add prune new",
    "git symbolic-ref": "-q --short -d HEAD refs/heads/side",
    "git hash-object": "-w --stdin --no-filters untracked",
    "git clean": "-n -nd -d -x -f --dry-run --no-dry-run -e untracked",
    "git apply": "--check --stat --summary --apply -R -v fix.patch",
    "git fsck": "--full --dangling --lost-found",
    "git": "bisect log sparse-checkout list rerere status remaining " + " ".join(sorted(git_queries.READS)),
    "tar": "-t -tf tf -tvf -xf -cf --list --file=a.tar -f -v a.tar a --delete --index-file=new",
    "unzip": "-l -p -t -v -Z -Z1 -q -o -d -lo a.zip a.zip a",
    "gzip": "-c -dc -l -t -d -k -f a a.gz",
    "pip": "list show freeze check config get set cache dir pip --format=json --log=new --user a.b",
    "npm": "ls root prefix pkg get set config --json --depth=0 --logs-dir=new name a=b",
}
QUERY_SETTINGS = ("{}", "{}", "{}", "{} *", "{} {{new,main}}", "x=new; {} $x", "echo new | xargs {}")
PROJECT = """
git init -qb main . && git config user.name me && git config user.email me@example.org
echo 1 > a && echo '{"name": "a"}' > package.json && git add . && git commit -qm one
git branch side && git tag v1 && git notes add -m note && git remote add origin .
echo 2 > a && git diff > fix.patch && git stash -q && echo 3 > untracked
tar cf a.tar a && gzip -k a && "$0" -m zipfile -c a.zip a
"""


@pytest.mark.parametrize("name", QUERIES)
def test_what_is_called_a_query_changes_no_file_ref_or_setting(name, tmp_path):
    if not shutil.which(name.split()[0]):
        pytest.skip(f"{name} is not installed")
    project, home = tmp_path / "project", tmp_path / "home"
    project.mkdir()
    home.mkdir()
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "PIP_NO_INDEX": "1", "npm_config_offline": "true"}
    env |= {"npm_config_cache": str(tmp_path / "cache"), "npm_config_update_notifier": "false"}
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    subprocess.run(["bash", "-ec", PROJECT, sys.executable], cwd=project, env=env, check=True, **quiet)

    def state():
        found = contents(project) | {f"~/{path}": entry for path, entry in contents(home).items()}
        del found[".git/index"]  # Any `git status` may refresh the times that it holds.
        return found

    rng, words, before = random.Random(name), QUERIES[name].split(), state()
    made = (" ".join([name, *rng.sample(words, rng.randint(0, 3))]) for _ in range(400 * FACTOR))
    scripts = dict.fromkeys(rng.choice(QUERY_SETTINGS).format(command) for command in made)
    harmless = (
        each for each in scripts if analyse(ToolCall("c", "sh", Kind.SHELL, {"command": each})).effect in HARMLESS
    )
    tried = list(islice(harmless, (2 if name in ("pip", "npm") else 15) * FACTOR))
    assert tried
    for script in tried:
        subprocess.run(["bash", "-c", script], cwd=project, env=env, timeout=30, check=False, **quiet)
        assert state() == before, script
