"""Feeding a driver the frames of several channels, as a live run does."""

from guardrun.drivers.base import HOOK, TICKET, LaunchRequest
from guardrun.drivers.events import MAIN, ToolCall
from guardrun.drivers.registry import PROGRAMS
from tests.support.recorded import WRONG_SHAPES, places, records, replaced

TASK = LaunchRequest("Do it.", "/bin/agent", "/workspace", {"HOME": "/home/user"}, "/scratch", "relay", "session-1")


def answers(driver, events):
    held = [event for event in events if isinstance(event, ToolCall) and event.held]
    return driver.respond() + [command for call in held for command in driver.resolve(call.id, None)]


class Driven:
    def __init__(self, program, task=TASK):
        self.driver = PROGRAMS[program].driver()
        self.launch = self.driver.launch(task)
        self.events = []

    def feed(self, channel, frame, advice=None):
        """The commands that follow the frame, if guard lets every call run."""
        self.driver.fragment(frame)
        received = self.driver.receive(channel, frame)
        self.events += received
        if advice:
            self.driver.mailbox.add(MAIN, advice)
        return answers(self.driver, received)

    def hook(self, event, advice=None, ticket=1, **payload):
        return self.feed(HOOK, {"hook_event_name": event, TICKET: ticket, **payload}, advice)

    def play(self, rows):
        for row in rows:
            self.feed(row["channel"], row["frame"])
        return self

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]


def damaged(rows):
    """The rows, with every wrong shape in every place of each kind of frame."""
    done = set()
    for row in rows:
        for path in places(row["frame"]):
            kind = (row["channel"], *map(row["frame"].get, ("type", "hook_event_name", "request")), path)
            if kind not in done:
                done.add(kind)
                yield from (row | {"frame": replaced(row["frame"], path, shape)} for shape in WRONG_SHAPES)
        yield row


def read_all(reader, name):
    return [event for record in records(name) for event in reader.read(record)[1]]
