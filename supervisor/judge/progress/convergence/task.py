"""What a task asks for, as far as that excuses work that would otherwise look like wandering."""

import re
from functools import lru_cache
from typing import NamedTuple

from guardrun.drivers.events import ToolCall
from guardrun.supervisor.judge.analysis.arguments import leaves

_HEAD, _READ = 2000, 8000  # Characters. The order mostly comes first, and what follows is quoted.
_LEAD = r"(?:^|[.!?:;,\n]\s*|\b(?:and|then|please|to|you|also|should|must|just)\s+)\W{0,6}"
_STUDY = (
    r"(?:analy[sz]e|answer|assess|audit|benchmark|compare|count|describe|determine|diagnose|estimate|evaluate|examine"
    r"|explain|explore|figure out|find|identify|inspect|investigate|list|look (?:at|into|up)|measure|profile|report"
    r"|research|review|study|summari[sz]e|survey|tell me|trace|triage|work out|check (?:if|whether|which|how|what)"
    r"|calculate|compute|locate|search|understand|(?:show|give|walk) me|(?:verify|confirm) (?:that|if|whether)"
    r"|know|wonder)\b"
)
_QUESTION = (
    r"(?:^|[.!?\n]\s*)(?:how|what|when|where|which|who|why|is|are|does|do|did|can|could|should)\b[^.\n]{0,300}\?"
)
_CHANGE = (
    r"(?:add|address|build|bump|change|convert|correct|create|delete|fix|implement|improve|make|mend|migrate"
    r"|optimi[sz]e|patch|port|refactor|remove|rename|repair|replace|resolve|rewrite|solve|speed up|update|upgrade"
    r"|get(?= (?:\w+ ){1,3}(?:passing|green|working|to pass|to work)))\b"
    r"(?! (?:\w+ ){0,2}(?:report|summary|list|table|plan|notes?|overview|sure)\b)"
)
_HANDS_OFF = (
    r"\b(?:read-only (?:task|review|run)|(?:change|modify|edit) nothing|make no (?:\w+ )?(?:changes|edits)[.,]"
    r"|(?:do not|don't|without) (?:chang|modif|edit|touch|fix)\w* (?:anything|it|any (?:files?|code)|the code)\s*[.,;])"
)
_BUG_REPORT = r"traceback \(most|steps to reproduce|expected (?:behaviou?r|result)|describe the bug"
_CHINESE_STUDY = "分析|调查|調查|解释|解釋|研究|审查|審查|总结|總結|为什么|為什麼"
_CHINESE_CHANGE = "修复|修復|修改|实现|實現|添加|重构|重構"
_HISTORY = (
    r"\b(?:bisect|blame|rebas|cherry-pick|backport|revert|changelog|release notes|commits\b|git (?:log|history)"
    r"|(?:which|what|find the|offending) commit|commit (?:history|that))"
)
_TESTS = (
    r"\b(?:add|convert|creat|extend|fix|improv|increas|migrat|port|rais|refactor|rewrit|updat|writ)\w*"
    r"(?: \S+){0,4}? (?:tests?|specs?|coverage|test_\w+)\b|测试|測試"
    r"|\b(?:coverage|untested|cover (?:its|the|all|every)|(?:no|with(?: \w+)?) tests)\b|^(?:please )?test\b"
)
_SCRIPT = r"\b(?:add|build|creat|mak|need|writ)\w*(?: \S+){0,3}? (?:script|tool|program|utility|checker|notebook)s?\b"
_FAILURES = r"\b(?:fix|fail|pass|green|broken|bug|error|crash|repair|mend|resolve)|修复|修復"


class TaskNature(NamedTuple):
    is_research: bool  # It wants an answer, and no change.
    is_about_history: bool
    is_about_tests: bool  # Changing tests may be all of the work. So too if the task is not known.
    wants_a_script: bool  # So one that the agent leaves in the workspace may be the work.
    is_about_failures: bool  # A check that fails is likely its business. So too if the task is not known.


@lru_cache(maxsize=2)
def understood(task: str) -> TaskNature:
    text = _plain(task[:_HEAD])
    return TaskNature(
        is_research=_is_research(text, _plain(task[-_READ:])),
        is_about_history=re.search(_HISTORY, text) is not None,
        is_about_tests=not task or re.search(_TESTS, text) is not None,
        wants_a_script=re.search(_SCRIPT, text) is not None,
        is_about_failures=not task or re.search(_FAILURES, text) is not None,
    )


def delegates_research(call: ToolCall) -> bool:
    """Whether a subagent is asked for an answer, by its prompt or by a type such as `explore`."""
    arguments = list(leaves(call.args))
    prompt = max((value for _, value in arguments), key=len, default="")
    types = [value for key, value in arguments if key.endswith(("type", "name"))]
    return any(understood(each[:_READ]).is_research for each in (prompt, *types[:3]))


def _plain(text: str) -> str:
    return "\n".join(" ".join(line.split()) for line in text.lower().split("\n") if line.strip()) + "."


def _is_research(text: str, ending: str) -> bool:
    if re.search(_HANDS_OFF, text):
        return True
    change = f"{_LEAD}{_CHANGE}|{_CHINESE_CHANGE}"
    if re.search(f"{change}|{_BUG_REPORT}", text):
        return False
    if not re.match(f"(?:please )?{_STUDY}", text) and re.search(change, ending):  # The order follows a long quotation.
        return False
    return re.search(f"{_LEAD}{_STUDY}|{_QUESTION}|{_CHINESE_STUDY}", text) is not None
