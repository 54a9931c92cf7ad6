"""The neutral vocabulary: what any agent can do, and what guard can decide about it.

These are NamedTuples because hooks import them on every call and dataclasses are slow to import.
For the same reason annotations are not postponed here: a NamedTuple would compile each one.
Tuples compare by value, so tell events apart with `isinstance` or `match`, never with `==` alone.
"""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any, NamedTuple, Self

MAIN = ""  # The `agent` of everything that is not a subagent.
CLIPPED = "[guard clipped "  # Begins what stands for the middle of a string that was too long to keep.
FIVE_HOURS, WEEK, MONTH = 5 * 60, 7 * 24 * 60, 30 * 24 * 60  # The windows that plans are metered in, in minutes.


class Kind(StrEnum):
    """What a tool is for. A shell command's effect is the judge's business, not the driver's."""

    SHELL = "shell"
    READ = "read"
    SEARCH = "search"
    EDIT = "edit"
    WEB = "web"
    WAIT = "wait"
    SUBAGENT = "subagent"
    PLAN = "plan"  # The agent's own bookkeeping: to-do lists, skills, messages to its subagents.
    QUESTION = "question"  # Needs a person to answer.
    OTHER = "other"


class Outcome(StrEnum):
    """How a turn ended, by the agent's own error events."""

    FINISHED = "finished"
    AGENT_ERROR = "agent_error"
    AGENT_STOPPED = "agent_stopped"
    AUTH_FAILED = "auth_failed"
    RATE_LIMITED = "rate_limited"


# What drivers report.


class SessionStarted(NamedTuple):
    session_id: str
    model: str | None = None
    alias: str | None = None  # The name that the agent's own settings give that model.


class Prompted(NamedTuple):
    """The user gave the agent a task."""

    text: str


class TurnStarted(NamedTuple):
    """The agent went back to work by itself, as after a background task."""


class StepStarted(NamedTuple):
    """One model request. Retries and compaction are not steps."""

    agent: str = MAIN
    held: bool = False  # The request waits for guard, so a stop now means that it is never sent.


class Text(NamedTuple):
    """Model output: a whole message, or the next fragment of one."""

    text: str
    thinking: bool = False
    agent: str = MAIN


class ToolCall(NamedTuple):
    id: str
    tool: str
    kind: Kind
    args: Mapping[str, Any]  # As the agent spells them.
    agent: str = MAIN
    escapes: bool = False  # It would start work that guard can neither see nor block.
    held: bool = False  # The agent waits for guard's answer, so a refusal means that the call never runs.
    defers: bool = False  # It asks for the agent to be woken after its turn has ended.


class ToolResult(NamedTuple):
    id: str
    output: str
    ok: bool | None = None
    agent: str = MAIN
    background: bool = False  # The command is still running, so `ok` says nothing about it.
    refused: bool = False  # A hook or a permission rule kept the call from running.
    digest: str | None = None  # Of the whole output, where a recording kept only part of it.
    refused_by_guard: bool = False  # The refusal was guard's own, so the output only echoes it.


class CommandEnded(NamedTuple):
    """A command that its call left in the background is no longer running."""

    id: str


class Waiting(NamedTuple):
    """This step polls a running command in a way that shows no tool call."""

    agent: str = MAIN
    polls: bool = False  # It is known to do nothing else, such as typing into that command.


class Alive(NamedTuple):
    """The agent is getting on with something that needs no judging, such as streaming a call's arguments."""


class Usage(NamedTuple):
    """Tokens that no earlier event has counted. `input_tokens` excludes cache tokens."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    model: str | None = None
    hour_cache_tokens: int = 0  # Those of the cache writes that are kept for an hour, at a higher price.


class Cost(NamedTuple):
    """Dollars, by the agent's own account, that no earlier event has counted."""

    usd: float


class ContextFill(NamedTuple):
    tokens: int
    compacts_at: int | None
    agent: str = MAIN


class Compacted(NamedTuple):
    agent: str = MAIN


class Retry(NamedTuple):
    """A model request failed and the agent will try again."""

    cause: Outcome
    detail: str


class QuotaSpent(NamedTuple):
    """The plan's quota is gone, so no retry can help."""

    detail: str
    resets_at: float | None = None  # Unix time.


class QuotaSeen(NamedTuple):
    """The provider's own figure for one window of the plan."""

    minutes: int
    used: float  # 1 is all of it.
    resets_at: float | None = None  # Unix time.
    limit: int | None = None  # In requests, where the provider says.


class SubagentStarted(NamedTuple):
    agent: str
    parent: str = MAIN


class SubagentEnded(NamedTuple):
    agent: str


class SubagentFailed(NamedTuple):
    """It died before its work was done. Its parent is told, and may or may not do anything about it."""

    agent: str
    cause: Outcome
    detail: str


class Pending(NamedTuple):
    """Everything that may outlast the current turn. Each one replaces the last."""

    subagents: int = 0
    commands: int = 0
    busy: bool = False  # The agent has not yet said that it is idle.


class TurnEnded(NamedTuple):
    outcome: Outcome
    final_message: str = ""
    detail: str = ""
    looped: bool = False  # The agent's own loop breaker ended it.


class Unguarded(NamedTuple):
    """The agent is working, and its hooks do not reach guard."""

    detail: str


class Unrecognised(NamedTuple):
    frame_type: str


# What the supervisor finds out. The judge asks nothing, so these reach it as events too, and are logged.


class WorkspaceSeen(NamedTuple):
    """A digest of the workspace's content, or None if it could not be had. Comes just before a call."""

    digest: str | None
    missed: bool = False  # It includes a change that earlier digests should have shown, so any call may have made it.
    source: str | None = None  # The same for what could alter a check's result. Empty while none of that has changed.


class PathsResolved(NamedTuple):
    """Where the paths that the next call writes to really lead, with links and `..` followed."""

    paths: Mapping[str, str]


class StakesSeen(NamedTuple):
    """For each thing that the next call would destroy, whether it is there. What is not listed is unknown."""

    present: Mapping[str, bool]


class ProtectedWrite(NamedTuple):
    """The next call would change these protected paths, which are still as the run found them."""

    paths: tuple[str, ...]


class BudgetSeen(NamedTuple):
    """Where the budget stands, in sentences for the model."""

    warning: str = ""  # To be said once.
    shortage: str = ""  # Why no subagent may start, until the next of these.


class ModeSet(NamedTuple):
    """The user chose a write mode. While it is `locked`, the agent cannot choose another."""

    mode: str
    locked: bool = False


class ContextReset(NamedTuple):
    """The run goes on in a fresh session, which remembers nothing of the last."""


class HandedOver(NamedTuple):
    """Another agent or model takes the task over. It answers for the work, and not for how the last one behaved."""

    harness: str


class UserSaid(NamedTuple):
    """The model has been given what the user said to a run that was under way."""

    text: str


class Closing(NamedTuple):
    """The agent is done and this is its last word."""

    text: str


Fact = (
    WorkspaceSeen
    | BudgetSeen
    | PathsResolved
    | StakesSeen
    | ProtectedWrite
    | ModeSet
    | ContextReset
    | HandedOver
    | Closing
    | Prompted
    | UserSaid
)

Event = (
    SessionStarted
    | TurnStarted
    | StepStarted
    | Text
    | ToolCall
    | ToolResult
    | CommandEnded
    | Waiting
    | Alive
    | Usage
    | Cost
    | ContextFill
    | Compacted
    | Retry
    | QuotaSpent
    | QuotaSeen
    | SubagentStarted
    | SubagentEnded
    | SubagentFailed
    | Pending
    | TurnEnded
    | Unguarded
    | Unrecognised
    | Fact
)


class Action(StrEnum):
    STEER = "steer"  # Tell the model something.
    BLOCK = "block"  # Refuse one call, because of how the agent behaves.
    STOP = "stop"  # Refuse the call, if there is one, and end the run.
    REFUSE = "refuse"  # Refuse one call, because it is not approved. Not an intervention.


class Source(StrEnum):
    """The part of the judge that a decision comes from."""

    DETECTOR = "detector"
    APPROVAL = "approval"
    RULE = "rule"
    WRITE_LIMIT = "write_limit"
    INTERCEPTOR = "interceptor"
    COACH = "coach"
    GATE = "gate"


# The public ids that a decision's `detector` holds when no detector made it.
SOURCES = {
    "approval": Source.APPROVAL,
    "rule": Source.RULE,
    "mode": Source.WRITE_LIMIT,
    "floor": Source.WRITE_LIMIT,
    "confine_writes": Source.WRITE_LIMIT,
    "protect": Source.WRITE_LIMIT,
    "interceptor": Source.INTERCEPTOR,
    "coach": Source.COACH,
    "gate": Source.GATE,
}


class _DecisionFields(NamedTuple):
    action: Action
    detector: str
    message: str  # For the model.
    agent: str = MAIN
    call_index: int | None = None  # The call decided on, else the latest one. Counts from 0.
    tool: str | None = None
    end_reason: str | None = None  # Of a stop.
    enforced: bool = True  # False under `observe`: record it and do nothing.


class Decision(_DecisionFields):
    """What guard does about an event.

    Programs unpack and compare it as a tuple of the fields above, so the rest has only names, as in `os.stat_result`.
    """

    call_id: str | None = None  # The call that it answers, if it answers one.
    evidence: str = ""  # What happened. Empty in older records, which kept only the message.
    advice: str = ""  # The way out.

    @property
    def source(self) -> Source:
        return SOURCES.get(self.detector, Source.DETECTOR)

    @property
    def refuses(self) -> bool:
        """Whether the call that it answers must not run."""
        return self.enforced and self.action is not Action.STEER

    @property
    def gist(self) -> str:
        """The message for a person, who need not be told that guard is speaking."""
        return f"{self.evidence} {self.advice}".strip() or self.message

    def explained(self, evidence: str, advice: str) -> Self:
        copy = self._replace()
        copy.evidence, copy.advice = evidence, advice
        return copy

    def addressed(self, call_id: str | None) -> Self:
        copy = self._replace()
        copy.call_id = call_id
        return copy

    def _replace(self, **fields: Any) -> Self:
        copy = super()._replace(**fields)
        vars(copy).update(vars(self))
        return copy
