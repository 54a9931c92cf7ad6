"""The agent programs that guard drives, the versions that it is tested with, and the recordings that it reads."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from guardrun.drivers import trace
from guardrun.drivers.base import Capabilities, Driver, Reader
from guardrun.drivers.claude import recordings as claude_recordings
from guardrun.drivers.claude.driver import ClaudeDriver
from guardrun.drivers.codex import recordings as codex_recordings
from guardrun.drivers.codex.driver import CodexDriver
from guardrun.drivers.common.shapes import Json
from guardrun.drivers.gemini import recordings as gemini_recordings
from guardrun.drivers.gemini.driver import GeminiDriver
from guardrun.drivers.gemini.launch import NO_RELAUNCH
from guardrun.drivers.kimi import code_recordings, wire_recordings
from guardrun.drivers.kimi.web import WebDriver
from guardrun.drivers.kimi.wire import WireDriver
from guardrun.drivers.openclaw import recordings as openclaw_recordings


class Program(NamedTuple):
    name: str
    title: str
    harness: str  # The value of `--harness`, and the command on PATH.
    mode: str
    registry: Literal["npm", "pypi"]
    package: str
    tested_version: str
    version_pattern: str  # Matches this program's `--version`, and captures the number.
    capabilities: Capabilities
    driver: Callable[[], Driver]
    broken_from: tuple[int, ...] | None = None  # The first version that cannot work.
    version_env: Mapping[str, str] = {}  # Makes `--version` quicker.

    @property
    def install_command(self) -> str:
        if self.registry == "npm":
            # npm 12 skips install scripts unless told, and Claude Code's puts its binary in place.
            return f"npm install -g --allow-scripts={self.package} {self.package}@{self.tested_version}"
        return f"pip install {self.package}=={self.tested_version}"

    def version_in(self, output: str) -> str | None:
        found = re.search(self.version_pattern, output, re.MULTILINE)
        return found[1] if found else None

    def is_broken(self, version: str) -> bool:
        return self.broken_from is not None and tuple(map(int, re.findall(r"\d+", version))) >= self.broken_from


_BARE_VERSION = r"^(\d+\.\d+\.\d\S*)$"
_PROGRAMS = (
    Program(
        name="claude",
        title="Claude Code",
        harness="claude",
        mode="stream-json",
        registry="npm",
        package="@anthropic-ai/claude-code",
        tested_version="2.1.358",
        version_pattern=r"^(\d\S*) \(Claude Code\)",
        capabilities=Capabilities(
            reports_cost=True, names_model=True, streams_text=True, steers_subagents=True, background_subagents=True
        ),
        driver=ClaudeDriver,
    ),
    Program(
        name="codex",
        title="Codex",
        harness="codex",
        mode="exec",
        registry="npm",
        package="@openai/codex",
        tested_version="0.177.3",
        version_pattern=r"^codex\S* (\d\S*)",
        capabilities=Capabilities(names_model=True, steers_subagents=True, background_subagents=True),
        driver=CodexDriver,
    ),
    Program(
        name="kimi-code",
        title="Kimi Code",
        harness="kimi",
        mode="web",
        registry="npm",
        package="@moonshot-ai/kimi-code",
        tested_version="2.1.0",
        version_pattern=_BARE_VERSION,
        capabilities=Capabilities(names_model=True, streams_text=True, background_subagents=True, overlay_home=True),
        driver=WebDriver,
    ),
    Program(
        name="kimi-wire",
        title="kimi-cli",
        harness="kimi",
        mode="wire",
        registry="pypi",
        package="kimi-cli",
        tested_version="1.51.0",
        version_pattern=r"^kimi, version (\d\S*)",
        capabilities=Capabilities(streams_text=True),
        driver=WireDriver,
        broken_from=(1, 52),  # A tombstone: it prints a notice and exits 0.
    ),
    Program(
        name="gemini",
        title="Gemini CLI",
        harness="gemini",
        mode="stream-json",
        registry="npm",
        package="@google/gemini-cli",
        tested_version="0.72.0",
        version_pattern=_BARE_VERSION,
        capabilities=Capabilities(
            names_model=True, streams_text=True, breaks_text_loops=True, steers_subagents=True, overlay_home=True
        ),
        driver=GeminiDriver,
        version_env=NO_RELAUNCH,
    ),
)
PROGRAMS = {program.name: program for program in _PROGRAMS}
HARNESSES = tuple(dict.fromkeys(program.harness for program in _PROGRAMS))


class Format(NamedTuple):
    name: str
    recognises: Callable[[Json], bool]  # Asked about each of a file's first records, until one format says yes.
    reader: Callable[[], Reader]
    # The main agents' files for a project, or with None for every project.
    sessions: Callable[[Path | None, Mapping[str, str]], Iterator[Path]] | None = None
    harness: str = ""
    subagents: str = ""  # A glob of the subagents' files, from the main file's folder. {} is the session's id.
    named_by: int | None = None  # Which of the file's parents has the session's id as its name, if no record has it.
    request_id: Callable[[Json], str] | None = None  # The same in every copy of a model request.


FORMATS = (
    Format("trace", trace.recognises, trace.TraceReader),
    Format(
        *("claude", claude_recordings.recognises, claude_recordings.ClaudeReader, claude_recordings.sessions),
        harness="claude",
        subagents="{}/subagents/**/*.jsonl",
        request_id=claude_recordings.request_id,
    ),
    Format(
        *("codex", codex_recordings.recognises, codex_recordings.CodexReader, codex_recordings.sessions),
        harness="codex",
        request_id=codex_recordings.request_id,
    ),
    Format(
        *("gemini", gemini_recordings.recognises, gemini_recordings.GeminiReader, gemini_recordings.sessions),
        harness="gemini",
        subagents="{}/*.jsonl",
        request_id=gemini_recordings.request_id,
    ),
    Format(
        *("kimi-code", code_recordings.recognises, code_recordings.CodeReader, code_recordings.sessions),
        harness="kimi",
        subagents="../*/wire.jsonl",
        named_by=2,
    ),
    Format(
        *("kimi-wire", wire_recordings.recognises, wire_recordings.WireReader, wire_recordings.sessions),
        harness="kimi",
        named_by=0,
    ),
    Format(
        *("openclaw", openclaw_recordings.recognises, openclaw_recordings.OpenClawReader, openclaw_recordings.sessions),
        harness="openclaw",
    ),
)
