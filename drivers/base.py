"""What the supervisor needs from a driver. A driver does no I/O: it translates, and asks for things to be done."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple, Protocol

from guardrun.drivers.common.delivery import Mailbox
from guardrun.drivers.common.footprint import Surroundings
from guardrun.drivers.common.shapes import Json
from guardrun.drivers.events import Event

# Channels that frames arrive on. A followed file's channel is whatever its `Follow` named.
STDOUT = "stdout"
STDERR = "stderr"  # {"text": one line}
HOOK = "hook"  # A hook's payload, plus TICKET. The hook waits until an `Answer` quotes the ticket.
HTTP = "http"  # An `HttpRequest`'s tag, with "error" if it got no JSON back, else with the fields that it asked for.
SOCKET = "socket"  # A message on a `Server`'s WebSocket, or {DISCONNECTED: why}.
EXIT = "exit"  # {"code": the agent's exit status, negative for a signal}

TICKET = "guard_ticket"
DISCONNECTED = "guard_disconnected"
UNREADABLE = "guard_unreadable"  # A line that is no JSON object arrives as {UNREADABLE: why, "head": its start}.

HOOK_SECONDS = 600  # Some agents let a call through when its hook times out, so this is far past any real wait.


class LaunchRequest(NamedTuple):
    """One launch of an agent."""

    prompt: str
    executable: str
    cwd: str
    env: Mapping[str, str]
    scratch: str  # A private folder that is deleted when the run ends.
    hook_command: str  # A shell command that relays a hook's payload to the HOOK channel.
    session_id: str  # The session to resume, or a fresh UUID for agents that let guard choose.
    resume: bool = False
    model: str | None = None
    agent_args: Sequence[str] = ()
    read_only: bool = False
    approves_all: bool = False
    writable: Sequence[str] = ()  # Absolute paths outside the workspace, which the user has opened.
    confined: bool = False  # By guard, inside which no sandbox of the agent's own can start.
    caps_cost: bool = False
    briefing: str = ""  # For the model to have once in its context, always. A resumed session was given the same.
    read: Callable[[str], str] = lambda _: ""  # The text of one of the agent's settings files, or nothing.
    find: Callable[[str], list[str]] = lambda _: []  # The paths that match a glob, other than links.
    copies: Mapping[str, str] = MappingProxyType({})  # In a checkout: its workspace and root, by the user's own.

    def surroundings(self, program: str) -> Surroundings:
        return Surroundings(program, self.env, self.cwd, self.agent_args, self.read, self.model or "", self.find)


class Send(NamedTuple):
    """Write one JSON line to the agent's stdin."""

    frame: Json


class SendText(NamedTuple):
    """Write plain text to the agent's stdin."""

    text: str


class CloseInput(NamedTuple):
    """Close the agent's stdin, once everything before this is written."""


class Answer(NamedTuple):
    """Release a waiting hook, which prints `frame` if there is one."""

    ticket: int
    frame: Json | None = None


class Follow(NamedTuple):
    """Deliver the JSON lines that are added to a file from now on."""

    path: str
    channel: str


class FollowFolder(NamedTuple):
    """Follow each `NAME.jsonl` that is or comes to be in a folder, on the channel `prefix` + NAME."""

    path: str
    prefix: str


class HttpRequest(NamedTuple):
    """Ask the agent's server: a GET, or with a `body` a POST."""

    tag: Json  # Comes back in the reply, so that a replay knows what was asked.
    path: str
    body: Json | None = None
    # Dotted paths into the reply, in which `*` is every key. The rest may hold credentials, and is dropped.
    fields: Sequence[str] = ()


class Publish(NamedTuple):
    """Send one JSON message on the server's WebSocket."""

    frame: Json


class Disconnect(NamedTuple):
    """Drop every connection to the server."""


class Signal(NamedTuple):
    """Signal the agent's own process."""

    number: int


Command = Send | SendText | CloseInput | Answer | Follow | FollowFolder | HttpRequest | Publish | Disconnect | Signal


class Overlay(NamedTuple):
    """A stand-in for a folder of the user's: links to all that is in it, and a few files of guard's own."""

    source: str
    path: str  # Under `LaunchRequest.scratch`.
    files: Mapping[str, Callable[[str], str]]  # Each is made from the user's text, if any, or raises ValueError.
    shared: Sequence[str] = ()  # Folders to create in `source` first, so that what is put in them lasts.
    private: Sequence[str] = ()  # Entries not to link.
    appended: Mapping[str, str] = MappingProxyType({})  # Copies of the user's files, if any, with this text at the end.


class Server(NamedTuple):
    """The agent listens on loopback. Its stdout is then plain text, and arrives on STDERR."""

    port_pattern: str  # Captures the port from a line that the agent prints once it listens.
    token_file: str  # Holds the bearer token by then.
    socket_path: str


class Launch(NamedTuple):
    argv: Sequence[str]
    env: Mapping[str, str]
    opening: Sequence[Command]
    litter: Sequence[str] = ()  # Empty entries that the agent can leave in the workspace when it is stopped.
    overlay: Overlay | None = None
    server: Server | None = None
    files: Mapping[str, str] = MappingProxyType({})  # To write first, by their paths under `LaunchRequest.scratch`.
    notes: Sequence[str] = ()  # What the user should know of how it is started.
    secrets: Sequence[str] = ()  # Made up for this launch. They are redacted like the user's own.
    stamps: Mapping[str, str] = MappingProxyType(
        {}
    )  # The project's JSON files, with the key that it adds as it starts.
    objection: str = ""  # Why it must not be started at all, and the choices.


class Fragment(NamedTuple):
    """Where a frame holds a piece of streamed text, so that a secret can be redacted across pieces.

    Without a `holder`, it says that whatever `agent` was streaming is complete.
    """

    agent: str
    holder: Json | None = None
    field: str = ""
    starts: bool = False  # It begins a new text, even if the last piece had the same `field`.


class BackgroundCommand(NamedTuple):
    """Where a command that its call left running can be observed."""

    output: str  # A glob of the file that the agent keeps its output in.
    pid: int | None = None  # Without one, its processes are those that print to that file.


class Enforcement(NamedTuple):
    """What guard can do on a running agent, as far as that agent has shown it."""

    deny: bool = False
    steer: bool = False
    metering: bool = False


class Driver(Protocol):
    """One agent process. A replay calls only `receive`, so its events may depend on nothing else."""

    @property
    def enforcement(self) -> Enforcement: ...

    @property
    def mailbox(self) -> Mailbox:
        """Whatever leaves it is in the next request that its agent makes of the model."""

    def launch(self, task: LaunchRequest) -> Launch: ...

    def receive(self, channel: str, frame: Json) -> list[Event]:
        """Translate a frame of any shape. A `ToolCall` that is `held` waits for `resolve`, however long that takes."""

    def respond(self) -> list[Command]:
        """Follows every `receive`: answer whatever the frame asked, unless that was to run a call that is now held."""

    def resolve(self, call_id: str, refusal: str | None) -> list[Command]:
        """Let a held call run, or refuse it with these words. Other frames may have come since."""

    def cancel(self) -> list[Command]:
        """End the turn now, and let no further request start."""

    def close(self) -> list[Command]:
        """Ask the idle agent to exit."""

    def background_command(self, call_id: str) -> BackgroundCommand | None:
        """None if the agent has not said, or if it never waits for such a command."""

    def fragment(self, frame: Json) -> Fragment | None: ...


class Reader(Protocol):
    """One recording that an agent made by itself."""

    def read(self, record: Json) -> tuple[float | None, list[Event]]:
        """The record's time in seconds, if it has one, and its events."""
