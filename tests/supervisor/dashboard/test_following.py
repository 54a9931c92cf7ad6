from guardrun.drivers.scripting.script import Read
from guardrun.supervisor.dashboard.following import RunLog
from tests.support.bench import NewBench


def test_a_followed_run_shows_paths_from_its_workspace(new_bench: NewBench) -> None:
    bench = new_bench([lambda _: Read(str(bench.workspace / "a.txt"))], {"a.txt": "a\n"})
    log = RunLog(bench.run().folder / "events.jsonl")
    log.advance()
    assert [row.text for row in log.timeline.rows if row.kind == "call"] == ["a.txt"]
