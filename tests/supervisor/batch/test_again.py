"""What a batch makes of a folder in which it has run before. No task starts here."""

import gc
import gzip
import json
import os
import subprocess
from pathlib import Path

import pytest
from jinja2.runtime import Context

from guardrun.reports.endings import UsageError
from guardrun.supervisor.batch import folder, plan, running, starts
from guardrun.supervisor.batch.progress import Progress
from guardrun.supervisor.batch.shards import Shard
from guardrun.supervisor.live.limits.ledger import TOKENS
from guardrun.supervisor.live.process import signals
from tests.support.agents import CHECKOUT
from tests.support.suite import COMMIT


@pytest.fixture
def again(project, tmp_path, monkeypatch):
    """Runs a batch of one task, whose one attempt left this report and spent the whole total."""
    monkeypatch.setattr(signals, "keep_for_later", lambda: None)
    monkeypatch.setattr(starts, "going_on", lambda task, attempts: starts.Start(task, attempts[-1]))
    out, file = tmp_path / "out", tmp_path / "tasks.toml"

    def run(settings="", times_entered=1, log=b"", **report):
        file.write_text(f'[[tasks]]\nid = "a"\nprompt = "Do it."\n{settings}')
        planned = plan.make(plan.BatchRequest(file, project, None, {}, {TOKENS: 100}, Shard(), os.environ))
        with folder.held(out) as held:
            held.begin(Shard(), {})
            attempt = held.folder_of(held.start("a", planned.tasks[0].digest, {TOKENS: 100}))
        ledger = out / folder.LEDGER
        ledger.write_text(ledger.read_text() * times_entered)
        attempt.mkdir()
        usual = {"status": "ended", "run_id": "r", "exit_code": 2, "usage": {"input_tokens": 100}}
        usual |= {"workspace": str(project), "checkout": {"branch": "guard/a"}}
        (attempt / "report.json").write_text(json.dumps(usual | report))
        if log:
            (attempt / "events.jsonl").write_bytes(log)
        progress = Progress({}, quiet=True)
        try:
            with folder.held(out) as held:
                return running.run(planned, 1, held, progress, tmp_path / "state", os.environ)
        finally:
            progress.close(1)

    return run


@pytest.mark.parametrize(
    ("settings", "report", "code"),
    [
        ("", {"end_reason": "loop"}, 1),
        ("max_tokens = 100", {"end_reason": "max_tokens"}, 1),
        ("", {"end_reason": "max_tokens"}, 75),
        ("", {"end_reason": "interrupted"}, 75),
        ("", {"status": "running"}, 75),
    ],
)
def test_a_failure_that_is_not_tried_again_is_still_one(again, settings, report, code):
    assert again(settings, **report)["exit_code"] == code


def test_a_start_that_is_entered_twice_is_paid_for_once(again):
    assert again(times_entered=2, end_reason="loop")["usage"]["input_tokens"] == 100


def test_what_finished_in_another_repository_has_not_finished_here(again, tmp_path):
    subprocess.run(["git", "init", "-q", other := tmp_path / "other"], check=True)
    with pytest.raises(UsageError, match=r"task 'a': cwd: .* it ran in .*other"):
        again(end_reason="finished", exit_code=0, workspace=str(other))


@pytest.mark.parametrize(
    ("glob", "has_journal", "is_refused"), [("*.lock", False, True), ("*.lock", True, False), ("*.py", False, False)]
)
def test_a_lost_journal_lifts_no_protection(again, tmp_path, glob, has_journal, is_refused):
    commit = f"git switch -qc guard/a && touch uv.lock && git add uv.lock && {COMMIT} -qm Work && git switch -q -"
    subprocess.run(commit, shell=True, check=True)
    Path(tmp_path, "state/journals", "r" if has_journal else "").mkdir(parents=True)
    report = {"end_reason": "interrupted", "git": {"branch": "guard/a"}}
    if is_refused:
        with pytest.raises(UsageError, match=r"task 'a': protect: guard/a has changed 'uv\.lock'"):
            again(f"protect = '{glob}'", **report)
    else:
        assert again(f"protect = '{glob}'", **report)["exit_code"] == 75


def test_what_a_tasks_page_was_made_from_is_not_kept(again, request):
    gc.collect()
    gc.disable()  # The `guard` command collects hardly more often.
    request.addfinalizer(gc.enable)
    log = gzip.decompress((CHECKOUT / "tests/formats/2/logs/codex.jsonl.gz").read_bytes())
    result = again(end_reason="loop", log=log)

    assert result["tasks"][0]["post_mortem"] == "tasks/a/1.html"
    assert [each for each in gc.get_objects() if type(each) is Context and "folds" in each] == []
