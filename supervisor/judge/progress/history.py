"""What one agent has lately done, and whether it got anywhere."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from guardrun.drivers.events import Kind, ToolResult
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.check_output import CheckResult, summarised
from guardrun.supervisor.judge.analysis.checks import Check
from guardrun.supervisor.judge.analysis.identity import WORD, Identity
from guardrun.supervisor.judge.analysis.programs import LOOKING, RUNNING, Effect
from guardrun.supervisor.judge.analysis.result import ResultAnalysis, cleaned, interpret
from guardrun.supervisor.judge.digests import Memory, digest, digests
from guardrun.supervisor.judge.progress.edit_sites import replaced_lines, replacing_lines
from guardrun.supervisor.judge.saved import Columns

WINDOW = 64  # Calls. Enough for five rounds of the longest cycle, and for the refusals that follow.
_LINES = 8192
_TERMS = 2048
_ECHOED_WORDS = 24
_SKETCH = 12
_IDLE = (Effect.NO_OP, Effect.PLAN)


class CallRecord(NamedTuple):
    """One call. Its digests are good only for comparing. Until its result comes, it has the benefit of the doubt."""

    index_in_run: int
    id: str
    tool: str
    label: str
    effect: str
    key: int  # Equal for the same call.
    shape: int  # Equal for near-duplicates.
    target: int  # Equal for the same file; 0 if it names none.
    words: list[str]  # The first few, until the result comes.
    at: float | None
    pause: float  # The seconds that it says it will wait.
    first: bool  # The agent has not made this call before.
    fresh: bool  # It has a word that no earlier call had, or edits a line that no earlier edit was at.
    acts: bool  # It runs something whose effects guard cannot see, or for an edit, anything besides.
    opaque: bool  # An edit that does not show what it writes.
    undoes: bool  # It takes a file back to an earlier state.
    refused: bool = False
    result: int | None = None  # Equal for the same output; None until it comes.
    outline: int | None = None  # The same, ignoring the numbers in a short output.
    error: int = 0  # Equal for the same error; 0 if it did not fail.
    passed: bool = False  # A check that is known to have succeeded.
    edited: bool = False  # It changed files, for better or worse.
    progress: bool = False  # It made a new change or brought new information.
    core: int = 0  # Equal for one command however its output is filtered, and for updates of one plan; 0 if unknown.
    wording: int = 0  # Equal for outputs that differ only in their numbers and ids.
    taught: bool = False  # Its output held much that was new, and not only a line or two.
    kind: str = ""  # Of its tool.
    sketch: Sequence[int] = ()  # A sample of the words of an edit or a command.

    def is_like_edit(self, other: "CallRecord") -> bool:
        return self.effect == other.effect == Effect.EDIT and self.target == other.target and self.is_like(other)

    def is_like(self, other: "CallRecord") -> bool:
        """Whether two calls share two fifths of their words, as far as their samples show."""
        sample = sorted({*self.sketch, *other.sketch})[:_SKETCH]
        shared = [word for word in sample if word in self.sketch and word in other.sketch]
        return bool(sample) and 5 * len(shared) >= 2 * len(sample)


_STORED_ATTEMPT = Columns(
    CallRecord,
    "index_in_run id tool label effect key shape target words at pause first fresh acts opaque undoes"
    " refused result outline error passed edited progress core wording taught kind sketch",
)


def _row_of(call: CallRecord) -> list[Any]:
    """A call that the first release saved has no kind, and its row stays as it was."""
    row = _STORED_ATTEMPT.dump(call)
    return row if call.kind else row[:-5]


class Tally:
    """Counts that must outlast the window."""

    def __init__(self, saved: Mapping[str, Any]) -> None:
        self.stalled: int = saved.get("stalled", 0)  # Calls, since the last progress; so are the next three.
        self.refusals: int = saved.get("refusals", 0)
        self.busy_polls: int = saved.get("busy_polls", 0)
        self.waited: float = saved.get("waited", 0.0)
        self.last_poll: float | None = saved.get("last_poll")
        self.exploring: int = saved.get("exploring", 0)
        self.minute_began: float | None = saved.get("minute_began")
        self.calls_this_minute: int = saved.get("calls_this_minute", 0)
        self.disturbed_at: int = saved.get("disturbed_at", -1)  # The call at which someone else last changed the files.

    def dump(self) -> dict[str, Any]:
        return {
            "stalled": self.stalled,
            "refusals": self.refusals,
            "busy_polls": self.busy_polls,
            "waited": self.waited,
            "last_poll": self.last_poll,
            "exploring": self.exploring,
            "minute_began": self.minute_began,
            "calls_this_minute": self.calls_this_minute,
            "disturbed_at": self.disturbed_at,
        }

    def note_call(self, call: CallRecord) -> None:
        if call.effect not in (Effect.WAIT, Effect.PLAN):
            self.stalled += 1
        if call.effect in LOOKING:
            self.exploring += 1
        elif call.effect not in _IDLE:
            self.exploring = 0
        if call.at is None:
            return
        if self.minute_began is None or call.at - self.minute_began >= 60:
            self.minute_began, self.calls_this_minute = call.at, 0
        self.calls_this_minute += 1

    def note_progress(self) -> None:
        self.stalled = self.refusals = self.busy_polls = 0
        self.waited, self.last_poll = 0.0, None


class History:
    def __init__(self, saved: dict[str, Any] | None = None) -> None:
        saved = saved or {}
        self.attempts = [_STORED_ATTEMPT.load(row) for row in saved.get("attempts", ())]
        self.tally = Tally(saved.get("tally", {}))
        self.steered: dict[str, int] = dict(saved.get("steered", {}))  # Detector: the `count` when it last steered.
        self.count: int = saved.get("count", 0)
        self.advanced: bool = saved.get("advanced", False)  # Since the last compaction, beyond what came before it.
        self._terms = Memory(_TERMS, saved.get("terms", ()))  # Keys and words of calls.
        self._lines = Memory(_LINES, saved.get("lines", ()))  # Output that is still in the agent's context.
        self._compacted = Memory(_LINES, saved.get("compacted", ()))  # Output that no longer is.
        self._watched = Memory(32, saved.get("watched", ()))  # Files that a background command writes to.
        self._edited_lines = Memory(512, saved.get("edited_lines", ()))

    def dump(self) -> dict[str, Any]:
        return {
            "attempts": [_row_of(attempt) for attempt in self.attempts],
            "tally": self.tally.dump(),
            "steered": dict(self.steered),
            "count": self.count,
            "advanced": self.advanced,
            "terms": self._terms.dump(),
            "lines": self._lines.dump(),
            "compacted": self._compacted.dump(),
            "watched": self._watched.dump(),
            "edited_lines": self._edited_lines.dump(),
        }

    def backwards(self) -> Iterator[CallRecord]:
        """The calls that ran or may yet, latest first, without the agent's own bookkeeping."""
        return (each for each in reversed(self.attempts) if not each.refused and each.effect != Effect.PLAN)

    def consider(self, analysis: CallAnalysis, index: int, now: float | None) -> CallRecord:
        """The record that a call would have, for the detectors to look at."""
        last = self.attempts[-1] if self.attempts else None
        if last and last.result is None and last.progress and last.fresh:
            self.tally.note_progress()  # Its result may never come.
        identity = analysis.identity
        watches = analysis.effect in LOOKING and identity.target in self._watched
        is_elsewhere = any(line not in self._edited_lines for line in replaced_lines(analysis))
        return CallRecord(
            index_in_run=index,
            id=analysis.call.id[:100],
            tool=analysis.call.tool[:100],
            label=identity.label,
            effect=Effect.WAIT if watches else analysis.effect,
            key=identity.key,
            shape=identity.shape,
            target=identity.target,
            words=[word[:40] for word in identity.words[:_ECHOED_WORDS]],
            at=now,
            pause=analysis.pause,
            first=identity.key not in self._terms,
            fresh=bool(self.new_words(analysis)) or is_elsewhere,
            acts=analysis.acts,
            opaque=analysis.opaque,
            undoes=analysis.effect == Effect.EDIT and not analysis.opaque and self._undoes(identity),
            core=identity.core,
            kind=analysis.call.kind,
            sketch=_sketch(identity) if analysis.effect in (Effect.EDIT, *RUNNING) else (),
        )

    def new_words(self, analysis: CallAnalysis) -> list[int]:
        """The digests of those that no earlier call had."""
        return [word for word in digests(analysis.identity.words) if word not in self._terms]

    def record(self, attempt: CallRecord, analysis: CallAnalysis, *, refused: bool) -> None:
        self._terms.learn([*digests(analysis.identity.words), analysis.identity.key])
        self._edited_lines.learn([*replaced_lines(analysis), *replacing_lines(analysis)])
        in_background = (command for command in analysis.direct_commands if command.command.background)
        self._watched.learn(digest(write.spelled) for command in in_background for write in command.writes)
        hopeful = not refused and attempt.effect not in _IDLE and not attempt.undoes and self._is_promising(attempt)
        edited = not refused and attempt.effect == Effect.EDIT
        self.attempts.append(attempt._replace(refused=refused, progress=hopeful, edited=edited))
        del self.attempts[:-WINDOW]
        self.count += 1
        self.tally.note_call(attempt)

    def settle(self, result: ToolResult) -> CallRecord | None:
        """Take in a result, and return its call as it now stands."""
        position = self._position(result.id[:100])
        if position is None or self.attempts[position].result is not None:
            return None
        attempt = self.attempts[position]
        if result.refused:
            attempt = attempt._replace(refused=True, progress=False, edited=False)
        else:
            attempt = self._with_result(attempt, result)
        self.attempts[position] = attempt._replace(words=[])
        return attempt

    def credit_change(self, index: int, *, new_state: bool) -> bool:
        """Put a change in the workspace down to this call, and say if it was progress: a repeat's effect is not."""
        if not self.attempts or (attempt := self.attempts[-1]).index_in_run != index or attempt.refused:
            return False
        progress = new_state and attempt.first
        # The workspace knows better than a guess from the call's text.
        futile = not new_state and attempt.effect == Effect.EDIT
        self.attempts[-1] = attempt._replace(
            edited=True, undoes=not new_state, progress=(attempt.progress or progress) and not futile
        )
        self.tally.exploring = 0
        if progress:
            self.tally.note_progress()
            self.advanced = True
        return progress

    def compact(self) -> None:
        """Forget what the agent has read, as it has, so that it may read it once more."""
        self._compacted.learn(self._lines)
        self._lines = Memory(_LINES)
        self.attempts = [attempt for attempt in self.attempts if attempt.effect not in LOOKING]
        self.advanced = False

    def _position(self, call_id: str) -> int | None:
        return next((at for at in reversed(range(len(self.attempts))) if self.attempts[at].id == call_id), None)

    def _is_promising(self, attempt: CallRecord) -> bool:
        if attempt.first or attempt.opaque:
            return True
        # A call that brought something new when it was last repeated is reading from a cursor.
        last = next((each for each in self.backwards() if each.key == attempt.key and each.result is not None), None)
        return last is not None and last.progress and not last.first

    def _undoes(self, identity: Identity) -> bool:
        """Whether an edit is the reverse of the file's latest, or the same as an earlier one."""
        edits = [each.key for each in self.backwards() if each.edited and each.target == identity.target]
        return bool(edits) and (identity.inverse == edits[0] or (identity.key in edits and identity.key != edits[0]))

    def _is_real_change(self, attempt: CallRecord, outcome: ResultAnalysis) -> bool:
        """Whether a few new lines in a long output are news. New numbers alone are, only after an action."""
        earlier = [each for each in self.backwards() if each.result is not None]
        if all(each.wording != outcome.wording for each in earlier):
            return True
        since = takewhile(lambda each: each.key != attempt.key, earlier)
        return not outcome.error and not attempt.first and any(each.acts and not each.error for each in since)

    def _is_respelled(self, attempt: CallRecord) -> bool:
        """Whether a command has just run with another filter, so that only its output can be news."""
        last = next((each for each in self.backwards() if each.index_in_run < attempt.index_in_run), None)
        return attempt.effect == Effect.UNKNOWN and attempt.core != 0 and last is not None and last.core == attempt.core

    def _with_result(self, attempt: CallRecord, result: ToolResult) -> CallRecord:
        checks = attempt.effect == Effect.CHECK or (attempt.effect == Effect.EDIT and attempt.acts)
        outcome = interpret(
            result, Effect.CHECK if checks else attempt.effect, attempt.words, is_answer=attempt.kind == Kind.SUBAGENT
        )
        if result.background:
            self._watched.learn(map(digest, _paths_in(result.output)))
        unheard = any(line not in self._lines and line not in self._compacted for line in outcome.lines)
        new_lines = self._lines.learn(outcome.lines)
        taught = new_lines >= 5 or (new_lines > 0 and new_lines * 5 >= len(outcome.lines))
        informs = taught or (new_lines > 0 and self._is_real_change(attempt, outcome))
        passed = checks and not outcome.error and _succeeded(result)
        attempt = attempt._replace(
            refused=False,
            result=outcome.result,
            outline=outcome.outline,
            error=outcome.error,
            passed=passed,
            wording=outcome.wording,
            taught=taught,
        )
        if attempt.effect == Effect.EDIT and not attempt.acts:
            attempt, informs = _as_plain_edit(attempt), False
        elif attempt.effect == Effect.EDIT:  # In `sed -i ... && pytest` a failure may be the test's alone.
            attempt = attempt._replace(edited=True)
        works = _does_new_work(attempt, result) and not self._is_respelled(attempt)
        progress = attempt.effect not in _IDLE and (informs or works)
        if progress:
            self.tally.note_progress()
            self.advanced = self.advanced or unheard or works
        return attempt._replace(progress=progress)


def _sketch(identity: Identity) -> list[int]:
    """The smallest digests are a sample that two like texts mostly share. A long path would outweigh a small edit."""
    in_path = set(WORD.findall("".join(identity.paths[:1]).lower()))
    return sorted({word >> 12 for word in digests(word for word in identity.words if word not in in_path)})[:_SKETCH]


def _paths_in(output: str) -> list[str]:
    return [word.rstrip(".,") for word in output[:2000].split() if word.startswith("/")]


def _succeeded(result: ToolResult) -> bool:
    if result.ok is None or result.background:
        return summarised(Check.TEST, cleaned(result.output[-500:])) == CheckResult.PASSED
    return result.ok


def _as_plain_edit(attempt: CallRecord) -> CallRecord:
    if attempt.error:
        return attempt._replace(edited=False)
    # An acknowledgement may quote the file, but all that it says is that the edit landed.
    landed = attempt.index_in_run if attempt.opaque else -1
    return attempt._replace(edited=True, result=landed, outline=landed)


def _does_new_work(attempt: CallRecord, result: ToolResult) -> bool:
    """Whether a call got somewhere, whatever its output. What cannot be seen is unknown, not nothing."""
    if attempt.edited:
        return attempt.opaque or (attempt.first and not attempt.undoes)
    unshown = attempt.effect == Effect.READ and not result.output
    acts_anew = attempt.acts and (attempt.fresh or attempt.kind == Kind.OTHER)  # A command may only be respelled.
    return not attempt.error and attempt.first and (attempt.passed or unshown or acts_anew)
