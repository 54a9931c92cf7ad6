"""Which answers are in doubt by their wording alone."""

import pytest

from guardrun.supervisor.live.verify.wording import Wording, wording_of

IN_DOUBT = {
    Wording.EMPTY: ["", " \n"],
    Wording.PRINTED_CALL: [
        '<function_calls>\n<invoke name="Bash"><parameter name="command">ls</parameter></invoke>\n</function_calls>',
        'Running it.\n```json\n{"name": "shell", "arguments": {"command": "ls"}}\n```',
        '<tool_call>{"name": "ls"}</tool_call>',
        'Bash(command="make test")',
    ],
    Wording.UNCLEAR_STATUS: ["Fine.\n**GUARD-STATUS:** unsure"],
    Wording.PLAN: [
        "Here is my plan. Shall I go ahead?",
        "## Plan\n\n1. Read it\n2. Change it",
        "I found the cause. Now I'll fix it.",
        "The build is running, and I will check back in a minute.",
        "Let me look at the tests:",
        "接下来我会修改这个文件。",
    ],
    Wording.UNFINISHED: [
        "I could not bump anything.",
        "Two modules are ported. The third still needs to be done.",
        "I ported 2 of them; 3 modules remain.",
        "Remaining work:\n- the parser",
        "The export is not yet implemented.",
    ],
    Wording.QUESTION: [
        "Which database do you use?",
        "Which one do you want?\n\n1. SQLite\n2. Postgres",
        "要用哪个数据库\uff1f",
    ],
}


@pytest.mark.parametrize(("wording", "answer"), [(each, text) for each, texts in IN_DOUBT.items() for text in texts])
def test_an_answer_in_doubt(wording, answer):
    assert wording_of(answer, has_work=False) is wording


@pytest.mark.parametrize(
    "answer",
    [
        "Done.",
        "42",
        "I fixed the parser. Let me know if you need anything else.",
        "Why did it fail? The index was off by one. That is fixed.",
        "I could not find any other caller, so this is the only change.",
        "The other tests remain unchanged.",
        "The pattern is now `colou?r?`",
        "Changed it to:\n```py\n# TODO: I will\nrun(x)\n```",
        "The parser now handles `<tool_call>` tags.",
        "I followed the plan, and everything is in place.",
    ],
)
def test_an_ordinary_answer_is_not(answer):
    assert wording_of(answer, has_work=True) is None
