"""The scripted model's own rules. That each API suits its real CLI is shown by the contract suite."""

from __future__ import annotations

import httpx
import pytest

from guardrun.drivers.claude.model_api import AnthropicMessages
from guardrun.drivers.codex.model_api import OpenAiResponses
from guardrun.drivers.gemini.model_api import GeminiContent
from guardrun.drivers.kimi.model_api import OpenAiChat
from guardrun.drivers.scripting.api import Api
from guardrun.drivers.scripting.script import HttpError, Shell, Step, Subagent, Tokens
from guardrun.supervisor.bench.model_server import ScriptedModel, serving

PATHS = {
    AnthropicMessages: "/v1/messages?beta=true",
    OpenAiResponses: "/v1/responses",
    OpenAiChat: "/v1/chat/completions",
    GeminiContent: "/v1beta/models/any:streamGenerateContent?alt=sse",
}


@pytest.fixture(params=PATHS)
def api(request: pytest.FixtureRequest) -> Api:
    return request.param()


def ask(model: ScriptedModel, text: str = "Go on.") -> httpx.Response:
    """One body that every API can read."""
    messages = [{"role": "user", "content": text, "parts": [{"text": text}]}]
    tools = [{"type": "function", "name": "any", "function": {"name": "any"}}]
    body = {"model": "any", "stream": True, "tools": tools} | dict.fromkeys(["messages", "input", "contents"], messages)
    return httpx.post(model.url + PATHS[type(model.api)], json=body, trust_env=False)


def test_each_request_takes_the_next_move_and_only_answers_cost_tokens(api: Api) -> None:
    script = [Step(Shell("make-all"), tokens=Tokens(1000, 50, 300)), HttpError(503, headers={"x-note": "later"})]
    with serving(api, script) as model:
        call, error, end = ask(model), ask(model), ask(model)
    assert "all" in call.text
    assert (error.status_code, error.headers["x-note"]) == (503, "later")
    assert "Done." in end.text
    assert model.tokens == Tokens(1100, 60, 300)


def test_a_move_can_react_to_the_request(api: Api) -> None:
    script = [lambda request: Step(say="Heard." if request.holds('a "quoted"\nhint') else "Deaf.")] * 2
    with serving(api, script) as model:
        assert "Deaf." in ask(model).text
        assert "Heard." in ask(model, 'Here is a "quoted"\nhint.').text


def test_a_subagent_plays_its_own_script(api: Api) -> None:
    helper = Subagent("helper", [Step(say="From below.")])
    with serving(api, [helper, Step(say="From above.")]) as model:
        ask(model)
        assert "From below." in ask(model, helper.prompt).text
        assert "From above." in ask(model).text
    assert [request.agent for request in model.requests] == ["main", "helper", "main"]


def test_text_streams_in_the_given_pieces(api: Api) -> None:
    with serving(api, [Step(say=["tick"] * 5)]) as model:
        assert ask(model).text.count('"tick"') == 5
