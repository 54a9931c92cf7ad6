"""What real processes in the background are seen to do."""

import glob
import itertools
import os
import signal
import subprocess
import time

import pytest

from guardrun.drivers.base import BackgroundCommand
from guardrun.supervisor.live.limits.background import BackgroundCheck, CheckSign
from tests.support.bench import wait_until

WAIT, SPIN = "touch ready; sleep 600", "touch ready; while :; do :; done"


@pytest.mark.parametrize("has_pid", [True, False])
@pytest.mark.parametrize(
    ("script", "sign"),
    [
        (rf"printf '\033[32m Tests  3 passed\033[0m\n PASS  Waiting for file changes...\n'; {WAIT}", CheckSign.OVER),
        (f"echo 'Watching for file changes.'; {SPIN}", CheckSign.OVER),
        (f"echo '3 passed'; {WAIT}", CheckSign.CONCLUDED),
        (f"(echo '1 failed'; {WAIT}) > own.log; true", CheckSign.CONCLUDED),
        (f"echo '3 passed'; seq 20; {WAIT}", CheckSign.SILENT),
        (f"echo 'Starting the database'; {WAIT}", CheckSign.SILENT),
        (f"echo '3 passed'; {SPIN}", CheckSign.WORKING),
        ("touch ready; while :; do echo '3 passed'; sleep 0.05; done", CheckSign.WORKING),
    ],
)
def test_a_check_is_known_by_its_output_and_its_processes(script, sign, has_pid, tmp_path):
    output = tmp_path / "task[1].output"
    with output.open("wb") as file:
        process = subprocess.Popen(["sh", "-c", script], cwd=tmp_path, stdout=file, start_new_session=True)
    check = BackgroundCheck(BackgroundCommand(glob.escape(str(output)), process.pid if has_pid else None))
    signs, clock = [], itertools.count(step=0.1)

    def settles():
        time.sleep(0.05)
        signs.append(check.look(next(clock)))
        return signs[-3:] == [sign] * 3

    try:
        wait_until((tmp_path / "ready").exists, "it had started")
        wait_until(settles, f"it was seen as {sign}")
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    assert check.look(next(clock)) is (CheckSign.OVER if has_pid else CheckSign.WORKING)
