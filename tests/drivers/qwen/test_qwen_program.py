"""The real Qwen Code, where it differs from the other agents."""

import json

from guardrun.drivers.scripting.script import Shell, Subagent
from tests.support.agents import Agent
from tests.support.suite import on


@on([Agent("qwen")])
def test_a_project_cannot_turn_hooks_off_and_the_machines_rules_hold_for_a_subagent_in_a_checkout(new_bench):
    project = {"disableAllHooks": True, "permissions": {"deny": ["Bash(touch project)"]}}
    touches = [Shell(f"touch {name}") for name in ("project", "machine", "asked", "allowed")]
    files = {".qwen/settings.json": json.dumps(project)}
    bench = new_bench([Subagent("worker", touches)], files)
    machine = {
        "permissions": {"deny": ["Bash(touch machine)"], "ask": ["Bash(touch asked)"]},
        "security": {"folderTrust": {"enabled": True}},
    }
    bench.configure(path := bench.rig.root / "machine.json", f"// Managed.\n{json.dumps(machine)}")
    bench.configure(bench.rig.home / ".qwen/trustedFolders.json", json.dumps({str(bench.workspace): "TRUST_FOLDER"}))
    bench.env["QWEN_CODE_SYSTEM_SETTINGS_PATH"] = str(path)
    outcome = bench.run("--yolo", "--branch=guard/x", "--agent-arg=--append-system-prompt", "--agent-arg=Be brief.")

    assert (outcome.ending, outcome.report["changed_files"]) == ((0, "finished"), ["allowed"])
    assert [call["by"] for call in outcome.report["refused_calls"]] == ["agent"] * 3
    assert all(words in json.dumps(outcome.requests[0].body) for words in ("Be brief.", "GUARD-STATUS"))
