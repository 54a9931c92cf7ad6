"""What a checkpoint lists, and what it quotes of a long output or message."""

from __future__ import annotations

import pytest

from guardrun.drivers.events import Kind, Text, ToolCall, ToolResult
from guardrun.reports.checkpoint import Recap


def what_failed(output: str) -> str:
    recap = Recap()
    recap.add(ToolCall("id", "Bash", Kind.SHELL, {"command": "make"}))
    recap.add(ToolResult("id", output, False))
    return recap.markdown({}).partition("- Bash `make`: ")[2].strip("`\n")


@pytest.mark.parametrize("word", ["assertion", "\x1b[31massertion\x1b[0m"])
@pytest.mark.parametrize("length", range(1, 11))
def test_a_long_failure_is_quoted_from_the_start_of_a_word(word: str, length: int) -> None:
    quoted = what_failed(f"{word}\n" * 1000 + "x" * length)
    assert set(quoted.split()) == {"…assertion", "assertion", "x" * length} and 290 < len(quoted) <= 300


def test_a_short_failure_is_quoted_whole() -> None:
    assert what_failed("make: no rule\n") == "make: no rule"


def test_text_without_spaces_is_cut_and_not_dropped() -> None:
    assert what_failed("错" * 1000 + " 1") == "…" + "错" * 297 + " 1"


def test_the_agents_last_words_start_with_a_whole_one() -> None:
    recap = Recap()
    for fragment in ["unfin", "ished. "] * 500:
        recap.add(Text(fragment))
    assert "\n…unfinished. unfinished." in recap.markdown({})


def test_an_edit_that_failed_or_was_refused_is_not_listed_as_made() -> None:
    made, failed = ToolResult("id", "", True), ToolResult("id", "No match.", False)
    recap = Recap()
    for path, result in [("a.py", made), ("a.py", failed), ("b.py", failed), ("c.py", failed._replace(refused=True))]:
        recap.add(ToolCall("id", "Edit", Kind.EDIT, {"file_path": path}))
        recap.add(result)
    assert "## Files edited\n\n- `a.py`\n\n## What failed" in recap.markdown({})
