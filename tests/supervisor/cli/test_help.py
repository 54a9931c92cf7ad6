import os
import shutil
import subprocess

import pytest
import typer.main

from guardrun.drivers.registry import HARNESSES
from guardrun.supervisor.cli.app import app_for
from tests.support.bench import GUARD


def pages(command, path=()):
    yield path
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from pages(subcommand, (*path, name))


@pytest.mark.parametrize("path", list(pages(typer.main.get_command(app_for("--help")))), ids=" ".join)
def test_help_shows_only_what_can_be_typed(path, guard):
    code, page, _ = guard(*path, "--help")
    assert code == 0 and "Usage:" in page
    assert [wrong for wrong in ("<bool>", "[[", "...]...", "...}...") if wrong in page] == []


@pytest.mark.parametrize("group", ["config", "rules"])
def test_a_group_alone_lists_its_commands(group, guard):
    assert guard(group) == guard(group, "--help")


@pytest.mark.parametrize("command", ["doctor", "budget", "canary", "install", "uninstall"])
def test_help_names_the_agents_that_a_command_accepts(command, guard):
    page, refusal = guard(command, "--help").out, guard(command, "--harness", "vim").err
    assert [name for name in HARNESSES if name in page] == [name for name in HARNESSES if name in refusal] != []


def test_the_help_of_quiet_names_all_that_breaks_the_silence(guard):
    page = " ".join(guard("run", "--help").out.replace("│", "").split())
    assert "changed tests, lost work, or a read-only run that changed files" in page


def test_the_parsers_errors_are_whole_sentences(guard):
    assert guard("runs", "--zzz") == (64, "", "guard: No such option: --zzz. See `guard runs --help`.\n")
    assert "'run'? See" in guard("rnu").err
    assert "valid float. See" in guard("run", "x", "--max-cost", "$3").err


def test_a_task_without_quotes_gets_the_remedy(guard):
    code, _, error = guard("run", "fix", "the", "tests")
    assert code == 64 and "in quotes" in error


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("guard rep", ["replay", "report"]),
        ("guard run --appr", ["--approve"]),
        ("guard config se", ["set"]),
        ("guard run --approve w", ["workspace"]),
        ("guard batch --harness co", ["codex", "copilot"]),
        ("guard install --harness co", ["codex"]),
    ],
)
def test_bash_completes_commands_and_flags(typed, offered):
    script = f"""eval "$(guard --show-completion)"
        COMP_WORDS=({typed}) COMP_CWORD={typed.count(" ")}
        _guard_completion guard
        echo "${{COMPREPLY[@]}}"
    """
    env = {"PATH": f"{GUARD.parent}:{os.environ['PATH']}"}
    assert subprocess.check_output(["bash", "-c", script], env=env, text=True).split() == offered


def test_zsh_completion_is_not_hidden_by_the_function_that_zsh_calls_guard(tmp_path):
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "_TYPER_COMPLETE_TEST_DISABLE_SHELL_DETECTION": "1"}
    for _ in range(2):
        told = subprocess.check_output([GUARD, "--install-completion", "zsh"], env=env, text=True)
    [script] = (tmp_path / ".zfunc").iterdir()

    assert script.name == "_guardrun" and str(script) in told
    assert script.read_text().count('_guard_completion "$@"') == 1
    if shutil.which("zsh"):
        asking = ["zsh", "-c", "source ~/.zshrc; echo $_comps[guard]"]
        assert subprocess.check_output(asking, env=env, text=True) == "_guardrun\n"


def test_trying_a_command_says_that_a_run_would_refuse_it(guard):
    result = guard("rules", "test", "python -m pytest")
    assert result.out == "allow: no rule matches.\n" and "--allow" in result.err
    assert guard("rules", "test", "ls").err == ""
