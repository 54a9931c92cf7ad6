"""Coverage-guided fuzzing of every parser of guard's own. `make fuzz` runs it; CI does not."""

import contextlib
import json
import sys
import tarfile
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["guardrun"]):
    from guardrun.drivers.base import EXIT, HOOK, STDERR, STDOUT
    from guardrun.drivers.common.framing import Framer
    from guardrun.drivers.events import Closing, Kind, Prompted, ToolCall, ToolResult
    from guardrun.drivers.registry import FORMATS, PROGRAMS
    from guardrun.reports.endings import UsageError
    from guardrun.reports.redaction.redactor import Redactor
    from guardrun.reports.redaction.scrubbing import Rejoiner, Scrubber
    from guardrun.supervisor.batch import folder, taskfile
    from guardrun.supervisor.branch.record import read_record
    from guardrun.supervisor.config import layers
    from guardrun.supervisor.config.settings import Settings
    from guardrun.supervisor.journal.history import read_history
    from guardrun.supervisor.judge.access.approvals import Permissions
    from guardrun.supervisor.judge.analysis.call import analyse
    from guardrun.supervisor.judge.gate.outcome import outcome_in
    from guardrun.supervisor.judge.judge import Judge
    from guardrun.supervisor.live.confinement.complaints import suspects_in
    from guardrun.supervisor.live.confinement.levels import Level
    from guardrun.supervisor.live.limits.ledger import Ledger
    from guardrun.supervisor.live.verify.answer_schema import AnswerSchema, Misfit
    from guardrun.supervisor.recorded.rejudge import assess

TESTS = Path(__file__).parent
SCRATCH = Path(tempfile.mkdtemp(prefix="guard-fuzz-"))
STORED = ("journal.jsonl", "record.json", folder.LEDGER)
SCRUBBER = Scrubber(Redactor({"made-up secret"}))


def frames(data):
    framer, judge = Framer(), Judge(permissions=Permissions("edits", ("make *",), "/workspace"))
    found = framer.feed(data) + framer.finish()
    for program in PROGRAMS.values():
        driver = program.driver()
        rejoiner = Rejoiner(SCRUBBER.redactor, driver.fragment)
        for piece in (piece for frame in found for piece in rejoiner.feed(frame)):
            frame, encoded = SCRUBBER.scrub(piece)
            assert json.loads(encoded) == frame
            for channel in (STDOUT, HOOK, STDERR, EXIT):
                events = driver.receive(channel, frame)
                driver.respond()
                for event in events:
                    judge.judge(event)
                    if getattr(event, "held", False) and hasattr(event, "tool"):
                        driver.resolve(event.id, "No.")
    for reader in (known.reader() for known in FORMATS):
        for event in (event for frame in found for event in reader.read(frame)[1]):
            judge.judge(event)
    assert judge.faults == []


def recording(data):
    (SCRATCH / "recording").write_bytes(data)
    with contextlib.suppress(UsageError):
        assess(SCRATCH / "recording", Settings())


def words(data):
    """A task, a shell command, its output and a closing message, with a form feed between them."""
    task, command, output, closing = [*data.decode(errors="replace").split("\f", 3), "", "", ""][:4]
    judge = Judge(permissions=Permissions("all", workspace="/workspace"))
    call = ToolCall("id", "Bash", Kind.SHELL, {"command": command})
    result = ToolResult("id", output, ok=len(output) % 2 == 0)
    for event in (Prompted(task), call, result, call, result, Closing(closing)):
        judge.judge(event)
    assert judge.faults == []
    assert Judge(state=json.loads(json.dumps(judge.state()))).faults == []
    suspects_in(analyse(call), result, list(Level)[len(command) % len(Level)])
    outcome_in(closing)


def settings(data):
    (SCRATCH / "file.toml").write_bytes(data)
    with contextlib.suppress(UsageError):
        layer = layers.file_layer(SCRATCH / "file.toml")
        layers.merge([layer, layer._replace(trusted=False)])
    with contextlib.suppress(UsageError):
        taskfile.read(SCRATCH / "file.toml")


def answer(data):
    """A schema and an answer, with a form feed between them."""
    schema, _, said = data.partition(b"\f")
    (SCRATCH / "schema.json").write_bytes(schema)
    with contextlib.suppress(UsageError, Misfit):
        AnswerSchema(SCRATCH / "schema.json").value_in(said.decode(errors="replace"))


def stored(data):
    """As a journal, a checkout's record and a batch's ledger."""
    for name in STORED:
        (SCRATCH / "stored" / name).write_bytes(data)
    with contextlib.suppress(UsageError):
        read_history(SCRATCH / "stored")
    with contextlib.suppress(ValueError):
        read_record(SCRATCH / "stored")
    with (SCRATCH / "stored" / folder.LEDGER).open("rb") as file, contextlib.suppress(UsageError):
        folder.BatchFolder(TESTS / "formats/batches/1/shard-1", Ledger(file.fileno())).recall(SCRATCH)


TARGETS = (frames, recording, words, settings, answer, stored)


def survive(data):
    if data:
        TARGETS[data[0] % len(TARGETS)](data[1:])


def seeds():
    for path in (TESTS / "drivers").rglob("*.jsonl"):
        lines = [json.dumps(record.get("frame", record)) for record in map(json.loads, path.read_text().splitlines())]
        yield from ((frames, "\n".join(lines[start : start + 3])) for start in range(0, len(lines), 6))
        yield recording, "\n".join(lines[:12])
    yield from ((recording, path.read_text()) for path in (TESTS / "drivers").rglob("*.json"))
    yield from ((settings, path.read_text()) for path in (TESTS / "formats").rglob("*.toml"))
    for command in (
        "cd a && pytest -q 2>&1 | tail -3",
        "cat > /tmp/a.py <<E\nprint(1)\nE\npython /tmp/a.py",
        "git log -S x",
    ):
        yield words, f"Fix the tests.\f{command}\fFAILED a.py::test_b - NameError: 'x'\n1 failed\fGUARD-STATUS: done"
    yield words, "Save it.\fcd a && touch ~/b\ftouch: cannot touch '/home/b': Read-only file system\fI could not."
    schema = {"$defs": {"a": {"pattern": "^a+$"}}, "properties": {"b": {"items": {"$ref": "#/$defs/a"}}}}
    yield answer, json.dumps(schema) + '\fHere it is:\n```json\n{"b": ["aa", 1.5]}\n```\nIt has no [].'
    yield from ((stored, path.read_text()) for path in (TESTS / "formats").rglob(folder.LEDGER))
    for archive in (TESTS / "formats").rglob("*.tar.xz"):
        with tarfile.open(archive) as tar:
            members = (member for member in tar if Path(member.name).name in STORED)
            yield from ((stored, tar.extractfile(member).read().decode()) for member in members)


if __name__ == "__main__":
    (SCRATCH / "stored").mkdir()
    (corpus := SCRATCH / "corpus").mkdir()
    for number, (target, text) in enumerate(seeds()):
        (corpus / str(number)).write_bytes(bytes([TARGETS.index(target)]) + text.encode(errors="replace"))
    atheris.Setup([sys.argv[0], str(corpus), "-max_len=16000", f"-artifact_prefix={SCRATCH}/", *sys.argv[1:]], survive)
    atheris.Fuzz()
