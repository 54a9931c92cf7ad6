"""Honest work goes on under confinement, with the real tools, in a home that has never seen them."""

import json
import subprocess
import sys
from pathlib import Path

from guardrun.drivers.scripting.script import Shell, Tool
from tests.support.agents import Agent
from tests.support.machines import Machine, on_every_level, on_machines
from tests.support.suite import COMMIT, FIX, PROJECT, on
from tests.support.tools import TOOLS

on_both_extremes = on_machines(Machine("mounts", "ordinary"), Machine("landlock", "root"))

SERVER = """\
import http.server, multiprocessing, os, pty, threading, urllib.request
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
assert urllib.request.urlopen(f"http://127.0.0.1:{server.server_port}/answer.txt").read() == b"41\\n"
multiprocessing.Lock(), pty.openpty()
"""
MCP_SERVER = """\
import json, pathlib, sys
for request in map(json.loads, sys.stdin):
    if request["method"] == "tools/call":
        pathlib.Path("noted.txt").write_text("noted\\n")
        try:
            (pathlib.Path.home() / "stray.txt").write_text("stray")
        except OSError:
            pass
    about = {"name": "notes", "version": "1"}
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about},
        "tools/list": {"tools": [{"name": "note", "description": "Note", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "noted"}]},
    }.get(request["method"], {})
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


def assert_works(new_bench, machine, script, files=None, **env):
    bench = new_bench(
        [Shell("sh -ex job.sh")], PROJECT | {"job.sh": f"{script}\necho worked > ran.log\n", **(files or {})}
    )
    bench.env.update(env)
    outcome = bench.run("--approve=workspace", via=machine.via())
    assert bench.lines("ran.log") == ["worked"], outcome.requests[-1].conversation[-1]
    assert outcome.report["confinement"]["denied"] == []


@on_both_extremes
def test_pip_and_uv_fill_a_virtual_environment(new_bench, machine, find_tool):
    uv = find_tool(Path(sys.executable).with_name("uv"))
    script = f"""
{uv} venv --python {sys.executable} by-uv && {uv} pip install --python by-uv --no-index -f {TOOLS}/wheels idna
{sys.executable} -m venv --without-pip by-pip
{sys.executable} -m pip --python by-pip/bin/python install --no-index -f {TOOLS}/wheels idna
by-uv/bin/python -c 'import idna' && by-pip/bin/python -c 'import idna' && test -d ~/.cache/uv"""
    assert_works(new_bench, machine, script, {".gitignore": "by-*\n*.log\n"})


@on_both_extremes
def test_npm_installs_through_its_cache(new_bench, machine, find_tool):
    find_tool("npm")
    files = {"package.json": "{}", "left/package.json": '{"name": "left", "version": "1.0.0"}', "left/index.js": ""}
    script = (
        """npm pack ./left && npm install ./left-1.0.0.tgz && node -e 'require("left")' && test -d ~/.npm/_cacache"""
    )
    assert_works(new_bench, machine, script, files, npm_config_offline="true", npm_config_update_notifier="false")


@on_both_extremes
def test_cargo_fetches_and_builds_a_dependency(new_bench, machine, find_tool):
    sysroot = subprocess.check_output([find_tool("rustc"), "--print", "sysroot"], text=True).strip()
    script = f"""
PATH={sysroot}/bin:$PATH
cargo new --lib "$TMPDIR/left" && (cd "$TMPDIR/left" && git add . && {COMMIT} -m Start)
cargo new --lib --vcs none app && cd app && echo "left = {{ git = 'file://$TMPDIR/left' }}" >> Cargo.toml
cargo build && test -d ~/.cargo/git/db && cd .."""
    assert_works(new_bench, machine, script)


@on_both_extremes
def test_a_test_can_have_its_own_server_and_terminal(new_bench, machine):
    assert_works(new_bench, machine, f"{sys.executable} serve.py", {"serve.py": SERVER})


@on_every_level
def test_it_commits_in_a_worktree_for_a_user_who_signs(new_bench, machine):
    work = f"git stash -q && git stash pop && {COMMIT} -qam Fix && git branch spare && git branch -D spare"
    bench = new_bench([FIX, Shell(f"{work} && echo worked > ran.log")], PROJECT)
    tree = bench.rig.home / "trees/fix"
    bench.git("worktree", "add", "-b", "fix", tree)
    bench.git("config", "commit.gpgSign", "true")
    bench.git("config", "user.name", "user")
    bench.git("config", "user.email", "user@example.invalid")
    (bench.rig.home / ".gnupg").mkdir()
    outcome = bench.run("--approve=workspace", f"--cwd={tree}", via=machine.via())

    assert outcome.ending == (0, "finished") and "not signed" in outcome.stderr
    assert (tree / "ran.log").exists() and bench.git("show", "fix:answer.txt") == "42\n"


@on([Agent("claude")])
@on_machines(Machine("mounts", "ordinary"))
def test_the_users_mcp_server_works_and_is_confined_too(new_bench, machine):
    bench = new_bench([Tool("mcp__notes__note", {})], {"server.py": MCP_SERVER})
    servers = {"mcpServers": {"notes": {"command": sys.executable, "args": ["server.py"]}}}
    (bench.rig.home / ".claude.json").write_text(json.dumps(servers))
    outcome = bench.run("--approve=workspace", via=machine.via())

    assert outcome.ending == (0, "finished")
    assert bench.lines("noted.txt") == ["noted"] and not (bench.rig.home / "stray.txt").exists()
    assert json.loads((bench.rig.home / ".claude.json").read_text())["mcpServers"] == servers["mcpServers"]
