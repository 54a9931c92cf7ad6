"""A file system whose clock is too coarse to tell two writes apart: guard reads a fresh file again."""

import time

import pytest

from tests.support.tracked import TrackedRun, sh

pytestmark = pytest.mark.usefixtures("project")


@pytest.fixture(autouse=True)
def stopped_clock(monkeypatch):
    """Every file seems just written, and no write moves its times."""
    now = time.time_ns() + 3600 * 10**9

    def stamp(status):
        return status.st_mode, status.st_size, now, status.st_ino, now

    monkeypatch.setattr("guardrun.supervisor.journal.tree.file_stamp", stamp)


def test_a_write_that_moves_no_stamp_is_seen():
    run = TrackedRun()
    run.shell("echo x > src/a")
    run.shell("echo y > src/a")
    assert run.end().changed_files == ["src/a"]
    assert b"\n-a\n+y\n" in run.patch


def test_an_untouched_file_that_is_too_large_to_read_is_no_change():
    sh("truncate -s 50G huge")
    run = TrackedRun()
    run.shell("true")
    assert run.end().changed_files == []


def test_with_no_time_to_read_again_what_was_read_before_stands(monkeypatch):
    monkeypatch.setattr("guardrun.supervisor.live.workspace.tracker._READING_SECONDS_AFTER_SIGNAL", 0)
    run = TrackedRun()
    run.shell("echo x > new")
    run.shell("true")  # guard looks before each call.
    run.tracker.hurry(after_signal=True)
    assert (run.end().changed_files, run.stock.patch.left_out) == (["new"], [])
