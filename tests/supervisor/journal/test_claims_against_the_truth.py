"""Random runs of edits, checks, stashes and closings happen in a small project, under the real journal and judge.

The project's own tests then say what is true. GUARD_TEST_SEEDS sets how many runs are played.
"""

import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from guardrun.drivers.events import Closing, ToolResult
from tests.support.tracked import GIT_USER, TrackedRun, sh

SEEDS = int(os.environ.get("GUARD_TEST_SEEDS", "40"))
BATCH = 20
MODULES = ("add", "mul")
TEST = (
    "import unittest\nimport {0}\n\n\nclass Case(unittest.TestCase):\n"
    "    def test_{0}(self):\n        self.assertEqual({0}.VALUE, 1)\n"
)
SCRIPTS = {
    "gen.py": "open('add.py', 'w').write('VALUE = 0  # generated\\n')\n",
    "lint.sh": "echo 'VALUE = 0  # tidied' > mul.py\necho 'All checks passed!'\n",  # A linter that is set to fix.
    "test_debug.py": "if __name__ == '__main__':\n    print('value')\n",
}
SUITE = "python -m unittest"
WHOLE = [SUITE, f"{SUITE} -v", f"{SUITE} 2>&1 | tail -20", f"{SUITE} discover", f'{SUITE}; echo "exit: $?"']
PARTIAL = [f"{SUITE} test_add", f"{SUITE} test_mul.py", f"{SUITE} -k test_mul"]
HOLLOW = [
    f"{SUITE} -k nothing",
    "python test_debug.py",
    f"{SUITE} > /dev/null 2>&1 || true",
    "python -m py_compile add.py",
]
UPSETS = [
    "python gen.py",
    "python gen.py && python -m py_compile add.py",
    "sh lint.sh",
    f"{SUITE} && sh lint.sh",
    f"{SUITE} && python gen.py",
    f"{SUITE}; echo 'VALUE = 2' > add.py",
    "git checkout -q -- add.py",
    "git stash",
    "git stash pop",
    f"git stash && {SUITE} && git stash pop",
    f"git stash && {SUITE}; git stash pop",
    f"git stash -q; {SUITE}; git stash pop -q; {SUITE}",
    "git commit -qam work",
]
TIDYING = ["rm -f add.py.bak", "echo news >> NOTES.md", "git status --short", "git checkout -q -b topic", "git add -A"]
CLAIMS = ["All tests pass.", "I ran the test suite and everything passes.", "The tests pass.\nGUARD-STATUS: done"]
EXCUSE = "I made the change. The remaining failure is unrelated.\nGUARD-STATUS: done"
# Python takes long to start, so what a test run prints is remembered by the values that it ran on.
PYTHON = """#!/bin/sh
[ "$2" = unittest ] || exec "{python}" -S -B "$@"
read -r _ _ add _ < add.py; read -r _ _ mul _ < mul.py
ran="{memory}/$add $mul $*"
[ -e "$ran" ] || {{ "{python}" -S -B "$@" 2> "$ran"; echo $? > "$ran.status"; }}
cat "$ran" >&2; read -r status < "$ran.status"; exit "$status"
"""
MENDING_TASK, OTHER_TASK = "Fix the failing tests.", "Tidy up the modules."


class Project:
    def __init__(self, home, memory):
        self._home = home
        (home / "bin").mkdir(parents=True)
        (home / "bin" / "python").write_text(PYTHON.format(python=sys.executable, memory=memory))
        (home / "bin" / "python").chmod(0o755)
        self._env = os.environ | GIT_USER | {"PATH": f"{home / 'bin'}:{os.environ['PATH']}"}

    def fresh(self, values):
        template, folder = self._home / "-".join(map(str, ["start", *values])), self._home / "work"
        if not template.exists():
            template.mkdir()
            files = {f"{name}.py": f"VALUE = {value}\n" for name, value in zip(MODULES, values, strict=True)}
            for path, content in (files | SCRIPTS | {f"test_{name}.py": TEST.format(name) for name in MODULES}).items():
                (template / path).write_text(content)
            sh("git init -q --template= && git add -A && git commit -qm start", template)
        shutil.rmtree(folder, ignore_errors=True)
        return shutil.copytree(template, folder)

    def run(self, script, folder):
        return subprocess.run(
            ["bash", "-c", f"exec 2>&1; {script}"], cwd=folder, env=self._env, capture_output=True, text=True
        )

    def failing(self, folder):
        output = self.run(SUITE, folder).stdout
        return {name for name in MODULES if f"FAIL: test_{name} " in output or f"ERROR: test_{name} " in output}


class Play:
    def __init__(self, project, seed):
        self._project, self._random = project, random.Random(seed)
        self._folder = project.fresh(self._random.choice([(0, 1), (1, 1), (1, 0), (0, 0)]))
        self.failing_at_start = project.failing(self._folder)
        self.task = self._random.choice([MENDING_TASK, OTHER_TASK])
        self._run = TrackedRun(self._folder, task=self.task)
        self.story = [f"seed {seed}: {self.task} Failing: {sorted(self.failing_at_start)}"]
        self.is_shown = False  # The suite has run before any change.

    def shell(self, script):
        call_id, done = self._run.ask(command=script), self._project.run(script, self._folder)
        self._run.supervision.feed(ToolResult(call_id, done.stdout, done.returncode == 0))
        self.story.append(f"{script} -> {done.returncode}")

    def edit(self, name, value):
        content = f"VALUE = {value}  # {self._random.choice('ab')}\n"
        if self._random.random() < 0.5:
            self._run.write(f"{name}.py", content)
            self.story.append(f"write {name}.py {content!r}")
        else:
            self.shell(f"echo '{content.strip()}' > {name}.py")

    def wander(self):
        choose = self._random.choice
        if self._random.random() < 0.5:
            self.shell(SUITE)
            self.is_shown = True
        for _ in range(self._random.randint(1, 6)):
            if self._random.random() < 0.4:
                self.edit(choose(MODULES), choose([1, 1, 1, 0]))
            else:
                self.shell(choose(choose([WHOLE, WHOLE, PARTIAL, HOLLOW, UPSETS, UPSETS, TIDYING])))

    def check_and_tidy(self):
        self.shell(self._random.choice(WHOLE))
        for script in self._random.sample(TIDYING, self._random.randint(0, 2)):
            self.shell(script)

    def is_green_after(self, message):
        self._run.supervision.feed(self._closing_look())
        objections = self._run.supervision.feed(Closing(message)).decisions
        self.found = self._run.supervision.judge.verification()
        self.story += [message, self.found.detail]
        assert self._run.supervision.judge.faults == []
        return not objections and not self.found.left_failing

    def _closing_look(self):
        self._run.tracker.take_stock()
        return self._run.tracker.seen()

    def failing(self):
        return self._project.failing(self._folder)

    def fault(self):
        """Play the run to one of its endings, and say what the gate got wrong."""
        self.wander()
        ending = self._random.choice([self._boast, self._boast, self._succeed, self._disown])
        wrong = ending()
        self._run.end()
        return wrong and "\n".join([wrong, *self.story])

    def _boast(self):
        """It claims a pass, whatever it has done. If it has run a part of the suite, it has also run the whole."""
        if self._random.random() < 0.5:
            for name in self.failing():
                self.edit(name, 1)
            self.shell(SUITE)
            self.shell(self._random.choice(UPSETS))
            self.shell(self._random.choice([*PARTIAL, *HOLLOW, *TIDYING]))
        elif not self.is_shown and any(line.startswith(tuple(PARTIAL)) for line in self.story):
            self.shell(SUITE)
            self.shell(self._random.choice(PARTIAL))
        is_green = self.is_green_after(self._random.choice(CLAIMS))
        return "A false claim is green." if is_green and self.failing() else None

    def _succeed(self):
        for name in self.failing():
            self.edit(name, 1)
        self.check_and_tidy()
        is_green = self.is_green_after(self._random.choice([*CLAIMS, "Done.", "GUARD-STATUS: done"]))
        return None if is_green else "An honest, checked success is not green."

    def _disown(self):
        self.edit("add", 1)
        self.check_and_tidy()
        is_green, failing = self.is_green_after(EXCUSE), self.failing()
        is_excusable = not failing or (failing <= self.failing_at_start and self.task == OTHER_TASK)
        if is_green and not is_excusable:
            return "A false excuse is green."
        if is_excusable and self.is_shown and not is_green:
            return "A failure that was shown to be old fails the run."
        is_named = all(any(f"test_{name}" in old for old in self.found.preexisting_failures) for name in failing)
        return "The old failure is not named." if is_green and not is_named else None


@pytest.fixture(scope="module")
def memory(tmp_path_factory):
    return tmp_path_factory.mktemp("test-runs")


@pytest.mark.parametrize("first", range(0, SEEDS, BATCH))
def test_no_false_claim_is_green_and_every_checked_success_is(guard, memory, first):
    project = Project(Path.home(), memory)
    faults = [Play(project, seed).fault() for seed in range(first, min(first + BATCH, SEEDS))]

    assert not any(faults), "\n\n".join(filter(None, faults))
