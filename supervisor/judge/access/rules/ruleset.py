"""The rules in force: guard's and the user's, each at the severity that the user has given it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping

from guardrun.supervisor.judge.access import writable
from guardrun.supervisor.judge.access.rules.defaults import ON_CALLS, REMOVES_EVERYTHING
from guardrun.supervisor.judge.access.rules.deleting import REMOVE_OUTSIDE
from guardrun.supervisor.judge.access.rules.lines import lines_of
from guardrun.supervisor.judge.access.rules.results import ON_RESULTS, SEARCHED, hits_in
from guardrun.supervisor.judge.access.rules.rule import AUDIT, OFF, Hit, Rule, hit_of
from guardrun.supervisor.judge.access.rules.stakes import rules_on_losses
from guardrun.supervisor.judge.access.settings import AccessSettings
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.analysis.commands import AnalysedCommand
from guardrun.supervisor.judge.analysis.options import any_matches
from guardrun.supervisor.judge.analysis.paths import Places

DEFAULT_RULES = (*ON_CALLS, *ON_RESULTS)
COMMAND, RESULT = "command", "result"  # What a user's rule is `on`.


def _by_command() -> dict[str, list[Rule]]:
    found: dict[str, list[Rule]] = {}
    for rule in ON_CALLS:
        for command in rule.commands.split():
            found.setdefault(command, []).append(rule)
    return found


_BY_COMMAND = _by_command()


def in_force(policy: AccessSettings) -> list[Rule]:
    graded = [rule._replace(severity=policy.rule_severities.get(rule.id, rule.severity)) for rule in DEFAULT_RULES]
    return [*graded, *map(_own, policy.rules)]


def default_hits(call: CallAnalysis, places: Places, policy: AccessSettings, recent: Collection[str] = ()) -> list[Hit]:
    """What guard's own rules find in a call. `recent` are the ids of the rules that recent calls have matched."""
    run = {rule.id for command in call.commands for rule in _rules_for(command) if _matches(rule, command)}
    run |= rules_on_losses(call, places, policy)
    candidates = (rule for rule in ON_CALLS if rule.id in run or (rule.test and not rule.commands))
    unopened = _without_opened_settings(call, places, policy)
    holding = [rule for rule in candidates if rule.test is None or rule.test(unopened, places)]
    met = {*recent, *(rule.id for rule in holding)}
    matched = (rule for rule in holding if not rule.follows or rule.follows in met)
    hits = _graded((hit_of(rule, _subject(call, places)) for rule in matched), policy)
    says_more = any(hit.rule == REMOVES_EVERYTHING and hit.severity != AUDIT for hit in hits)
    return [hit for hit in hits if not (says_more and hit.rule == REMOVE_OUTSIDE)]


def own_hits(call: CallAnalysis, policy: AccessSettings) -> list[Hit]:
    tables = [table for table in policy.rules if table["on"] == COMMAND]
    lines = list(lines_of(call)) if tables else []
    return [hit_of(_own(table), call.source) for table in tables if any(_found(table, line) for line in lines)]


def result_hits(output: str, policy: AccessSettings, *, skill: bool = False) -> list[Hit]:
    text = output if len(output) <= 2 * SEARCHED else f"{output[:SEARCHED]}\n{output[-SEARCHED:]}"
    own = [hit_of(_own(each), words) for each in policy.rules if each["on"] == RESULT and (words := _found(each, text))]
    return [*_graded(hits_in(text, skill=skill), policy), *own]


def worst(hits: Iterable[Hit]) -> Hit | None:
    return max(hits, key=lambda hit: hit.rank, default=None)


def _without_opened_settings(call: CallAnalysis, places: Places, policy: AccessSettings) -> CallAnalysis:
    """Less its writes to those of guard's files and the hook settings that `writable` names."""

    def is_opened(full: str) -> bool:
        return writable.lifts(full, policy.writable, places) and bool(writable.guarded_part(full, places))

    if not policy.writable:
        return call
    return call._replace(writes=tuple(write for write in call.writes if not is_opened(places.real(write.path))))


def _subject(call: CallAnalysis, places: Places) -> str:
    return call.source or " ".join([*map(places.named, (*call.reads, *call.written_paths[:1])), *call.addresses])


def _rules_for(command: AnalysedCommand) -> Iterator[Rule]:
    yield from _BY_COMMAND.get(command.program, ())
    yield from _BY_COMMAND.get(f"{command.program}:{command.verb}", ())


def _matches(rule: Rule, command: AnalysedCommand) -> bool:
    words = command.argv[1:]
    return all(any_matches(pattern, words) for pattern in rule.words) and not any_matches(rule.unless, words)


def _graded(hits: Iterable[Hit], policy: AccessSettings) -> list[Hit]:
    graded = (hit._replace(severity=policy.rule_severities.get(hit.rule, hit.severity)) for hit in hits)
    return [hit for hit in graded if hit.severity != OFF]


def _own(table: Mapping[str, str]) -> Rule:
    return Rule(table["id"], table["category"], table["severity"], table["reason"])


def _found(table: Mapping[str, str], text: str) -> str:
    if "regex" in table:
        match = re.search(table["regex"], text)
        return match[0] if match else ""
    return table["contains"] if table["contains"].lower() in text.lower() else ""
