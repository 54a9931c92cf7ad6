"""The keeper's two ways of knowing its tree, each in a process of its own."""

import fcntl
import subprocess
import sys

import pytest

# Each survivor holds the lock, which is proof of life even for one that changes its pid all the time.
SURVIVOR = """
import fcntl, os, signal, sys, time
lock = open(sys.argv[1]); fcntl.flock(lock, fcntl.LOCK_SH)
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if os.fork(): sys.stdin.read(); os._exit(0)
os.setsid(); print("ready", flush=True)
end = time.time() + 30
while time.time() < end:
    time.sleep(0.005)
    if sys.argv[2] == "hopper" and os.fork(): os._exit(0)
"""
KEEPER = """
import subprocess, sys
from guardrun.supervisor.live import keeper
tree_name, survivor, *arguments = sys.argv[1:]
if tree_name == "AdoptingTree": assert keeper.adopt_orphans()
tree = getattr(keeper, tree_name)()
pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
child = subprocess.Popen([sys.executable, "-c", survivor, *arguments], start_new_session=True, **pipes)
child.stdout.readline(); tree.members(); child.stdin.close(); child.wait()
print("orphaned", flush=True); sys.stdin.read()
keeper.sweep(tree, lambda pid, code: None)
"""
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has subreapers")


def is_held(path):
    with path.open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


@pytest.mark.parametrize(
    ("tree", "survivor"),
    [pytest.param("AdoptingTree", "hopper", marks=linux_only), ("RememberedTree", "daemon")],
)
def test_an_orphan_that_ignores_term_is_buried(tree, survivor, tmp_path):
    (lock := tmp_path / "lock").touch()
    command = [sys.executable, "-c", KEEPER, tree, SURVIVOR, lock, survivor]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as keeper:
        assert keeper.stdout.readline() == b"orphaned\n"
        assert is_held(lock)
    assert keeper.returncode == 0
    assert not is_held(lock)
