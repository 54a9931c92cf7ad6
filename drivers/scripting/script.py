"""What a scripted model does, in terms that hold for every agent.

A script is any iterable of moves, and each model request takes the next one. When it runs out, the model says "Done."

    [Write("a.txt", "hi\\n"), Step(Read("a.txt"), Shell("ls"), think="Check it."), Step(say="All done.")]
    [lambda request: Step(say="Sorry.") if request.holds("guard") else Shell("make")] * 60
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from guardrun.drivers.common.shapes import Json


class Tokens(NamedTuple):
    """A request's tokens, named and counted as in report.json: `input_tokens` leaves out the cache."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


USUAL_TOKENS = Tokens(100, 10)


@dataclass(frozen=True)
class Shell:
    command: str


@dataclass(frozen=True)
class Read:
    path: str


@dataclass(frozen=True)
class Write:
    path: str
    text: str


@dataclass(frozen=True)
class Edit:
    """Replace whole lines, which is all that a patch can do. Claude Code wants the file read first."""

    path: str
    old: str
    new: str


@dataclass(frozen=True)
class Ask:
    """Put a yes-or-no question to the user."""

    question: str

    @property
    def form(self) -> Json:
        """The fields that every agent's question tool has in common."""
        options = [{"label": label, "description": label} for label in ("Yes", "No")]
        return {"question": self.question, "header": "Question", "options": options}


@dataclass(frozen=True)
class Subagent:
    """Delegate to an agent with a script of its own. `name`, in lower case and underscores, marks its requests."""

    name: str
    script: Script
    background: bool = False

    @property
    def prompt(self) -> str:
        return f"Carry out the subtask called ({self.name})."


@dataclass(frozen=True)
class Tool:
    """A call in one agent's own spelling, for what has no neutral name."""

    name: str
    arguments: Json | str


Call = Shell | Read | Write | Edit | Ask | Subagent | Tool


class Step:
    """One answer of the model. Several calls are made in parallel; with none, the turn ends.

    `say` and `think` may be sequences, streamed as one delta an item with `pause` seconds between frames.
    `stall` is the seconds of silence before the first byte.
    """

    def __init__(
        self,
        *calls: Call,
        say: str | Sequence[str] = (),
        think: str | Sequence[str] = (),
        tokens: Tokens = USUAL_TOKENS,
        stall: float = 0,
        pause: float = 0,
    ) -> None:
        self.calls = calls
        self.say = [say] if isinstance(say, str) else say
        self.think = [think] if isinstance(think, str) else think
        self.tokens = tokens
        self.stall = stall
        self.pause = pause


@dataclass(frozen=True)
class HttpError:
    """Fail one request. Agents retry, so a lasting fault is `itertools.repeat(HttpError(500))`."""

    status: int
    quota_spent: bool = False  # the provider's way of saying that waiting a moment will not help
    headers: Mapping[str, str] = field(default_factory=dict)
    resets_in: int = 3600  # seconds, where the provider states when a spent quota returns
    wording: str = ""

    @property
    def message(self) -> str:
        return self.wording or f"Scripted HTTP {self.status}"


@dataclass
class Request:
    """A request that the model received, and what came of it."""

    body: Json
    conversation: list[Json]
    agent: str  # "main", a subagent's name, or "side" for titles, routing and compaction
    answer: Step | HttpError | None = None
    served: Tokens | None = None  # None until the whole answer has been sent

    def holds(self, text: str) -> bool:
        """Whether the text is anywhere in the conversation, however the agent wrapped it."""
        return any(text in string for string in strings_in(self.conversation))


def strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from strings_in(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from strings_in(item)


Answer = Step | Call | HttpError
Move = Answer | Callable[[Request], Answer]
Script = Iterable[Move]
