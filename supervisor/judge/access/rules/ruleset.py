"""The rules in force: guard's and the user's, each at the severity that the user has given it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping

from guardrun.supervisor.judge.access.rules.defaults import ON_CALLS
from guardrun.supervisor.judge.access.rules.results import ON_RESULTS, SEARCHED, hits_in
from guardrun.supervisor.judge.access.rules.rule import OFF, Hit, Rule, hit_of
from guardrun.supervisor.judge.access.rules.scene import Scene, verb_of
from guardrun.supervisor.judge.access.settings import AccessSettings
from guardrun.supervisor.judge.analysis.programs import AnalysedCommand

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


def default_hits(scene: Scene, policy: AccessSettings) -> list[Hit]:
    found = {rule.id for deed in scene.deeds for rule in _rules_for(deed) if _matches(rule, deed)}
    matched = [
        rule for rule in ON_CALLS if (rule.id in found or not rule.commands) and (not rule.test or rule.test(scene))
    ]
    subject = matched and (scene.source or " ".join([*scene.read, *scene.written[:1], *scene.fetched_addresses()]))
    return _graded((hit_of(rule, subject or "") for rule in matched), policy)


def own_hits(scene: Scene, policy: AccessSettings) -> list[Hit]:
    tables = [table for table in policy.rules if table["on"] == COMMAND]
    lines = list(scene.lines()) if tables else []
    return [hit_of(_own(table), scene.source) for table in tables if any(_found(table, line) for line in lines)]


def result_hits(output: str, policy: AccessSettings, *, skill: bool = False) -> list[Hit]:
    text = output if len(output) <= 2 * SEARCHED else f"{output[:SEARCHED]}\n{output[-SEARCHED:]}"
    own = [hit_of(_own(each), words) for each in policy.rules if each["on"] == RESULT and (words := _found(each, text))]
    return [*_graded(hits_in(text, skill=skill), policy), *own]


def worst(hits: Iterable[Hit]) -> Hit | None:
    return max(hits, key=lambda hit: hit.rank, default=None)


def _rules_for(deed: AnalysedCommand) -> Iterator[Rule]:
    yield from _BY_COMMAND.get(deed.program, ())
    yield from _BY_COMMAND.get(f"{deed.program}:{verb_of(deed)}", ())


def _matches(rule: Rule, deed: AnalysedCommand) -> bool:
    def has(pattern: str) -> bool:
        return any(re.fullmatch(pattern, word) for word in deed.argv[1:])

    return all(map(has, rule.words)) and not (rule.unless and has(rule.unless))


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
