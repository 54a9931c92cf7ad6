"""Coverage-guided fuzzing of everything that parses an agent's bytes. `make fuzz` runs it; CI does not."""

import json
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["guardrun"]):
    from guardrun.drivers.base import EXIT, HOOK, STDERR, STDOUT
    from guardrun.drivers.common.framing import Framer
    from guardrun.drivers.registry import FORMATS, PROGRAMS
    from guardrun.reports.redaction.redactor import Redactor
    from guardrun.reports.redaction.scrubbing import Rejoiner, Scrubber
    from guardrun.supervisor.judge.access.approvals import Permissions
    from guardrun.supervisor.judge.judge import Judge

FRAMES = Path(__file__).parent / "drivers" / "frames"
SCRUBBER = Scrubber(Redactor({"made-up secret"}))


def survive(data):
    framer, judge = Framer(), Judge(permissions=Permissions("edits", ("make *",), "/workspace"))
    frames = framer.feed(data) + framer.finish()
    for program in PROGRAMS.values():
        driver = program.driver()
        rejoiner = Rejoiner(SCRUBBER.redactor, driver.fragment)
        for piece in (piece for frame in frames for piece in rejoiner.feed(frame)):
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
        for event in (event for frame in frames for event in reader.read(frame)[1]):
            judge.judge(event)
    assert judge.faults == []


def seed(folder):
    for path in FRAMES.glob("*.jsonl"):
        lines = [json.dumps(record.get("frame", record)) for record in map(json.loads, path.read_text().splitlines())]
        for start in range(0, len(lines), 2):
            (folder / f"{path.stem}-{start}").write_text("\n".join(lines[start : start + 3]))


if __name__ == "__main__":
    seed(corpus := Path(tempfile.mkdtemp(prefix="guard-fuzz-")))
    atheris.Setup([sys.argv[0], str(corpus), f"-artifact_prefix={corpus}/", *sys.argv[1:]], survive)
    atheris.Fuzz()
