"""Feeding a driver the frames of several channels, as a live run does."""

from guardrun.drivers.base import HOOK, TICKET, LaunchRequest
from guardrun.drivers.registry import PROGRAMS
from tests.support.recorded import WRONG_SHAPES, places, records, replaced

TASK = LaunchRequest("Do it.", "/bin/agent", "/workspace", {"HOME": "/home/user"}, "/scratch", "relay", "session-1")


class Driven:
    def __init__(self, program, task=TASK):
        self.driver = PROGRAMS[program].driver()
        self.launch = self.driver.launch(task)
        self.events = []

    def feed(self, channel, frame, *decisions):
        """The commands that follow the frame."""
        self.driver.fragment(frame)
        self.events += self.driver.receive(channel, frame)
        return self.driver.respond(decisions)

    def hook(self, event, *decisions, ticket=1, **payload):
        return self.feed(HOOK, {"hook_event_name": event, TICKET: ticket, **payload}, *decisions)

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
