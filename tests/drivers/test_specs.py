"""All that guard knows about an agent is in that agent's folder, behind a spec that is quick to import."""

import re
import subprocess
import sys

import pytest

from guardrun.drivers.registry import FORMATS, PROGRAMS, SPECS, dialect_for
from tests.support.agents import CHECKOUT

SHARED_FOLDERS = {"acp", "common", "scripting"}


def test_every_agents_folder_is_registered():
    folders = {path.parent.name for path in CHECKOUT.glob("drivers/*/__init__.py")}
    assert folders - SHARED_FOLDERS == set(SPECS)


def test_no_agent_is_named_outside_the_drivers():
    names = [name for spec in SPECS.values() for name in (spec.name, *spec.process_names)]
    pattern = re.compile("|".join(map(re.escape, names)), re.IGNORECASE)
    files = [path for folder in ("supervisor", "reports") for path in (CHECKOUT / folder).rglob("*")]
    sources = [path for path in files if path.suffix in (".py", ".html", ".js", ".css")]
    assert len(sources) > 100
    named = [
        f"{path.relative_to(CHECKOUT)}: {line.strip()}"
        for path in sources
        for line in [path.name, *path.read_text().splitlines()]
        if pattern.search(line)
    ]
    assert not named


def test_the_registry_imports_nothing_of_an_agent_but_its_spec():
    script = "import sys, guardrun.drivers.registry; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, text=True, check=True).stdout
    ours = set(re.findall(r"guardrun\.drivers\.(\S+)", loaded))
    assert ours == {"registry", "spec", "events", *SPECS, *(f"{name}.spec" for name in SPECS)}


@pytest.mark.parametrize("spec", SPECS.values(), ids=SPECS)
def test_the_parts_of_a_spec_agree(spec):
    programs = {program.name for program in spec.programs}
    assert all(PROGRAMS[name].harness == spec.name for name in programs)
    assert set(spec.recipes()) == programs
    assert spec.name in {known.harness for known in FORMATS}
    if spec.takes_hooks:
        assert spec.dialect().harness == spec.name
        assert {site.program for site in spec.dialect().sites} == programs


@pytest.mark.parametrize(
    ("harness", "payload"),
    [
        ("claude", {"transcript_path": "/p/1.jsonl", "tool_use_id": "1"}),
        ("codex", {"transcript_path": "/p/rollout-1.jsonl", "tool_use_id": "1"}),
        ("kimi", {"tool_call_id": "1"}),
        ("gemini", {"timestamp": "2026-01-01T00:00:00Z"}),
    ],
)
def test_a_payload_is_told_from_the_dialect_that_it_copied(harness, payload):
    assert dialect_for(payload).harness == harness


@pytest.mark.parametrize(
    ("version", "is_too_old"),
    [
        *((old, True) for old in ("1.9.0", "0.99.99", "1.10", "1.10.2-alpha.3", "1.10.2rc1", "1.10.1+build.99")),
        *((new, False) for new in ("1.10.2", "1.10.10", "1.11.0-nightly.1", "2", "1.10.2+abc", "1.10.2-linux-x64")),
        *((unknown, False) for unknown in (None, "", "dev", "0.0.0", "0.0.0-dev", "9" * 5000)),
    ],
    ids=lambda value: str(value)[:20],
)
def test_versions_compare_as_numbers(version, is_too_old):
    assert PROGRAMS["codex"]._replace(lowest_version="1.10.2").is_too_old(version) is is_too_old


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_the_tested_version_is_not_refused(program):
    assert not program.is_too_old(program.tested_version) and not program.is_broken(program.tested_version)
