"""`summary.md`: the body of a pull request for a run's branch."""

from __future__ import annotations

from guardrun.drivers.common.shapes import Json, obj, text
from guardrun.reports.ownership import SUMMARY_MARK
from guardrun.reports.plain import one_line, printable
from guardrun.reports.render import summary
from guardrun.reports.render.markup import code, fenced, prose

# GitHub takes 65,536 characters.
_LONGEST_TASK, _LONGEST_ANSWER, _FILES_SHOWN = 6000, 50_000, 30


def pull_request_body(report: Json, task: str, files: list[str]) -> str:
    """Agent text is quoted, so that it can mention nobody, close no issue and load no image."""
    facts, harness = dict(summary.facts(report)), obj(report.get("harness"))
    verdict = "Finished" if report.get("exit_code") == 0 else f"Unfinished ({code(summary.outcome(report))})"
    about = {"Agent": harness.get("name"), "Model": report.get("model"), "Run": report.get("run_id")}
    sections = {
        "Task": _quoted(task, _LONGEST_TASK),
        "Answer": _quoted(text(report.get("final_message")), _LONGEST_ANSWER) or "The agent gave none.",
        "Verification": prose(one_line(text(obj(report.get("verification")).get("detail")), 2000))
        or "No check was claimed or run.",
        "Changed tests": prose(facts.get("tests", "No existing test was changed or deleted.")),
        "Changed files": _list([code(one_line(path)) for path in files], _FILES_SHOWN),
        "Launches": prose(facts.get("launches", "")),
        "Wandering": prose(facts.get("wandered", "")),
        "Cost": code(facts["used"]) if "used" in facts else "No model request was made.",
    }
    parts = [
        f"{SUMMARY_MARK}\n**{verdict}.** {prose(summary.detail(report))}",
        *(f"## {title}\n\n{body}" for title, body in sections.items() if body),
        " · ".join(f"{name} {code(one_line(text(value)))}" for name, value in about.items() if value),
    ]
    return "\n\n".join(parts) + "\n"


def _quoted(words: str, longest: int) -> str:
    whole = printable(words).strip()
    rest = f"\n\n{len(whole) - longest:,} more characters are in the run's folder." if len(whole) > longest else ""
    return whole and fenced(whole[:longest]) + rest


def _list(items: list[str], most: int) -> str:
    rest = [f"and {len(items) - most:,} more"] if len(items) > most else []
    return "\n".join(f"- {item}" for item in items[:most] + rest)
