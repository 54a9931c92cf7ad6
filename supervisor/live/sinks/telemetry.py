"""A run as OTLP spans. They hold names and figures, and no prompt, argument or output."""

from __future__ import annotations

import logging
import os
import threading
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExportResult
from opentelemetry.trace import Span, SpanKind, StatusCode, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from guardrun.drivers.common.shapes import REMEMBERED, Json, count, obj
from guardrun.drivers.events import Action, Decision, Event, StepStarted, ToolCall, ToolResult, TurnEnded, Usage
from guardrun.drivers.registry import SPECS
from guardrun.reports.plain import one_line
from guardrun.supervisor.judge.judgement import Judgement
from guardrun.supervisor.live.state import RunState

SCHEMA_URL = "https://opentelemetry.io/schemas/1.40.0"  # The revision of the GenAI conventions that is followed.
_PROVIDERS = {spec.name: spec.provider for spec in SPECS.values() if spec.provider}


class _Exporter(OTLPSpanExporter):
    failed = False

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        result = super().export(spans)
        if result is not SpanExportResult.SUCCESS:
            self.failed = True
        return result


class Telemetry:
    def __init__(self, state: RunState) -> None:
        protocol = os.environ.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL")
        if protocol and protocol.strip().lower() == "grpc":
            raise ValueError("guard sends http/protobuf, not grpc.")
        logging.getLogger("opentelemetry").addHandler(logging.NullHandler())  # Its retries would fill stderr.
        resource = Resource.create()
        if str(resource.attributes["service.name"]).startswith("unknown_service"):
            resource = resource.merge(Resource({"service.name": "guard"}))
        self._state = state
        self._exporter = _Exporter()
        provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        provider.add_span_processor(BatchSpanProcessor(self._exporter))
        self._flush = threading.Thread(target=provider.shutdown, daemon=True)
        self._tracer = provider.get_tracer("guardrun", version("guardrun"), SCHEMA_URL)
        caller = TraceContextTextMapPropagator().extract({"traceparent": os.environ.get("TRACEPARENT", "")})
        self._run = self._tracer.start_span("invoke_agent", caller)
        self._steps: dict[str, Span] = {}  # By agent.
        self._calls: dict[str, Span] = {}
        self._latest: Span = self._run  # The call or step that a decision would be about.
        self._latest_step: Span | None = None
        self._tokens: Counter[str] = Counter()  # Of the latest step.

    def hear(self, judgement: Judgement) -> None:
        self._follow(judgement.event)
        for decision in judgement.decisions:
            self._intervene(decision)

    def _follow(self, item: Event) -> None:
        match item:
            case StepStarted():
                self._start_step(item.agent)
            case Usage() if self._latest_step:
                self._tokens.update(dict(zip(Usage._fields[:4], item[:4], strict=True)))
                self._latest_step.set_attributes(_usage(self._tokens))
            case ToolCall():
                self._start_call(item)
            case ToolResult() if span := self._calls.pop(item.id, None):
                self._latest = self._run
                _end(span, "refused" if item.refused else "tool_error" if item.ok is False else None)
            case TurnEnded():
                self._latest = self._run

    def end(self, report: Json) -> None:
        for span in self._calls.values():
            _end(span, "no_result")
        for span in self._steps.values():
            span.end()
        harness, usage = obj(report["harness"]), obj(report["usage"])
        self._run.update_name(f"invoke_agent {harness['name'] or ''}".strip())
        attributes = {
            **self._model("invoke_agent"),
            "gen_ai.agent.name": harness["name"],
            "gen_ai.agent.version": harness["version"],
            **({} if usage["input_tokens"] is None else _usage(usage)),
            **{f"guard.{name}": report[name] for name in ("run_id", "end_reason", "exit_code", "steps", "tool_calls")},
            "guard.cost_usd": usage["cost_usd"],
        }
        self._run.set_attributes(_known(attributes))
        _end(self._run, report["end_reason"] if report["exit_code"] else None)
        self._flush.start()

    def wait(self, deadline: float) -> list[str]:
        self._flush.join(max(deadline - time.monotonic(), 0))
        failed = self._exporter.failed or self._flush.is_alive()
        return ["Some spans were not exported. Check OTEL_EXPORTER_OTLP_ENDPOINT."] if failed else []

    def _start_step(self, agent: str) -> None:
        if earlier := self._steps.pop(agent, None):
            earlier.end()
        attributes = self._model("chat") | {"gen_ai.agent.id": agent or None}
        step = self._start(f"chat {self._state.totals.model or ''}".strip(), self._run, attributes, SpanKind.CLIENT)
        self._latest = self._latest_step = step
        self._tokens.clear()
        _keep(self._steps, agent, step)

    def _start_call(self, call: ToolCall) -> None:
        tool = one_line(call.tool, 100)
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": tool,
            "gen_ai.tool.call.id": one_line(call.id, 100),
            "guard.tool.kind": call.kind.value,
        }
        self._latest = self._start(f"execute_tool {tool}", self._steps.get(call.agent, self._run), attributes)
        _keep(self._calls, call.id, self._latest)

    def _intervene(self, decision: Decision) -> None:
        if decision.action is not Action.REFUSE:
            attributes = {
                "guard.action": decision.action.value,
                "guard.detector": decision.detector,
                "guard.enforced": decision.enforced,
                "guard.call_index": decision.call_index,
            }
            self._start(f"intervention {decision.action.value}", self._latest, attributes).end()

    def _start(self, name: str, parent: Span, attributes: Json, kind: SpanKind = SpanKind.INTERNAL) -> Span:
        return self._tracer.start_span(name, set_span_in_context(parent), kind, _known(attributes))

    def _model(self, operation: str) -> Json:
        harness = self._state.harness.name or ""
        return {
            "gen_ai.operation.name": operation,
            "gen_ai.provider.name": _PROVIDERS.get(harness, harness or None),
            "gen_ai.request.model": self._state.totals.model,
            "gen_ai.conversation.id": self._state.totals.session_id,
        }


def _usage(tokens: Mapping[str, Any]) -> dict[str, int]:
    """The conventions count cache tokens inside input tokens, and the report does not."""
    read, written = count(tokens["cache_read_tokens"]), count(tokens["cache_write_tokens"])
    return {
        "gen_ai.usage.input_tokens": count(tokens["input_tokens"]) + read + written,
        "gen_ai.usage.output_tokens": count(tokens["output_tokens"]),
        "gen_ai.usage.cache_read.input_tokens": read,
        "gen_ai.usage.cache_creation.input_tokens": written,
    }


def _known(attributes: Json) -> Json:
    return {name: value for name, value in attributes.items() if value is not None}


def _keep(spans: dict[str, Span], key: str, span: Span) -> None:
    spans[key] = span
    if len(spans) > REMEMBERED:
        spans.pop(next(iter(spans))).end()


def _end(span: Span, error: str | None) -> None:
    if error:
        span.set_attribute("error.type", error)
        span.set_status(StatusCode.ERROR)
    span.end()
