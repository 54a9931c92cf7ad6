"""Coverage-guided fuzzing of every parser of guard's own. `make fuzz` runs it; CI does not."""

import contextlib
import json
import sys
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
    from guardrun.supervisor.batch import taskfile
    from guardrun.supervisor.config import layers
    from guardrun.supervisor.config.settings import Settings
    from guardrun.supervisor.judge.access.approvals import Permissions
    from guardrun.supervisor.judge.judge import Judge
    from guardrun.supervisor.recorded.rejudge import assess

TESTS = Path(__file__).parent
SCRATCH = Path(tempfile.mkdtemp(prefix="guard-fuzz-"))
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
    for event in (Prompted(task), *[call, ToolResult("id", output, ok=len(output) % 2 == 0)] * 2, Closing(closing)):
        judge.judge(event)
    assert Judge(state=json.loads(json.dumps(judge.state()))).faults == []


def settings(data):
    (SCRATCH / "file.toml").write_bytes(data)
    with contextlib.suppress(UsageError):
        layer = layers.file_layer(SCRATCH / "file.toml")
        layers.merge([layer, layer._replace(trusted=False)])
    with contextlib.suppress(UsageError):
        taskfile.read(SCRATCH / "file.toml")


TARGETS = (frames, recording, words, settings)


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


if __name__ == "__main__":
    (corpus := SCRATCH / "corpus").mkdir()
    for number, (target, text) in enumerate(seeds()):
        (corpus / str(number)).write_bytes(bytes([TARGETS.index(target)]) + text.encode(errors="replace"))
    atheris.Setup([sys.argv[0], str(corpus), "-max_len=16000", f"-artifact_prefix={SCRATCH}/", *sys.argv[1:]], survive)
    atheris.Fuzz()
