"""One agent's turn at the task: what it has had so far. A fallback starts a new one."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from guardrun.supervisor.live.steps import Round


class Prompt(NamedTuple):
    text: str
    session_id: str | None = None  # The session that it goes on in.
    round: Round | None = None


@dataclass
class AgentTurn:
    steps_before: int = 0  # Those of earlier agents.
    rounds: tuple[Round, ...] = ()
    resumes: int = 0
    waits_in_vain: int = 0
    has_session: bool = False  # One in which the agent has done nothing yet may not be saved.
    unanswered: Prompt | None = None  # The latest prompt, if nothing came of it.

    def note_launch(self, prompt: Prompt, session_id: str | None, *, has_acted: bool) -> None:
        """The agent `has_acted` if it made a call or gave its answer."""
        self.unanswered = None if has_acted else prompt
        self.has_session = bool(prompt.session_id or (session_id and has_acted))
        if has_acted:
            self.waits_in_vain = 0
