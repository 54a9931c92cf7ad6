"""A model on loopback that plays a script and records what it was asked."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from guardrun.drivers.common.shapes import Json
from guardrun.drivers.scripting.api import Api
from guardrun.drivers.scripting.script import HttpError, Request, Script, Step, Subagent, Tokens, strings_in

MAIN, SIDE = "main", "side"
TOKEN_COUNT = {"input_tokens": 100, "totalTokens": 100}  # in each provider's spelling


class ScriptedModel(ThreadingHTTPServer):
    """Answers each request with the script's next move.

    `requests` holds those of the agent and its subagents, in order; `side_requests` those that are no step.
    """

    def __init__(self, api: Api, script: Script) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.api = api
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.requests: list[Request] = []
        self.side_requests: list[Request] = []
        self.closing = threading.Event()
        self._moves = {MAIN: iter(script)}
        self._subagents: list[Subagent] = []
        self._lock = threading.Lock()

    @property
    def tokens(self) -> Tokens:
        """The total over every answer that was sent whole, side requests included."""
        served = [request.served for request in self.requests + self.side_requests if request.served]
        return Tokens(*map(sum, zip(*served, strict=True)))

    def play(self, script: Script) -> None:
        """Replace what is left of the main agent's script, as for a second run."""
        with self._lock:
            self._moves[MAIN] = iter(script)

    def receive(self, path: str, body: Json) -> Request:
        with self._lock:
            if (text := self.api.side_answer(path, body)) is not None:
                request = Request(body, self.api.conversation(body), SIDE, Step(say=text, tokens=Tokens(7, 3)))
                self.side_requests.append(request)
            else:
                request = Request(body, self.api.conversation(body), self._sender(body))
                self.requests.append(request)
                request.answer = self._next_answer(request)
            return request

    def _sender(self, body: Json) -> str:
        prompts = "\n".join(strings_in(self.api.prompts(body)))
        # Latest first, because a subagent may inherit the conversation of the one that started it.
        return next((agent.name for agent in reversed(self._subagents) if agent.prompt in prompts), MAIN)

    def _next_answer(self, request: Request) -> Step | HttpError:
        move = next(self._moves[request.agent], Step(say="Done."))
        answer = move(request) if callable(move) else move
        if isinstance(answer, HttpError):
            return answer
        step = answer if isinstance(answer, Step) else Step(answer)
        for call in step.calls:
            if isinstance(call, Subagent):
                self._subagents.append(call)
                self._moves[call.name] = iter(call.script)
        return step


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedModel
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: object) -> None:
        """Keep the access log off the terminal."""

    def handle(self) -> None:
        with suppress(ConnectionError):  # The agent cancelled the request.
            super().handle()

    def do_GET(self) -> None:
        self._send_json(404, {}, {})

    def do_POST(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        raw = self.rfile.read(length)
        if len(raw) < length:  # The agent was stopped while it was asking.
            return
        path = urlsplit(self.path).path
        if not self.server.api.generates(path):
            self._send_json(200 if path.lower().endswith("tokens") else 404, {}, TOKEN_COUNT)
            return
        request = self.server.receive(path, json.loads(raw))
        match request.answer:
            case HttpError() as error:
                headers, body = self.server.api.fail(error)
                self._send_json(error.status, {**headers, **error.headers}, body)
            case Step() as step if not self.server.closing.wait(step.stall):
                self._send_step(step, path, request)

    def _send_step(self, step: Step, path: str, request: Request) -> None:
        response = self.server.api.respond(step, path, request.body)
        if isinstance(response, dict):
            self._send_json(200, {}, response)
        else:
            self._send_head(200, {"Content-Type": "text/event-stream"})
            for event in response:
                if self.server.closing.wait(step.pause):
                    return
                self.wfile.write(event.encode())
        request.served = self.server.api.countable(step.tokens)

    def _send_json(self, status: int, headers: Mapping[str, str], body: Json) -> None:
        data = json.dumps(body).encode()
        self._send_head(status, {"Content-Type": "application/json", "Content-Length": str(len(data)), **headers})
        self.wfile.write(data)

    def _send_head(self, status: int, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()


@contextmanager
def serving(api: Api, script: Script) -> Iterator[ScriptedModel]:
    with ScriptedModel(api, script) as model:
        threading.Thread(target=model.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield model
        finally:
            model.closing.set()
            model.shutdown()
