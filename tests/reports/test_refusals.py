"""What a person is told of refused calls, and of a read-only run that changed something."""

from guardrun.reports.render import aftermath, markdown, summary

DIFF = "--allow 'gh pr diff *'"


def test_each_flag_is_named_once_and_the_most_wanted_first():
    flags = ["--approve edits", None, DIFF, DIFF]
    report = {"steps": 4, "refused_calls": [{"tool": "Bash", "flag": flag} for flag in flags]}
    assert summary.flags_to_allow(report) == [DIFF, "--approve edits"]
    assert markdown.job_summary(report).count(f"To allow it: `{DIFF}`") == 2


def test_the_summary_says_who_refused():
    calls = [
        {"call_index": index, "tool": "Read", "subject": "a", "by": by} for index, by in enumerate(["guard", "agent"])
    ]
    report = {"steps": 2, "refused_calls": calls}
    assert dict(summary.facts(report))["refused"] == "by guard: #0 Read a; by the agent's own settings: #1 Read a"
    assert "- Call 1: `Read a`, refused by the agent's own settings" in markdown.job_summary(report)
    assert dict(summary.facts({"refused_calls": [{"tool": "Read", "subject": "a"}]}))["refused"] == "#0 Read a"


def test_only_a_read_only_run_that_changed_files_is_remarked_on():
    report = {"run_id": "r1", "read_only": True, "changed_files": ["a.py"], "journal": {"kept": True}}
    assert aftermath.changed_while_read_only(report).endswith("`guard undo r1` takes that back: a.py")
    assert not aftermath.changed_while_read_only(report | {"read_only": False})
    assert not aftermath.changed_while_read_only(report | {"changed_files": []})
