"""Random file and git operations really run. For every call, the patch and the undo must give back its bytes.

GUARD_TEST_SEEDS sets how many runs are played.
"""

import os
import random
import shlex
import shutil
import stat
import subprocess
from pathlib import Path

import pytest

from guardrun.supervisor.journal import opening
from guardrun.supervisor.journal.patch import diffs_of
from tests.support.tracked import TrackedRun, content_of, sh

FOLDERS = ["", "", "src/", "src/deep/", "with space/", "build/", "a/"]
NAMES = ["a", "b.py", "src", "x.log", 'é "q".txt', "-dash", "new\nline", ":colon", os.fsdecode(b"\xff.bin")]
CONTENTS = ["", "one\\n", "one\\ntwo", "one\\r\\ntwo\\r\\n", "\\000\\001\\377", "diff --git \\n", "a\\rb"]
SET_UP = """
git init -q -b main; printf '*.log\\nbuild/\\n' > .git/info/exclude
mkdir -p src/deep build; seq 30 > b.py; echo a > src/a; echo d > src/deep/b.py; printf '\\0bin' > src/-dash
ln -s b.py a; git add -A; git commit -qm one
git branch other; echo main >> b.py; git rm -q src/deep/b.py; git commit -qam two
echo uncommitted >> src/a; echo untracked > 'src/b.py'; echo old > x.log; echo built > build/a
"""
GIT = [
    *("git add -A; git commit -qm more", "git stash -q", "git stash -qu", "git stash pop -q", "git checkout -q -- ."),
    *("git checkout -qf other", "git checkout -qf main", "git reset -q --hard HEAD~", "git clean -qfd"),
    *("git clean -qfdx", "git checkout -qb topic", "git reflog expire --expire=now --all; git gc -q --prune=now"),
]


def operation(rng):
    present = sorted(content_of())

    def path():
        return shlex.quote("./" + rng.choice(FOLDERS) + rng.choice(NAMES))

    def existing():
        return shlex.quote("./" + rng.choice(present)) if present else path()

    new, old, content = path(), existing(), rng.choice(CONTENTS)
    make_room = f'mkdir -p "$(dirname {new})"; rm -rf {new}'
    return rng.choice(
        [
            f"{make_room}; printf '{content}' > {new}",
            f"{make_room}; printf '{content}{rng.random()}' > {new}",
            f"test ! -L {old}; printf '{content}' >> {old}",
            f"test ! -L {old}; cp -p {old} ~/was; printf Z | dd of={old} conv=notrunc; touch -r ~/was {old}",
            f"{make_room}; mv {old} {new}",
            f"{make_room}; mkdir {new}",
            f"{make_room}; ln -s {rng.choice(['b.py', 'src', 'nowhere'])} {new}",
            f"rm -rf {old}",
            f"test ! -L {old}; chmod {rng.choice(['755', '700', 'u+x', 'go-r'])} {old}",
            f"touch -h {old}",
            rng.choice(GIT),
            rng.choice(GIT),
        ]
    )


def as_a_patch_sees(content):
    """Only files, only one bit of their permissions, and not what git ignores or did at the start."""
    return {
        path: (stat.S_IFMT(mode), mode & stat.S_IXUSR, data)
        for path, (mode, data) in content.items()
        if data is not None and not any(part.endswith(".log") or part == "build" for part in path.split("/"))
    }


def patched(start, patch, folder):
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(start, folder, symlinks=True)
    sh("find . -name '*.log' -prune -exec rm -r {} + -o -name build -type d -prune -exec rm -r {} +", folder)
    if patch:
        done = subprocess.run(["git", "apply", "-"], cwd=folder, input=patch, capture_output=True)
        assert done.returncode == 0, done.stderr
    return content_of(folder)


@pytest.mark.parametrize("seed", range(int(os.environ.get("GUARD_TEST_SEEDS", 10))))
def test_every_calls_state_comes_back_exactly(seed, size, guard, tmp_path):
    rng = random.Random(f"{seed} {size}")
    sh(SET_UP + ("rm -rf .git; mkdir .git-was-here" if seed % 5 == 4 else ""))
    has_git = Path(".git").exists()
    shutil.copytree(".", tmp_path / "start", symlinks=True, ignore=shutil.ignore_patterns(".git"))
    start, run, states = content_of(), TrackedRun(), []
    for _ in range(12):
        script = "\n".join(f"({operation(rng)}) || true" for _ in range(rng.randint(1, 3)))
        print(ascii(script))
        run.shell(script if has_git else script.replace("git ", "true "))
        states.append(content_of())
    run.end()

    assert (run.stock.journal.lost, run.stock.patch.left_out) == ([], [])
    if has_git:
        assert as_a_patch_sees(patched(tmp_path / "start", run.patch, tmp_path / "copy")) == as_a_patch_sees(states[-1])
    shutil.rmtree(".git", ignore_errors=True)
    for call in rng.sample(range(len(states)), len(states)):
        with opening.opened(run.journal) as journal:
            patch = diffs_of(journal.history.changes(call), journal.store, 2**30).patch
        if has_git:
            assert as_a_patch_sees(patched(tmp_path / "start", patch, tmp_path / "copy")) == as_a_patch_sees(
                states[call]
            )
        assert guard("undo", run.id, "--to", call).code == 0
        assert content_of() == states[call]
    before_the_last = content_of()
    undone = guard("undo", run.id)
    assert content_of() == start
    if before_the_last != start:
        assert guard(*undone.out.rpartition("take this back: guard ")[2].split()).code == 0
        assert content_of() == before_the_last
