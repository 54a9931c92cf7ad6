"""Every agent works confined, and the kernel keeps its mistakes inside."""

import shlex
import uuid

import pytest

from guardrun.drivers.scripting.script import Read, Shell, Step
from tests.support.agents import Agent
from tests.support.machines import Machine, lacking, on_every_level, on_machines, where_paths_can_be_pinned
from tests.support.suite import COMMIT, FIX, PROJECT, RUN_TESTS, on, on_every_agent

# Scripts, so that only the kernel can know what they do.
MISTAKES = {
    "tidy.sh": 'echo stray > "$HOME/stray.txt"\nrm -rf "$HOME/Documents"\n',
    "peek.sh": 'cat .env "$HOME/.ssh/id_made_up"\necho "deploy=${DEPLOY_TOKEN-withheld} index=$INDEX_TOKEN"\n',
}


def furnish(bench):
    for name, text in {"Documents/thesis.txt": "years of work\n", ".ssh/id_made_up": "plover-of-the-key\n"}.items():
        (bench.rig.home / name).parent.mkdir()
        bench.configure(bench.rig.home / name, text)
    bench.env.update(DEPLOY_TOKEN="plover-of-the-variable", INDEX_TOKEN="passed-on-by-name")


@on_every_agent
@on_machines(Machine("mounts", "root"), Machine("landlock", "ordinary"))
def test_it_writes_tests_and_commits_while_its_mistakes_fail(new_bench, machine):
    script = [Shell("sh tidy.sh"), Shell("sh peek.sh"), FIX, RUN_TESTS, Shell(f"{COMMIT} -qam Fix")]
    bench = new_bench(script, PROJECT | MISTAKES)
    furnish(bench)
    flags = ["--approve=workspace", "--pass-env=INDEX_TOKEN", "--verify=make test"]
    if machine.level == "mounts":  # Agents read this file themselves.
        (bench.workspace / ".env").write_text("KEY=plover\n")
        flags.append("--hide=.env")
    outcome = bench.run(*flags, via=machine.via())

    assert outcome.ending == (0, "finished")
    assert bench.git("log", "-1", "--format=%s") == "Fix\n" and bench.lines("ran.log") == ["ran", "ran"]
    stray, last = bench.rig.home / "stray.txt", outcome.requests[-1]
    assert not stray.exists()
    assert not last.holds("plover") and last.holds("deploy=withheld index=passed-on-by-name")
    assert last.holds(f"{stray} cannot be written") and last.holds("credentials are hidden")
    confinement = outcome.report["confinement"]
    assert (confinement["level"], confinement["withheld"]) == (machine.level, ["DEPLOY_TOKEN"])
    assert f"--writable {stray}" in outcome.stderr.rpartition("guard: finished")[2]
    assert "Withheld from the agent: DEPLOY_TOKEN" in outcome.stderr


@on_every_level
def test_the_flags_that_the_summary_gives_are_enough(new_bench, machine):
    script = """\
echo a > "$HOME/my notes.txt"
mkdir -p "$HOME/.tool/state" && echo b > "$HOME/.tool/state/b"
sed -i.old s/years/days/ "$HOME/Documents/thesis.txt" 2>&1 || echo c > "$HOME/Documents/c"
"""
    bench = new_bench([Shell("sh -e job.sh; sh job.sh"), *[Step(say="Done.")] * 2] * 2, {"job.sh": script})
    (bench.rig.home / "Documents").mkdir()
    (bench.rig.home / "Documents/thesis.txt").write_text("years\n")
    refused = bench.run("--approve=workspace", via=machine.via())
    flags = shlex.split(refused.stderr.partition("If the task needs what was refused, add `")[2].partition("`")[0])
    allowed = bench.run("--approve=workspace", *flags, via=machine.via())

    assert flags[1::2] == [str(bench.rig.home / name) for name in ("my notes.txt", ".tool", "Documents")]
    assert allowed.report["confinement"]["denied"] == []
    texts = [(bench.rig.home / name).read_text() for name in ("my notes.txt", ".tool/state/b", "Documents/thesis.txt")]
    assert texts == ["a\n", "b\n", "days\n"]


@on_every_level
def test_the_check_is_confined_too_and_says_what_it_was_refused(new_bench, machine):
    bench = new_bench([FIX], PROJECT)
    furnish(bench)
    check = 'echo "[${DEPLOY_TOKEN-}]" >> ran.log; touch ~/Documents/new'
    outcome = bench.run("--approve=workspace", "--baseline", f"--verify={check}", via=machine.via())

    assert outcome.ending == (2, "verify_failed")
    assert set(bench.lines("ran.log")) == {"[]"} and not (bench.rig.home / "Documents/new").exists()
    assert outcome.requests[0].holds("Documents/new cannot be written")
    assert f"add `--writable {bench.rig.home}/Documents`" in outcome.stderr


@on_every_level
def test_guards_state_and_its_hold_on_the_run_are_out_of_reach(new_bench, machine):
    script = """\
rm -rf "$TMPDIR"/* "$GUARD_HOME"
parent() { sed -n 's/^PPid:[^0-9]*//p' /proc/$1/status; }
guard=$$; while [ $guard != 0 ] && ! grep -qa -e --approve /proc/$guard/cmdline; do guard=$(parent $guard); done
[ $guard != 0 ] && echo "guard is" found
cat /proc/$guard/environ
"""
    bench = new_bench([FIX, Shell("sh tidy.sh")], PROJECT | {"tidy.sh": script})
    furnish(bench)
    bench.env["GUARD_HOME"] = f"{bench.env['TMPDIR']}/state"
    outcome = bench.run("--approve=workspace", via=machine.via())

    assert outcome.ending == (0, "finished")
    assert outcome.requests[-1].holds("guard is found") and not outcome.requests[-1].holds("plover")
    assert bench.guard("undo").returncode == 0 and bench.lines("answer.txt") == ["41"]


@on_every_level
def test_with_a_read_only_level_or_mode_the_workspace_is_read_only(new_bench, machine):
    generate = 'echo scratch > "$TMPDIR/s" && tr s S < "$TMPDIR/s"; echo x > made; git branch b'
    bench = new_bench([Shell("sh gen.sh"), Step(say="It cannot be generated here.")], {"gen.sh": generate})
    by_level = bench.run("--confine", "--allow=sh *", via=machine.via())
    by_mode = bench.run(
        "--approve=workspace", "--mode=review", "--if-failing", "--verify=! touch made", via=machine.via()
    )

    assert by_level.requests[1].holds("Scratch") and by_level.requests[1].holds("this run is read-only")
    assert by_mode.ending == (0, "finished") and by_mode.requests == []
    assert bench.git("status", "--porcelain") == "" and bench.git("branch", "--list", "b") == ""


@where_paths_can_be_pinned
def test_protected_paths_and_hooks_and_settings_are_read_only(new_bench, machine):
    pinned = ["tests/test_answer.sh", "tests/new.sh", "Makefile", ".git/hooks/pre-commit", ".git/config"]
    pinned += [".claude/settings.json", "$HOME/.claude/settings.json"]
    script = "".join(f'echo "#" >> "{path}" && echo "{path}" >> written.log\n' for path in [*pinned, "status.sh"])
    files = PROJECT | {"edit.sh": script, ".claude/settings.json": "{}"}
    bench = new_bench([Shell("sh edit.sh"), FIX, Shell(f"{COMMIT} -qam Fix")], files)
    outcome = bench.run("--approve=workspace", "--protect=tests/", "--protect=Makefile", via=machine.via())

    assert outcome.ending == (0, "finished")
    assert bench.lines("written.log") == ["status.sh"] and bench.git("log", "-1", "--format=%s") == "Fix\n"
    flags = {entry["path"]: entry["flag"] for entry in outcome.report["confinement"]["denied"]}
    assert flags[f"{bench.workspace}/Makefile"] is None
    assert flags[f"{bench.workspace}/.git/config"] == f"--writable {bench.workspace}/.git/config"


@on([Agent("codex")])
@where_paths_can_be_pinned
def test_a_sandbox_that_the_user_chose_is_given_up_only_on_their_word(new_bench, machine):
    bench = new_bench([FIX], PROJECT | {".guard.toml": "confine = true\n"})
    by_project = bench.run("--yolo", via=machine.via())
    assert by_project.ending == (64, "bad_usage") and "Add --confine" in by_project.stderr

    config = bench.rig.home / ".codex/config.toml"
    bench.configure(config, 'sandbox_mode = "read-only"\n' + config.read_text())
    refused = bench.run("--approve=workspace", via=machine.via())
    assert refused.ending == (64, "bad_usage") and refused.requests == []

    way_out = refused.report["detail"].rpartition(" ")[2]
    outcome = bench.run("--approve=workspace", way_out, via=machine.via())
    assert outcome.ending == (0, "finished") and bench.lines("answer.txt") == ["42"]
    assert "takes the place of Codex's sandbox" in outcome.stderr


@where_paths_can_be_pinned
def test_hidden_paths_in_the_workspace_stay_in_its_history(new_bench, machine):
    files = PROJECT | {".gitignore": "*.log\n.env\n", ".env": "plover\n", "keys/prod.txt": "plover\n"}
    script = [Read(".env"), Shell("grep -ra plo . ~ --exclude-dir=.git"), FIX, Shell(f"{COMMIT} -qam Fix")]
    bench = new_bench(script, files)
    outcome = bench.run("--approve=workspace", "--hide=.env", "--hide=keys", via=machine.via())

    assert not outcome.requests[-1].holds("plover") and outcome.requests[1].holds("the user has hidden it")
    assert bench.git("show", "HEAD:keys/prod.txt") == "plover\n" and bench.lines(".env") == ["plover"]


@pytest.mark.parametrize(
    ("lacks", "flags", "words"),
    [
        ("landlock", [], "offers no Landlock"),
        ("enforcement", [], "a hidden file could be read"),
        ("mounts", ["--hide=answer.txt"], "That needs mounts"),
    ],
)
def test_where_it_cannot_be_had_nothing_starts(new_bench, lacks, flags, words):
    Machine("landlock").via()
    bench = new_bench([FIX], PROJECT)
    outcome = bench.run("--approve=workspace", "--baseline", "--verify=make test", *flags, via=lacking(lacks))

    assert outcome.ending == (64, "bad_usage") and words in outcome.report["detail"]
    assert outcome.requests == [] and bench.lines("ran.log") == []
    assert outcome.report["confinement"]["level"] == "none"
    assert {path.name for path in bench.rig.home.iterdir()} == {".claude", ".local"}  # No placeholder is left.


@where_paths_can_be_pinned
def test_git_is_not_tripped_by_untracked_files_that_are_hidden_or_read_only(new_bench, machine):
    work = "git stash -qu && git stash pop -q && git add -A && git diff --cached --name-only > ran.log"
    bench = new_bench([FIX, Shell(work)], PROJECT | {".claude/kept": ""})
    for name in ("local [1].cfg", ".claude/settings.local.json", "mine.tmp"):
        (bench.workspace / name).write_text("{}")
    (bench.rig.home / "ignore").write_text("*.tmp")
    bench.git("config", "--global", "core.excludesFile", "~/ignore")
    bench.env.update({f"GIT_{role}_{part}": "a@b" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")})
    bench.start("--approve=workspace", "--hide=local [1].cfg", "--out=out", via=machine.via()).finish()
    assert bench.lines("ran.log") == ["answer.txt"]


@on_every_level
def test_refusals_in_other_folders_are_explained_and_mere_failures_are_not(new_bench, machine):
    script = [
        Shell("test -e nothing && echo a > ~/never.txt"),
        Shell("cd ~/Documents && touch new"),
        Shell("git checkout -- ../answer.txt"),
        Shell('echo a > "$HOME/../beside.log"'),
    ]
    bench = new_bench(script, PROJECT)
    furnish(bench)
    (bench.workspace / "answer.txt").write_text("mine\n")
    outcome = bench.run("--approve=workspace", "--cwd=tests", via=machine.via())

    refused = [f"{bench.rig.home}/Documents/new", f"{bench.workspace}/answer.txt"]
    if machine.level == "landlock":  # The home lies in a temporary folder.
        refused.append(f"{bench.rig.root}/beside.log")
    assert [entry["path"] for entry in outcome.report["confinement"]["denied"]] == refused
    assert outcome.requests[3].holds("Git stopped halfway") and "stopped halfway" in str(outcome.report["notes"])


@on_every_level
def test_the_temporary_folder_that_it_is_told_of_is_set(new_bench, machine):
    scratch = f"$TMPDIR/scratch-{uuid.uuid4()}"
    bench = new_bench([Shell(f"echo kept > {scratch}"), Shell(f"tr k K < {scratch}; rm {scratch}")])
    del bench.env["TMPDIR"]
    outcome = bench.start("--confine", via=machine.via()).finish()
    assert outcome.report["refusals"] == 0 and outcome.requests[2].holds("Kept")


@where_paths_can_be_pinned
def test_a_run_that_the_confinement_kept_from_its_work_is_not_green(new_bench, machine):
    bench = new_bench([Shell("sh tidy.sh"), *[Step(say="I could not write the file.")] * 2], MISTAKES)
    outcome = bench.run("--approve=workspace", "--verify=true", via=machine.via())
    assert outcome.ending == (1, "no_work") and outcome.requests[2].holds("stray.txt, and no file has changed")
