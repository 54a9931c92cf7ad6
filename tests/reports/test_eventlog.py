import json

from guardrun.drivers.events import Action, Decision
from guardrun.reports import folders
from guardrun.reports.log.writer import EventLog


def test_past_its_size_limit_a_log_keeps_only_decisions(tmp_path):
    log = EventLog(tmp_path / folders.EVENTS, {}, max_bytes=1000)
    for _ in range(100):
        log.frame(1.0, "out", "stdout", b'{"text":"%s"}' % (b"x" * 100))
    log.decision(2.0, Decision(Action.STOP, "repeat", "why"))
    log.close()
    kinds = [json.loads(line)["type"] for line in (tmp_path / folders.EVENTS).read_bytes().splitlines()]
    assert kinds == ["header", *["frame"] * 5, "note", "decision"]
    assert log.gap == "it reached its size limit"


def test_a_report_that_says_running_with_no_writer_reads_as_died(tmp_path):
    (tmp_path / folders.REPORT).write_text('{"status": "running"}')
    log = EventLog(tmp_path / folders.EVENTS, {})
    assert folders.read_report(tmp_path)["status"] == "running"
    log.close()
    assert folders.read_report(tmp_path)["status"] == "died"
