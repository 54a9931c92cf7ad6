"""Any agent that speaks the Agent Client Protocol. That carries the session, and the profile's hooks the calls."""

from __future__ import annotations

from functools import partial

from guardrun.drivers.acp import frames
from guardrun.drivers.acp.conversation import AcpConversation
from guardrun.drivers.acp.profile import Profile
from guardrun.drivers.base import (
    HOOK,
    STDOUT,
    TICKET,
    UNREADABLE,
    Answer,
    Command,
    Enforcement,
    Follow,
    Fragment,
    Launch,
    LaunchRequest,
)
from guardrun.drivers.common.delivery import UNREADABLE_CALL, HeldCalls, Mailbox, has_call, paragraphs
from guardrun.drivers.common.shapes import Json, count, obj, remember, text
from guardrun.drivers.events import MAIN, Alive, Event, StepStarted, Unguarded

FOLLOWED = "followed"  # The channel of every file that a profile follows.


class AcpDriver:
    def __init__(self, profile: Profile) -> None:
        self.mailbox = Mailbox()
        self._profile = profile
        self._conversation = AcpConversation(profile)
        self._hook: Json | None = None  # Waits for `respond`.
        self._held = HeldCalls[Json]()
        self._hooks_heard = self._step_seen = False
        self._streams: dict[str, str] = {}  # By agent: which text its latest piece belonged to.

    @property
    def enforcement(self) -> Enforcement:
        return Enforcement(deny=self._hooks_heard, steer=self._hooks_heard, metering=self._step_seen)

    def launch(self, task: LaunchRequest) -> Launch:
        launch = self._profile.launch(task)
        return launch._replace(opening=[*launch.opening, self._conversation.start(task)])

    def receive(self, channel: str, frame: Json) -> list[Event]:
        events: list[Event] = []
        if channel == HOOK:
            events = self._hooked(frame)
        elif channel == FOLLOWED:
            events = self._profile.followed(frame)
        elif channel == STDOUT:
            events = self._spoke(frame)
        self._step_seen |= any(isinstance(event, StepStarted) for event in events)
        is_due = self._step_seen or (self._conversation.is_open and self._profile.hooks_start_with_session)
        if is_due and not self._hooks_heard:
            detail = f"{self._profile.title} started without calling guard's hooks. Check {self._profile.silencers}."
            return [Unguarded(detail), *events]
        return events

    def respond(self) -> list[Command]:
        payload, self._hook = self._hook, None
        if payload is None:
            return self._conversation.respond(partial(self.mailbox.take, MAIN))
        following = [Follow(path, FOLLOWED) for path in self._profile.files_to_follow(payload)]
        refusal = UNREADABLE_CALL if UNREADABLE in payload else None
        return [*following, self._answer(payload, self._profile.caller(payload), refusal)]

    def resolve(self, call_id: str, refusal: str | None) -> list[Command]:
        call, payload = self._held.release(call_id)
        return [self._answer(payload, call.agent, refusal or self._profile.objection(call_id))]

    def cancel(self) -> list[Command]:
        return [self._conversation.cancel()]

    def close(self) -> list[Command]:
        return self._conversation.close()

    def background_command(self, call_id: str) -> None:
        return None

    def fragment(self, frame: Json) -> Fragment | None:
        update = _update_in(frame)
        agent = self._profile.speaker(update)
        if stream := self._stream_of(update):
            return Fragment(agent, update["content"], "text", starts=self._streams.get(agent, stream) != stream)
        is_over = update.get("sessionUpdate") in (frames.SAYS, "tool_call") or "result" in frame or "error" in frame
        return Fragment(agent) if is_over and TICKET not in frame else self._profile.fragment(frame)

    def _stream_of(self, update: Json) -> str:
        """Which text an update is a piece of. Empty if it has none of the model's."""
        kind, content = update.get("sessionUpdate"), obj(update.get("content"))
        is_piece = kind in (frames.SAYS, frames.THINKS) and "text" in content and not self._profile.is_notice(update)
        return f"{kind} {text(update.get('messageId'))}" if is_piece else ""

    def _spoke(self, frame: Json) -> list[Event]:
        update = _update_in(frame)
        if stream := self._stream_of(update):
            remember(self._streams, self._profile.speaker(update), stream)
        return self._conversation.receive(frame)

    def _hooked(self, payload: Json) -> list[Event]:
        self._hooks_heard = True
        events = [] if UNREADABLE in payload else self._profile.hooked(payload)
        if has_call(events):
            return self._held.hold(events, payload)
        self._hook = payload
        return events or ([Alive()] if self._conversation.is_open else [])  # Until then it is still starting.

    def _answer(self, payload: Json, agent: str, refusal: str | None) -> Answer:
        advice, ticket = partial(self.mailbox.take, agent), count(payload.get(TICKET))
        if refusal:  # A refused call has no later hook to carry the advice.
            return Answer(ticket, self._profile.refusal(paragraphs(refusal, advice())))
        return Answer(ticket, self._profile.answer(payload, advice, is_cancelled=self._conversation.is_cancelled))


def _update_in(frame: Json) -> Json:
    return obj(obj(frame.get("params")).get("update")) if frame.get("method") == frames.UPDATE else {}
