"""The manual's commands, settings, code and links are checked against the product."""

import json
import re
import shlex
from pathlib import Path

import pytest
import typer.main
import yaml

from guardrun.drivers.registry import PROGRAMS
from guardrun.reports.endings import EXIT_CODES
from guardrun.supervisor.batch import taskfile
from guardrun.supervisor.cli.app import app_for
from guardrun.supervisor.config import layers

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = typer.main.get_command(app_for("--help"))
FENCE = re.compile(r"(?ms)^ *```(\w*)\n(.*?)^ *```")


def blocks(*languages):
    return [
        pytest.param(body, id=f"{page.name}-{index}")
        for page in PAGES
        for index, (language, body) in enumerate(FENCE.findall(page.read_text()))
        if language in languages
    ]


def commands_in(page):
    source = page.read_text()
    lines = [
        line
        for language, body in FENCE.findall(source.replace("\\\n", ""))
        if language in ("sh", "console")
        for line in body.split("\n")
    ]
    found = [line.removeprefix("$ ") for line in lines] + re.findall(r"`([^`\n]+)`", FENCE.sub("", source))
    return [command for command in found if command.startswith("guard ")]


def unknown_in(line):
    """The words of a command line, or of its synopsis, that guard would not accept."""
    words = shlex.split(re.sub(r"\\?\||[\[\]]", " ", line), comments=True)[1:]
    command = COMMANDS
    while words and hasattr(command, "commands") and not words[0].startswith("-"):
        if words[0] not in command.commands:
            return words[:1]
        command = command.commands[words.pop(0)]
    options = {"--help", *(name for parameter in command.params for name in parameter.opts)}
    return [word for word in words if re.match(r"--\w", word) and word.partition("=")[0] not in options]


def test_a_wrong_command_or_flag_would_be_noticed():
    assert unknown_in("guard config shw") == ["shw"]
    assert unknown_in('guard run "x" --max-step 3 --yolo') == ["--max-step"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_flag_exists(page):
    assert {line: unknown for line in commands_in(page) if (unknown := unknown_in(line))} == {}


def test_every_command_and_ending_is_in_the_manual():
    manual = "\n".join(page.read_text() for page in PAGES)
    assert [name for name in COMMANDS.commands if f"guard {name}" not in manual] == []
    assert [reason for reason in EXIT_CODES if f"`{reason}`" not in (ROOT / "docs/reports.md").read_text()] == []


def test_the_table_of_versions_and_credentials_is_that_of_the_specs():
    page = (ROOT / "docs/agents.md").read_text()
    table = page.partition("| Program | Credential variable |")[2].partition("\n\n")[0]
    assert table.splitlines()[2:] == [
        f"| {each.title} | {' or '.join(f'`{name}`' for name in each.key_variables) or 'none'}"
        f" | {each.lowest_version} | {each.tested_version} |"
        for each in PROGRAMS.values()
    ]


def test_every_input_and_output_of_the_action_is_on_its_page():
    action, page = yaml.safe_load((ROOT / "action.yml").read_text()), (ROOT / "docs/unattended.md").read_text()
    assert [name for name in (*action["inputs"], *action["outputs"]) if f"`{name}`" not in page] == []


def test_every_key_of_the_report_is_on_its_page():
    schema, page = json.loads((ROOT / "docs/report.schema.json").read_text()), (ROOT / "docs/reports.md").read_text()
    assert [name for name in schema["properties"] if f"`{name}`" not in page] == []


@pytest.mark.parametrize("example", blocks("toml"))
def test_settings_examples_load(example, tmp_path):
    if "[[tasks]]" in example:
        (tmp_path / "tasks.toml").write_text(example)
        assert taskfile.read(tmp_path / "tasks.toml").entries
        return
    layer = layers.text_layer(example, "the example")
    assert layer.values and layers.merge([layer]).warnings == ()


@pytest.mark.parametrize("example", blocks("python"))
def test_python_examples_run_and_check_their_own_result(example):
    assert "assert " in example
    exec(example, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def anchors(path):
        headings = re.findall(r"(?m)^#+ (.+)$", FENCE.sub("", path.read_text()))
        return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

    assert len(set(anchors(page))) == len(anchors(page)), "Two headings share an anchor."
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []
