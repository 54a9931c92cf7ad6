"""The GUARD-STATUS line, as models really write it."""

import pytest

from guardrun.supervisor.judge.gate.outcome import Declaration, outcome_in


@pytest.mark.parametrize("ending", ["", "\n", "\r\n\r\n  "])
@pytest.mark.parametrize(
    "shape",
    ["{}", "**{}**", "`{}`", "_{}_", "> {}", "## {}", "- {}", "```\n{}\n```", "```text\n{}\n```", "[{}]", "**`{}`**"],
)
@pytest.mark.parametrize(
    ("line", "declared", "reason"),
    [
        ("GUARD-STATUS: done", "done", ""),
        ("guard-status:Done.", "done", ""),
        ("**Guard-Status:** **BLOCKED**: no network", "blocked", "no network"),
        ("GUARD-STATUS: partial - 2 of 5 are left", "partial", "2 of 5 are left"),
        ("GUARD-STATUS: blocked: `pip` was refused", "blocked", "`pip` was refused"),
    ],
)
def test_the_line_is_read_and_taken_out(line, declared, reason, shape, ending):
    assert outcome_in(f"The answer.\n\n{shape.format(line)}{ending}") == (declared, reason, "The answer.")


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ('{"a": 1} GUARD-STATUS: blocked: x', ("blocked", "x", '{"a": 1}')),
        ("No.\n\u26a0\ufe0f GUARD-STATUS: failed: x", ("partial", "x", "No.")),
        ("No.\nGUARD-STATUS: Not done", ("partial", "", "No.")),
        ("Fixed it. GUARD-STATUS: done", ("done", "", "Fixed it.")),
        ('```json\n{"a": 1}\n```\nGUARD-STATUS: done', ("done", "", '```json\n{"a": 1}\n```')),
        ("```\nls\nGUARD-STATUS: done\n```", ("done", "", "```\nls\n```")),
        (
            "No.\nGUARD-STATUS: blocked: no key\n\nSet one, and run me again.",
            ("blocked", "no key", "No.\n\nSet one, and run me again."),
        ),
        ("Yes.\n\n---\nGUARD-STATUS: done", ("done", "", "Yes.")),
    ],
)
def test_the_rest_of_the_answer_stays(message, expected):
    assert outcome_in(message) == expected


@pytest.mark.parametrize(
    "message",
    [
        "",
        "I was told to end with GUARD-STATUS: done",
        "GUARD-STATUS: doner",
        "GUARD-STATUS: unsure",
        "The log says:\n```\nGUARD-STATUS: blocked: old run\n```\nThat is fixed now.",
        "It printed\n> GUARD-STATUS: blocked: old run\nwhich is fixed now.",
    ],
)
def test_a_mention_declares_nothing(message):
    assert outcome_in(message) == Declaration(answer=message)
