"""An npm package names its version, and anything in doubt is left to `--version`."""

import json

import pytest

from guardrun.drivers.registry import PROGRAMS
from guardrun.supervisor.live.process.npm_package import installed_version

MANIFEST = {"version": "0.80.1", "bin": {"gemini": "./bundle/gemini.js"}}


def install(folder, manifest, script="#!/bin/sh\n"):
    package = folder / "node_modules" / "@google" / "gemini-cli"
    (package / "bundle").mkdir(parents=True)
    (package / "package.json").write_text(manifest if isinstance(manifest, str) else json.dumps(manifest))
    (package / "bundle" / "gemini.js").write_text(script)
    (package / "bundle" / "gemini.js").chmod(0o755)
    (folder / "agent").symlink_to(package / "bundle" / "gemini.js")
    return str(folder / "agent")


def test_only_the_packages_own_program_gets_its_version(tmp_path):
    command = install(tmp_path, MANIFEST)
    found = {name: installed_version(program, command) for name, program in PROGRAMS.items()}
    assert found == dict.fromkeys(PROGRAMS) | {"gemini": "0.80.1"}


@pytest.mark.parametrize(
    "manifest", ["{", "[]", {}, MANIFEST | {"version": 1}, MANIFEST | {"bin": "x"}, MANIFEST | {"bin": {"gemini": "x"}}]
)
def test_a_manifest_that_does_not_vouch_for_the_command_gives_none(tmp_path, manifest):
    assert installed_version(PROGRAMS["gemini"], install(tmp_path, manifest)) is None


@pytest.mark.parametrize(("has_node", "code", "said"), [(True, 1, "0.80.1"), (False, 127, "cannot run")])
def test_a_run_asks_for_the_version_only_where_node_is_missing(new_bench, tmp_path, has_node, code, said):
    command = install(tmp_path, MANIFEST, script="#!/usr/bin/env node\n")
    if has_node:
        (tmp_path / "node").write_text("#!/bin/sh\nexit 9\n")
        (tmp_path / "node").chmod(0o755)
    bench = new_bench()
    bench.env["PATH"] = str(tmp_path)
    done = bench.guard("run", "--harness", "gemini", "--agent-path", command, "Go.")

    assert done.returncode == code and said in done.stderr, done.stderr
