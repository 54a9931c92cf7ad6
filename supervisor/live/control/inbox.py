"""The user's words to a live run, from their arrival until the model answers a request that carried them."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field

import trio

from guardrun.drivers.base import LaunchRequest
from guardrun.drivers.common.delivery import Mailbox
from guardrun.supervisor.live.control.protocol import LONGEST_TEXT

_MOST_WAITING = 20
_MOST_BYTES = LONGEST_TEXT * 3 // 2  # All that waits goes in one answer to a hook.


@dataclass
class UserMessage:
    text: str
    delivered: trio.Event = field(default_factory=trio.Event)
    was_in_prompt: bool = False

    @property
    def for_model(self) -> str:
        return f"Message from the user, sent while you were working:\n{self.text}"


class Inbox:
    def __init__(self) -> None:
        self.undelivered: list[UserMessage] = []
        self._delivered: deque[UserMessage] = deque(maxlen=_MOST_WAITING)
        self._mailbox = Mailbox()  # Of the latest launch.
        self._in_request = 0  # How many of the undelivered its latest request carried.

    @property
    def needs_launch(self) -> bool:
        """A launch that had them in its prompt and asked its model nothing would do the same again."""
        return any(not message.was_in_prompt for message in self.undelivered)

    def add(self, text: str) -> UserMessage | None:
        """None if too much is waiting already."""
        texts = [text, *(message.text for message in self.undelivered)]
        if len(texts) > _MOST_WAITING or sum(len(each.encode()) for each in texts) > _MOST_BYTES:
            return None
        message = UserMessage(text)
        self.undelivered.append(message)
        self._mailbox.add_users_words(message.for_model)
        return message

    def start_launch(self, request: LaunchRequest, mailbox: Mailbox) -> list[str]:
        """What the launch's prompt must carry. Whatever comes later goes to its driver's `mailbox`."""
        self._mailbox, self._in_request = mailbox, 0
        for message in self.undelivered:
            message.was_in_prompt = True
        # A new session remembers none of them, and only a prompt that holds the checkpoint has them already.
        forgotten = [] if request.resume else [each for each in self._delivered if each.text not in request.prompt]
        return [message.for_model for message in forgotten + self.undelivered]

    def note_request(self) -> None:
        """The main agent asks its model, with all that it has been handed. The provider may yet refuse."""
        self._in_request = len(self.undelivered) - self._mailbox.users_words_waiting

    def confirm(self) -> list[UserMessage]:
        """The model has begun to answer that request, so what it carried is delivered."""
        carried, self._in_request = self._in_request, 0
        delivered, self.undelivered = self.undelivered[:carried], self.undelivered[carried:]
        self._delivered += delivered
        for message in delivered:
            message.delivered.set()
        return delivered
