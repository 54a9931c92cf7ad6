"""A small stand-in for Claude Code: its two-way stream-json and hook callbacks, with the standard library alone.

It asks the scripted model at $ANTHROPIC_BASE_URL what to do and really runs the tools, one at a time and subagents
in the foreground. `--fault MOMENT:ACTION[:ARGUMENT]` adds what a real CLI cannot be made to do. The moments are
`start` (before the handshake), `step` (after the first tool results) and `result`; `FaultPlan` has the actions.
"""

from __future__ import annotations

import argparse
import json
import os
import queue
import signal
import sys
import threading
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT, Popen, run
from typing import Any, NoReturn
from urllib.parse import urlsplit

Json = dict[str, Any]

VERSION = "2.1.358"
TOOLS = ["Agent", "Bash", "Edit", "Read", "Write"]
ERROR_NAMES = {401: "authentication_failed", 429: "rate_limit"}
USAGE_NAMES = {
    "input_tokens": "inputTokens",
    "output_tokens": "outputTokens",
    "cache_read_input_tokens": "cacheReadInputTokens",
    "cache_creation_input_tokens": "cacheCreationInputTokens",
}
DOLLARS_PER_TOKEN = 3e-6
COMPACTS_AT = 167_000  # Only ever said: it does not compact.


class TurnOver(Exception):
    """Unwinds a turn that ends early, carrying the fields of its `result`."""

    def __init__(self, terminal_reason: str, **fields: object) -> None:
        self.fields = {"terminal_reason": terminal_reason, **fields}


class FaultPlan:
    """The faults to strike, and when. Each public method but `strike` is an action."""

    def __init__(self, specs: list[str]) -> None:
        self._waiting = [spec.split(":", 2) for spec in specs]
        self.hooks_silent = self.deaf = self.raw = False
        self.max_retries = 10

    def strike(self, now: str) -> None:
        due = [spec for spec in self._waiting if spec[0] == now]
        self._waiting = [spec for spec in self._waiting if spec[0] != now]
        for _, action, *argument in due:
            getattr(self, action.replace("-", "_"))(*argument)

    def hang(self) -> NoReturn:
        self.deaf = True
        for polite in (signal.SIGINT, signal.SIGTERM):
            signal.signal(polite, signal.SIG_IGN)
        while True:
            signal.pause()

    def die(self, last_words: str) -> NoReturn:
        print(last_words, file=sys.stderr, flush=True)
        os._exit(1)

    def exit(self) -> NoReturn:
        os._exit(0)

    def emit(self, path: str) -> None:
        _write(Path(path).read_bytes())

    def endless_line(self) -> NoReturn:
        self.deaf = True
        while True:
            _write(b"x" * 2**20)
            time.sleep(0.01)

    def raw_text(self) -> None:
        """Stop escaping: U+2028 goes out as it is, and U+DCFF as the byte 0xFF."""
        self.raw = True

    def retry_forever(self) -> None:
        self.max_retries = 10**9

    def stop_reading(self) -> None:
        self.deaf = True

    def silence_hooks(self) -> None:
        self.hooks_silent = True

    def leave_daemon(self) -> None:
        """One that has its own session, ignores TERM and holds our stdout."""
        run(["sh", "-c", "trap '' TERM; sleep 600 &"], start_new_session=True, check=True)

    def grow(self, megabytes: str) -> NoReturn:
        ballast = []
        for _ in range(int(megabytes) // 10):
            ballast.append(b"x" * 10 * 2**20)
            time.sleep(0.02)
        self.hang()


def _write(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


class Host:
    """The supervisor's end of the pipes. A thread reads it, so that control requests are answered mid-turn."""

    def __init__(self, session_id: str, model: str, faults: FaultPlan) -> None:
        self.session_id, self.model, self.faults = session_id, model, faults
        self.prompts: queue.SimpleQueue[Json | None] = queue.SimpleQueue()
        self.usage: Counter[str] = Counter(dict.fromkeys(USAGE_NAMES.values(), 0))
        self._replies: queue.SimpleQueue[Json] = queue.SimpleQueue()
        self._hooks: Json = {}
        self._writing = threading.Lock()

    def send(self, kind: str, **fields: object) -> None:
        frame = {"type": kind, **fields, "session_id": self.session_id}
        line = json.dumps(frame, ensure_ascii=not self.faults.raw, separators=(",", ":")) + "\n"
        # An interrupt must not cut a frame in two.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        with self._writing:
            _write(line.encode(errors="surrogateescape"))
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def hook(self, event: str, **fields: object) -> Json:
        if self.faults.hooks_silent or event not in self._hooks:
            return {}
        payload = {"hook_event_name": event, "session_id": self.session_id, "cwd": os.getcwd(), **fields}
        request = {"subtype": "hook_callback", "callback_id": self._hooks[event][0]["hookCallbackIds"][0]}
        request_id = str(uuid.uuid4())
        self.send("control_request", request_id=request_id, request={**request, "input": payload})
        while (reply := self._replies.get())["request_id"] != request_id:
            pass  # a late answer to a callback that was interrupted
        return reply.get("response") or {}

    @property
    def cost(self) -> float:
        return self.usage.total() * DOLLARS_PER_TOKEN

    def listen(self) -> None:
        # Not sys.stdin, whose lock this thread would hold while the interpreter exits.
        with open(0, "rb", closefd=False) as stdin:
            while not self.faults.deaf and (line := stdin.readline()):
                self._receive(json.loads(line))
        if not self.faults.deaf:
            self.prompts.put(None)

    def _receive(self, frame: Json) -> None:
        if frame["type"] == "user":
            self.prompts.put(frame)
        elif frame["type"] == "control_response":
            self._replies.put(frame["response"])
        elif not self.faults.deaf:
            request = frame["request"]
            self.send("control_response", response={"request_id": frame["request_id"], **self._control(request)})
            if request["subtype"] == "interrupt":
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)

    def _control(self, request: Json) -> Json:
        answer: Json
        match request["subtype"]:
            case "initialize":
                self._hooks = request.get("hooks") or {}
                answer = {"claude_code_version": VERSION, "pid": os.getpid(), "hooks_applied": True}
            case "get_usage":
                answer = {"session": {"model_usage": {self.model: self.usage}, "total_cost_usd": self.cost}}
            case "get_context_usage":
                answer = {"autoCompactThreshold": COMPACTS_AT}
            case "interrupt":
                answer = {"still_queued": [], "cancelled": []}
            case _:
                return {"subtype": "error", "error": "Unsupported request", "error_code": "unsupported_request"}
        return {"subtype": "success", "response": answer}


class Dialogue:
    """The loop of the main agent, or of the subagent that the call `parent` started."""

    def __init__(self, host: Host, parent: str | None = None) -> None:
        self.host, self.parent = host, parent
        self.identity = {"agent_id": f"agent-{parent}", "agent_type": "general-purpose"} if parent else {}
        self.messages: list[Json] = []

    def answer(self, prompt: str | list[Json]) -> str:
        content = prompt
        while True:
            self.messages.append({"role": "user", "content": content})
            blocks = self._ask_model()
            self.messages.append({"role": "assistant", "content": blocks})
            if calls := [block for block in blocks if block["type"] == "tool_use"]:
                content = self._use_tools(calls)
                self.host.faults.strike("step")
                continue
            text = "".join(block.get("text", "") for block in blocks)
            verdict = {} if self.parent else self.host.hook("Stop", last_assistant_message=text, background_tasks=[])
            if verdict.get("decision") != "block":
                return text
            content = verdict["reason"]

    def _ask_model(self) -> list[Json]:
        message: Json = {}
        blocks: list[Json] = []
        for event in self._model_events():
            if event["type"] == "message_start":
                message = event["message"]
            elif event["type"] == "content_block_start":
                blocks.append(dict(event["content_block"]))
            elif event["type"] == "content_block_delta":
                _extend(blocks[-1], event["delta"])
            elif event["type"] == "content_block_stop":
                self._tell("assistant", {**message, "content": blocks[-1:]})
            elif event["type"] == "message_delta":
                self.host.usage.update({USAGE_NAMES[name]: count for name, count in event["usage"].items()})
            if not self.parent:
                self.host.send("stream_event", event=event, api_message_id=message["id"], parent_tool_use_id=None)
        return blocks

    def _model_events(self) -> Iterator[Json]:
        tools = [{"name": name} for name in TOOLS]
        body = json.dumps({"model": self.host.model, "stream": True, "tools": tools, "messages": self.messages})
        max_retries = self.host.faults.max_retries
        for attempt in range(1, max_retries + 2):
            if not self.parent:
                self.host.send("system", subtype="status", status="requesting")
            with closing(HTTPConnection(urlsplit(os.environ["ANTHROPIC_BASE_URL"]).netloc)) as connection:
                connection.request("POST", "/v1/messages", body)
                response = connection.getresponse()
                if response.status == 200:
                    yield from (json.loads(line[5:]) for line in response if line.startswith(b"data:"))
                    return
                reason = f"API Error: {response.status} {json.load(response)['error']['message']}"
            if attempt > max_retries or response.getheader("retry-after"):
                break
            error = {"error": ERROR_NAMES.get(response.status, "server_error"), "error_status": response.status}
            self.host.send("system", subtype="api_retry", attempt=attempt, max_retries=max_retries, **error)
            time.sleep(0.1)
        raise TurnOver("api_error", is_error=True, api_error_status=response.status, result=reason)

    def _use_tools(self, calls: list[Json]) -> list[Json]:
        results, batch, advice = [], [], []
        for call in calls:
            named = {"tool_name": call["name"], "tool_input": call["input"], "tool_use_id": call["id"]}
            verdict = self.host.hook("PreToolUse", **named, **self.identity).get("hookSpecificOutput", {})
            if verdict.get("permissionDecision") == "deny":
                output, failed = f"PreToolUse:{call['name']} hook error: {verdict['permissionDecisionReason']}", True
            else:
                output, failed = self._run(call)
            result = {"type": "tool_result", "tool_use_id": call["id"], "content": output, "is_error": failed}
            self._tell("user", {"role": "user", "content": [result]})
            results.append(result)
            batch.append({**named, "tool_response": output})
            advice.append(verdict.get("additionalContext"))
        verdict = self.host.hook("PostToolBatch", tool_calls=batch, **self.identity)
        if verdict.get("continue") is False:
            raise TurnOver("hook_stopped")
        advice.append(verdict.get("hookSpecificOutput", {}).get("additionalContext"))
        return results + [{"type": "text", "text": text} for text in advice if text]

    def _run(self, call: Json) -> tuple[str, bool]:
        """The tool's output, and whether it failed."""
        try:
            match call["name"], call["input"]:
                case "Bash", {"command": command}:
                    return _shell(command)
                case "Read", {"file_path": path}:
                    return Path(path).read_text(errors="replace"), False
                case "Write", {"file_path": path, "content": content}:
                    Path(path).parent.mkdir(parents=True, exist_ok=True)
                    Path(path).write_text(content)
                    return f"File created successfully at: {path}", False
                case "Edit", {"file_path": path, "old_string": old, "new_string": new}:
                    if old not in (before := Path(path).read_text()):
                        return "<tool_use_error>String to replace not found in file.</tool_use_error>", True
                    Path(path).write_text(before.replace(old, new, 1))
                    return f"The file {path} has been updated successfully.", False
                case "Agent", {"prompt": prompt}:
                    return self._delegate(call["id"], prompt)
        except OSError as error:
            return f"<tool_use_error>{error}</tool_use_error>", True
        return f"<tool_use_error>No such tool available: {call['name']}</tool_use_error>", True

    def _delegate(self, call_id: str, prompt: str) -> tuple[str, bool]:
        subagent = Dialogue(self.host, call_id)
        task = {"task_id": subagent.identity["agent_id"], "tool_use_id": call_id}
        self.host.send("system", subtype="task_started", task_type="local_agent", **task)
        try:
            status, summary = "completed", subagent.answer(prompt)
        except TurnOver as early:
            if early.fields["terminal_reason"] != "api_error":
                raise
            status, summary = "failed", f"Agent terminated early due to an API error: {early.fields['result']}"
        self.host.send("system", subtype="task_notification", status=status, summary=summary, **task)
        return summary, status == "failed"

    def _tell(self, kind: str, message: Json) -> None:
        self.host.send(kind, message=message, parent_tool_use_id=self.parent, **self.identity)


def _extend(block: Json, delta: Json) -> None:
    if delta["type"] == "input_json_delta":
        block["input"] = json.loads(delta["partial_json"])  # The scripted model sends it in one piece.
    else:
        field = delta["type"].removesuffix("_delta")
        block[field] += delta[field]


def _shell(command: str) -> tuple[str, bool]:
    with Popen(["bash", "-c", command], stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, start_new_session=True) as shell:
        try:
            output = shell.communicate()[0].decode(errors="replace").rstrip("\n")
        except TurnOver:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
            raise
    return (f"Exit code {shell.returncode}\n{output}", True) if shell.returncode else (output, False)


def _interrupt(*_: object) -> NoReturn:
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    raise TurnOver("aborted_tools", subtype="error_during_execution", is_error=True)


def _take_turn(host: Host, conversation: Dialogue, prompt: str | list[Json]) -> None:
    host.send("system", subtype="session_state_changed", state="running")
    try:
        signal.signal(signal.SIGUSR1, _interrupt)
        verdict = host.hook("UserPromptSubmit", prompt=prompt).get("hookSpecificOutput", {})
        if context := verdict.get("additionalContext"):
            conversation.messages.append({"role": "user", "content": context})
        host.send("system", subtype="init", cwd=os.getcwd(), model=host.model, tools=TOOLS, claude_code_version=VERSION)
        ending: Json = {"terminal_reason": "completed", "result": conversation.answer(prompt)}
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    except TurnOver as early:
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        ending = early.fields
    totals = {"modelUsage": {host.model: host.usage}, "total_cost_usd": host.cost}
    host.send("result", **{"subtype": "success", "is_error": False, **totals, **ending})
    host.send("system", subtype="session_state_changed", state="idle")
    host.faults.strike("result")


def main() -> None:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"{VERSION} (Claude Code)")
    parser.add_argument("--model", default="scripted")
    parser.add_argument("--session-id", "--resume", default=str(uuid.uuid4()))
    parser.add_argument("--fault", action="append", default=[])
    options, _ = parser.parse_known_args()
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    host = Host(options.session_id, options.model, FaultPlan(options.fault))
    host.faults.strike("start")
    threading.Thread(target=host.listen, daemon=True).start()
    conversation = Dialogue(host)
    while frame := host.prompts.get():
        _take_turn(host, conversation, frame["message"]["content"])


if __name__ == "__main__":
    main()
