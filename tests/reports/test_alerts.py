from guardrun.reports.render import alerts, markdown


def hit(index, subject, rule="remove-outside", category="destructive", severity="alert"):
    return {
        "rule": rule,
        "category": category,
        "severity": severity,
        "subject": subject,
        "call_index": index,
        "tool": "Bash",
    }


def test_lost_work_comes_first_and_the_list_is_bounded():
    noise = [hit(index, f"sudo ls {index}", "become-root", "privilege") for index in range(20)]
    hits = [*noise, hit(20, "git branch -D a", severity="audit"), hit(21, "rm \x1b[2J../a\nb"), hit(22, "rm ../a b")]
    lines = [line for _, line in alerts.lines({"rule_hits": hits})]
    assert lines[:2] == ["remove-outside: #21 Bash rm ../a b", "become-root: #0 Bash sudo ls 0"]
    assert len(lines) == 9 and lines[-1].startswith("and 13 more alerts")


def test_a_refused_call_lost_nothing():
    report = {"rule_hits": [hit(3, "rm ../a")]}
    assert alerts.may_have_lost_work(report)
    assert not alerts.may_have_lost_work(report | {"refused_calls": [{"call_index": 3}]})


def test_the_job_summary_shows_a_call_as_code():
    summary = markdown.job_summary({"steps": 1, "rule_hits": [hit(0, "rm ../[a](b) @ada")]})
    assert "### Alerts\n\n- `remove-outside`: `#0 Bash rm ../[a](b) @ada`\n" in summary
