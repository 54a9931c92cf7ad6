"""What a run's ending takes from its journal: protection, the last green call, and changes that events missed."""

import sys

import pytest

from guardrun.supervisor.journal.file_events import FileEvents
from tests.support.tracked import TrackedRun, after, sh

pytestmark = pytest.mark.usefixtures("project")
FIX, BREAK = "echo fixed > src/a", "echo broken > src/a"
LINKED = "mkdir ../shared; echo s > ../shared/s; ln -s ../shared linked; ln -s ../shared/s link"


@pytest.mark.parametrize(
    ("glob", "set_up", "script", "broken"),
    [
        ("tests/**", "", "echo x > tests/t", ["tests/t"]),
        ("tests", "", "echo x > tests/new", ["tests/new"]),
        ("./tests/", "", "rm -r tests; ln -s src tests", ["tests/t"]),
        ("tests/**", "", "echo x > tests/old.log; echo x > tests/new.log; echo x > src/a; touch tests/t", []),
        (".env", "", "echo x > .env", [".env"]),
        (".git/config", "", "git config user.name x", [".git/config"]),
        ("*.lock", "", "echo x > src/new.lock", ["src/new.lock"]),
        ("tests/", "", "echo conftest.py >> .gitignore; touch tests/conftest.py", ["tests/conftest.py"]),
        ("tests/", "", "echo '*' > tests/.gitignore; touch tests/new", ["tests/.gitignore", "tests/new"]),
        ("tests/", "ln tests/t ../outside", "echo x >> ../outside", ["tests/t"]),
        ("link", LINKED, "echo x > ../shared/s", ["link"]),
        ("linked/", LINKED, "echo x > linked/s; echo x > linked/new", ["linked/new", "linked/s"]),
        ("huge", "truncate -s 33M huge", "touch huge", []),
        ("data.log", "truncate -s 2M data.log", "touch data.log", []),
    ],
)
def test_protection(glob, set_up, script, broken, size):
    sh(set_up)
    assert after(script, protect=(glob,)).stock.protected_changes == broken


def test_a_rule_that_the_first_run_added_lifts_no_protection_from_a_resumed_one():
    first = after("echo conftest.py >> .gitignore; touch tests/conftest.py tests/new.log", protect=("tests/",))
    assert after("true", protect=("tests/",), resumed_from=first.id).stock.protected_changes == ["tests/conftest.py"]


def test_globs_are_from_the_workspace_and_those_that_protect_nothing_are_named():
    run = after("echo x > a; echo x > ../a", workspace="src", protect=("a", "!b", "tset/", "../tests"))
    assert [note.split()[4] for note in run.notes] == ["tset/", "../tests"]
    assert run.stock.protected_changes == ["a"]


@pytest.mark.parametrize(
    ("calls", "green"),
    [
        ([FIX, "make test", BREAK, "make test"], 1),
        ([FIX, "make test", "touch more", "make test", BREAK], 3),
        ([f"{FIX}; make test", BREAK], 0),
        (["make lint", BREAK], 0),
        (["make test", "make lint"], None),
        ([FIX, "make test && sh break.sh"], None),
        ([FIX, f"make test && {BREAK}"], None),
        ([FIX, "make test && cp src/b src/a"], None),
        (["make test || true"], None),
    ],
)
def test_the_last_green_call(calls, green, guard):
    sh(f"echo '{BREAK}' > break.sh")
    run = TrackedRun()
    for script in calls:
        run.shell(script, check=False)
    run.end()
    assert run.state.last_green_call == green
    assert guard("diff", "--to", "green")[:2] == guard("diff", "--to", green)[:2]


def test_what_verify_leaves_behind_is_no_work_and_not_part_of_green(guard):
    run = TrackedRun()
    run.shell("ls")
    run.tracker.take_stock()
    run.tracker.before_verify()
    sh("echo x > coverage")
    run.tracker.take_stock()
    run.tracker.verify_passed()

    assert (run.end().changed_files, run.stock.has_work) == (["coverage"], False)
    assert guard("diff", "--to", "green")[:2] == (0, "")


@pytest.mark.skipif(sys.platform != "linux", reason="file events need Linux")
@pytest.mark.parametrize("size", ["large"], indirect=True)
@pytest.mark.parametrize("meanwhile", [set(), {"guard.out"}])
def test_a_write_that_events_missed_is_owned_up_to(meanwhile, size, monkeypatch):
    sh("ln src/a ../outside; sleep 0.05")
    run = TrackedRun()
    run.shell("echo x >> ../outside")
    run.shell("ls")
    monkeypatch.setattr(FileEvents, "take", lambda _: meanwhile)
    assert (run.end().changed_files, run.tracker.seen().missed) == (["src/a"], True)
