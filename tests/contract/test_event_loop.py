"""Deadlines share the event loop's thread, so while the agent works nothing on it may wait for a disk or for git."""

import sys

from guardrun.drivers.scripting.script import Shell, Step, Write
from tests.support.suite import FIX, PROJECT, RUN_TESTS, on_one_real_agent

# Runs guard with Python's audit hook. Imports are left out: each happens once, and reads only guard's own files.
WATCHED = """
import sys, threading, traceback, trio
from guardrun.supervisor.cli.main import main

SLOW = {"open", "os.listdir", "os.scandir", "os.mkdir", "os.remove", "os.rename", "subprocess.Popen", "sqlite3.connect"}

def audit(event, arguments):
    if event not in SLOW or threading.current_thread() is not threading.main_thread():
        return
    frames = [frame.f_code for frame, _ in traceback.walk_stack(sys._getframe(1))]
    in_guard = [code for code in frames if "/supervisor/" in code.co_filename]
    is_import = any("importlib" in code.co_filename for code in frames)
    if trio.lowlevel.in_trio_task() and in_guard and in_guard[0].co_name != "kept" and not is_import:
        print("ON THE LOOP:", event, arguments[0], in_guard[0].co_qualname, file=sys.stderr)

sys.addaudithook(audit)
sys.argv = sys.argv[1:]
main()
"""


@on_one_real_agent
def test_no_file_or_git_work_runs_on_the_event_loop(new_bench):
    script = [Shell("mkdir new && touch new/file"), Shell("git reset --hard --quiet; sleep 1.2"), FIX, RUN_TESTS]
    bench = new_bench([*script, Write("more.txt", "more\n"), Step(say="Done.")], PROJECT)
    outcome = bench.run("--yolo", "--verify", "make test", "--protect", "tests/", via=[sys.executable, "-c", WATCHED])

    assert outcome.ending == (0, "finished")
    assert [line for line in outcome.stderr.splitlines() if line.startswith("ON THE LOOP")] == []
