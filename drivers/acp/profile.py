"""What one agent adds to the Agent Client Protocol, which cannot refuse with a reason, steer, or count steps."""

from __future__ import annotations

from collections.abc import Callable

from guardrun.drivers.base import Fragment, Launch, LaunchRequest
from guardrun.drivers.common.shapes import Json
from guardrun.drivers.events import MAIN, Event, Outcome, TurnEnded

Advice = Callable[[], str]  # Takes what waits for an agent's model. Call it only where the words are sure to arrive.


class Profile:
    """One agent process. Like a driver it does no I/O, and its events depend only on what it was given to read."""

    title: str
    silencers: str  # What keeps its hooks from running, for the user to check.
    extensions: Json | None = None  # The `_meta` of guard's capabilities.
    hooks_start_with_session = True  # Otherwise none runs until there is a prompt.

    def __init__(self) -> None:
        self.session_id = ""  # From when the session is open.
        self.last_word: str | None = None  # What the main agent has said in its latest step, unless that made a call.
        self.is_cut_off = False  # The main agent's latest answer ended at a token limit, or by a filter.
        self.failure: TurnEnded | None = None  # What it has said of its turn, outside the protocol.

    def launch(self, task: LaunchRequest) -> Launch:
        """Its command line, with guard's hooks. The driver opens the conversation."""
        raise NotImplementedError

    def options(self, task: LaunchRequest, session: Json) -> dict[str, str]:
        """The config options to set before the prompt, given the answer that opened the session."""
        return {}

    def worded(self, prompt: str) -> str:
        """The task, in a form that reaches the model."""
        return prompt

    def hooked(self, payload: Json) -> list[Event]:
        """A hook's events. A `ToolCall` among them is held."""
        raise NotImplementedError

    def caller(self, payload: Json) -> str:
        """The agent that a hook is about."""
        raise NotImplementedError

    def refusal(self, reason: str) -> Json:
        """What a hook prints to refuse a call."""
        raise NotImplementedError

    def answer(self, payload: Json, advice: Advice, *, is_cancelled: bool) -> Json | None:
        """What a hook prints that guard does not refuse."""
        raise NotImplementedError

    def objection(self, call_id: str) -> str | None:
        """Why a held call must not run, whatever guard thinks of it."""
        return None

    def files_to_follow(self, payload: Json) -> list[str]:
        """Those that a hook's payload names."""
        return []

    def followed(self, record: Json) -> list[Event]:
        """The events of a line in a followed file."""
        return []

    def updated(self, update: Json) -> list[Event]:
        """The events of a `session/update`."""
        return []

    def notified(self, method: str, params: Json) -> list[Event]:
        """The events of a notification of its own."""
        return []

    def withholds_answer(self, method: str, params: Json) -> bool:
        """Whether a notification says that the turn is over, though the prompt may never be answered."""
        return False

    def permits(self, request: Json) -> bool:
        """Whether to grant a permission request. An agent asks where its settings want a person, and none is here."""
        return False

    def requested(self, method: str, advice: Advice) -> Json | None:
        """The result of a request of its own, whose advice is the main agent's."""
        return None

    def concluded(self, result: Json) -> list[Event]:
        """The last events of a prompt, before its ending."""
        return []

    def speaker(self, update: Json) -> str:
        """The agent whose text an update would be."""
        return MAIN

    def is_notice(self, update: Json) -> bool:
        """Whether a piece of text is the program's own, and not its model's."""
        return False

    def fragment(self, frame: Json) -> Fragment | None:
        """For text that it streams outside the protocol."""
        return None

    def finished(self) -> TurnEnded:
        """An agent also answers `end_turn` when a failure, a rejection or a hook has cut its turn short."""
        if self.is_cut_off:
            return TurnEnded(Outcome.AGENT_STOPPED, detail="The model's last answer was cut off before its end")
        if self.last_word is None:
            return TurnEnded(Outcome.AGENT_STOPPED, detail=f"{self.title} stopped before the model's last word")
        return TurnEnded(Outcome.FINISHED, self.last_word)
