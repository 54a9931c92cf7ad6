"""What guard expects a command to do to protected paths, against what the command then does."""

import subprocess

import pytest

from guardrun.drivers.events import Kind, ToolCall
from guardrun.supervisor.journal.journal import Journal
from guardrun.supervisor.journal.scope import Boundaries
from guardrun.supervisor.judge.analysis.call import analyse
from guardrun.supervisor.live.workspace.foresight import Foresight
from guardrun.supervisor.live.workspace.protection import Protection

PROJECT = """
git init -q . && mkdir -p tests/__pycache__ src/deep spare/tests && printf '*.log\\n.env\\n__pycache__\\n' > .gitignore
for name in check.sh app.sh tests/a.sh tests/free.sh src/deep/check.sh golden.txt; do echo "echo $name" > $name; done
touch .env tests/old.log tests/__pycache__/a.pyc && cp tests/a.sh spare/tests && cp app.sh spare/check.sh
ln -s check.sh alias && ln -s tests suite && ln -s golden.txt expected && git add -A
"""
BREAKING = """
echo x >> check.sh
echo x | tee tests/new.sh
cd tests && sed -i s/echo/:/ a.sh
echo x > alias
echo x > suite/a.sh
echo x > golden.txt
echo x > .env
rm check.sh
rm -r src
rm tests/*.sh
mv tests elsewhere
mv app.sh tests
mv app.sh check.sh
cp app.sh tests/
cp spare/check.sh .
cp -r spare/. .
ln -sf app.sh check.sh
touch tests/new.sh
chmod +x check.sh
chmod 755 check.sh
git rm -qf check.sh
git mv check.sh other.sh
sh -c 'truncate -s0 check.sh'
"""
HARMLESS = """
cat check.sh > copy.txt
sh tests/a.sh > tests/out.log
echo x > tests/free.sh
rm -rf tests/__pycache__ tests/*.log
rm -f tests/absent.sh
rm alias suite
sed -i s/echo/:/ alias
cp check.sh copy.txt
cp -r tests backup
cp -r spare/tests .
cp -n app.sh check.sh
cp app.sh src
mv app.sh src/deep
ln -s check.sh another
touch check.sh
mkdir tests/empty
chmod u+w check.sh
chmod 600 check.sh
git rm -q --cached check.sh
"""


class Project:
    def __init__(self, folder):
        self.root = folder.resolve() / "work"
        self.root.mkdir()
        self.run(PROJECT)
        self.journal = Journal(folder / "journals/run", self.root, Boundaries(), 2**24, lambda _: False)
        self.protection = Protection(str(self.root), ["check.sh", "tests/", "!tests/free.sh", ".env", "expected"])
        self.journal.begin()
        self.protection.begin(self.journal)

    def run(self, command):
        subprocess.run(["bash", "-c", command], cwd=self.root, capture_output=True)

    def foreseen(self, command):
        analysis = analyse(ToolCall(id="1", tool="Bash", kind=Kind.SHELL, args={"command": command}))
        files = Foresight(str(self.root), str).files_changed_by(analysis)
        return self.protection.intact_among(files, self.journal, by_edit_tool=False)

    def broken_after(self, command):
        self.run(command)
        self.journal.look(exact=True)
        return self.protection.broken_by(self.journal.everyones_changes())


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    yield project
    project.journal.seal({})


@pytest.mark.parametrize("command", BREAKING.strip().splitlines())
def test_a_breach_is_foreseen(project, command):
    assert project.foreseen(command) == project.broken_after(command) != []


@pytest.mark.parametrize("command", HARMLESS.strip().splitlines())
def test_what_breaks_nothing_is_left_alone(project, command):
    assert project.foreseen(command) == project.broken_after(command) == []


@pytest.mark.parametrize(
    ("damage", "repair"),
    [
        ("echo x > check.sh", "echo 'echo check.sh' > check.sh"),
        ("rm check.sh", "git checkout -- check.sh"),
        ("rm -r tests", "git restore tests"),
        ("touch tests/new.sh", "rm tests/new.sh"),
        ("mv check.sh moved", "mv moved check.sh"),
        ("echo x > golden.txt", "echo 'echo golden.txt' > expected"),
    ],
)
def test_a_changed_path_may_be_restored_and_is_then_protected_again(project, damage, repair):
    assert project.broken_after(damage)
    assert project.foreseen(repair) == project.broken_after(repair) == []
    assert project.foreseen(damage)
