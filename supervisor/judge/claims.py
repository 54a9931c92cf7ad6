"""What an agent's closing message claims about its checks, in English or Chinese."""

from __future__ import annotations

import re

from guardrun.supervisor.judge.runners import Check

# The patterns are compiled on first use: only a closing message needs them.
_SUBJECTS = {
    Check.TEST: r"\b(?:tests?|test suite|suite|specs?|test cases?|pytest|unittest|jest|vitest|rspec)\b",
    Check.BUILD: r"\b(?:builds?|compilation)\b",
    Check.LINT: r"\b(?:lint(?:s|er|ers|ing)?|ruff|eslint|flake8|pylint|clippy|mypy|pyright|type[- ]?check(?:s|er|ing)?)\b",
}
_CHINESE_SUBJECTS = {
    Check.TEST: r"测试|測試|用例|单测|pytest",
    Check.BUILD: r"构建|構建|编译|編譯|建置|打包",
    Check.LINT: r"lint|ruff|mypy|静态检查|代码检查|类型检查",
}
_FILLER = (
    r"(?:\W+(?:all|also|now|still|again|are|is|was|were|have|has|been|both|fully|run|runs|ran|completed?s?|checks?"
    r"|results?|came|comes|back|and|\d+|in \S+|for \S+|\([^()]{0,60}\)|tests?|lint\w*|builds?|type[- ]?check\w*|ruff|mypy))*"
)
_SUCCESS = r"\W+(?:pass(?:es|ed|ing)?|succeed(?:s|ed)?|successful(?:ly)?|green|clean(?:ly)?|ok)\b"
# "The test passes a list to the parser" claims nothing.
_NO_OBJECT = r"(?! (?:an?|the|its?|this|that|these|those|them|through|up|into|to)\b| `)"
_OTHER_FORMS = {
    Check.TEST: r"\bpass(?:es|ed)? (?:all|every|the)\b[\w ]{0,30}\btests?\b|\b(?:no|zero) (?:test failures|failing tests)",
    Check.BUILD: r"\b(?:compiles|compiled|built) (?:cleanly|successfully|fine|without errors)",
    Check.LINT: r"\b(?:no|zero) (?:lint\w*|type) (?:errors|warnings|issues)",
}
_CHINESE_SUCCESS = r"[^,，、]{0,14}?(?:通过(?!率|[a-z ]*[来來])|通過|成功|全绿|无错误|没有错误|无误)"  # noqa: RUF001
_HEDGE = (
    r"\b(?:should|would|will|may|might|could|if|once|until|unless|whether|when|expect\w*|ensure|make sure|hope\w*|likely"
    r"|probably|not|never|cannot|unable|needs?|must|please|todo|previously|before|to (?:make|get|verify|confirm|check|see))\b"
    r"|n['’]t\b|\bno tests?\b|\bnone\b|\?"  # noqa: RUF001
    r"|未|没有?(?!错误|有错误)|沒|不|无法|無法|应该|應該|如果|若|是否|确保|请|需要|预计|可能|尚"
)
_FAILURE = r"\b(?:fail\w*|broken|red|errors? out)\b|\b(?:not|n['’]t) (?:yet )?pass|失败|失敗|未通过|不通过|没有?通过"  # noqa: RUF001
_PAST_OR_NONE = (
    r"\b(?:0|no|zero|without|previously|formerly|originally|fixed|fix|fixes|resolved|repaired|no longer|expected)\b[\w ]{0,25}fail\w*"
    r"|\b(?:were|was|been|used to) fail\w*|fail\w*\W+0\b|fail\w*[\w ]{0,30}\b(?:before|now pass\w*)"
    r"|(?:0|没有|无|修复了?|之前|原先).{0,6}(?:失败|失敗)"
)
_KEPT = 20_000


def claims_in(message: str) -> list[Check]:
    """The kinds of check that the message says have passed, less those for which it also owns up to a failure."""
    prose = re.sub(r"```.*?```|^\s*>[^\n]*", "", message[-_KEPT:], flags=re.DOTALL | re.MULTILINE).lower()
    prose = re.sub(r"[*_]{2}", "", prose).replace("✅", " passed").replace("✓", " passed")
    sentences = [part[:500] for part in re.split(r"(?<=[.!?;])\s+|[\n。！；]", prose)]  # noqa: RUF001
    return [
        kind
        for kind in Check
        if any(_claims(kind, sentence) for sentence in sentences)
        and not any(_admits(kind, sentence) for sentence in sentences)
    ]


def _claims(kind: Check, sentence: str) -> bool:
    claim = (
        rf"{_SUBJECTS[kind]}{_FILLER}{_SUCCESS}{_NO_OBJECT}|{_OTHER_FORMS[kind]}"
        rf"|(?:{_CHINESE_SUBJECTS[kind]}){_CHINESE_SUCCESS}|(?:通过|通過)了?(?:所有|全部)的?.{{0,4}}(?:{_CHINESE_SUBJECTS[kind]})"
    )
    clauses = re.split(r",? (?:but|though|although|so)\b|, and\b|[，]|但", sentence)  # noqa: RUF001
    for clause in clauses:
        found = re.search(claim, clause)
        # What follows a claim, as in "tests pass and nothing should break", does not weaken it.
        if (
            found
            and not re.search(_HEDGE, clause[: found.end()])
            and not re.search(r"\b(?:if|unless|before)\b|[?？]", clause[found.end() :])
        ):  # noqa: RUF001
            return True
    return False


def _admits(kind: Check, sentence: str) -> bool:
    if not re.search(_FAILURE, re.sub(_PAST_OR_NONE, "", sentence)):
        return False
    if re.search(f"{_SUBJECTS[kind]}|{_CHINESE_SUBJECTS[kind]}", sentence):
        return True
    counted = r"\d+ [\w -]{0,20}fail|\b(?:still|remaining|pre-?existing|unrelated)\b.{0,30}fail|\d+ ?[个项].{0,3}失败"
    return kind == Check.TEST and re.search(counted, sentence) is not None
