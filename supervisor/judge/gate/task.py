"""Whether the task itself is to make a failing check pass, so that it is no excuse that it failed before."""

import re
from collections.abc import Sequence

from guardrun.supervisor.judge.analysis.checks import Check

_SUBJECTS = {
    Check.TEST: r"(?:tests?|test_\w+|suites?|specs?|pytest|unittest|jest|ci|checks|pipeline)",
    Check.BUILD: r"(?:builds?|compil\w+|ci|checks|pipeline)",
    Check.LINT: r"(?:lint\w*|ruff|eslint|mypy|clippy|type[- ]?(?:check\w*|errors?)|ci|checks|pipeline)",
}
_CHINESE_SUBJECTS = {Check.TEST: "测试|測試|用例", Check.BUILD: "构建|構建|编译|編譯", Check.LINT: "lint"}
_WORDS = r"(?:(?!(?:and|with|add|write|then|in|for)\b)\S+ ){0,4}?\W?"
_WAIVED = r"\b(?:ignore|unrelated|leave|known to|don't|do not|need not|no need|out of scope|pre-?existing)\b|忽略|无关"
_WAIVES_THE_LAST = (
    r"\b(?:ignore|disregard|leave|(?:don't|do not|no need to) (?:fix|worry about|mind))"
    r" (?:it|them|that|this|those|these)(?: (?:one|ones|tests?|failures?|alone|as|for now)\b.*)?\W*$"
    r"|^\W*(?:it|that|this|they|those|these)(?:'s|'re| is| are) (?:unrelated|known|out of scope|pre-?existing)\b"
)
_ORDER = r"(?:(?:please|then|just|also) )*(?:fix|repair|mend|resolve|unbreak|debug|address|make|get|ensure)\b"
_TEST_NAME = r"\b(?:test_\w+|\w+_test|Test[A-Z]\w+|test[A-Z]\w+)"


def asks_to_mend(task: str, kind: str, failing: Sequence[str]) -> bool:
    """`failing` are the names of the tests that still fail, as far as they are known."""
    sentences = [part[:500] for part in re.split(r"(?<=[.!?;])\s+|[\n\u3002]", task)]
    # In "test_a fails here; ignore it" the waiver is about the sentence before.
    waived = [re.search(_WAIVES_THE_LAST, each.lower()) is not None for each in [*sentences[1:], ""]]
    wanted = [part for each, is_waived in zip(sentences, waived, strict=True) for part in _wanted_in(each, is_waived)]
    named = {name for each in wanted for name in re.findall(_TEST_NAME, each)}
    asking = [each for each in wanted if _asks(each.lower(), Check(kind))]
    if any(re.findall(_TEST_NAME, name)[-1:] == [wish] for name in failing for wish in named):
        return True
    if not named or not failing or any(re.search(r"(?i)\b(?:all|every|whole|suite)\b", each) for each in asking):
        return bool(asking)
    return bool(asking) and any(not named.isdisjoint(re.findall(_TEST_NAME, name)) for name in failing)


def _wanted_in(sentence: str, is_waived: bool) -> list[str]:
    """Of a sentence that waives something, only its plain orders."""
    if not is_waived and not re.search(_WAIVED, sentence.lower()):
        return [sentence]
    clauses = re.split(r"(?i)[,:(]|\b(?:but|and|without)\b", sentence)
    return [clause for clause in clauses if re.match(_ORDER, clause.strip().lower())]


def _asks(sentence: str, kind: Check) -> bool:
    subject, chinese = rf"\b{_SUBJECTS[kind]}\b", f"(?:{_CHINESE_SUBJECTS[kind]})"
    forms = (
        rf"\b(?:fix|repair|mend|resolve|unbreak|debug|address|green)\w* {_WORDS}{subject}",
        rf"\b(?:make|get|ensure|until|so|keep)\b.{{0,60}}{subject}.{{0,60}}\b(?:pass\w*|green|succeeds?|clean|work\w*)\b",
        rf"{subject}.{{0,40}}\b(?:must|should|needs? to|ha(?:s|ve) to) (?:\w+ ){{0,2}}(?:pass|green|succeed|clean)",
        rf"{subject}\W? (?:\S+ ){{0,3}}?(?:fail(?:s|ing|ed)?|broken?|red|(?:not|\w+n't) pass\w*)\b",
        rf"\b(?:failing|failed|broken|red) {_WORDS}{subject}",
        rf"(?:修复|修復|修好).{{0,8}}{chinese}|{chinese}.{{0,6}}(?:通过|通過|失败|失敗)",
    )
    return any(re.search(form, sentence) for form in forms)
