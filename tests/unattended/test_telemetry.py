"""OTLP spans, as a collector receives them."""

from __future__ import annotations

from typing import Any

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from guardrun.drivers.scripting.script import Step, Tokens
from tests.support.bench import NewBench
from tests.support.suite import CHECK_STATUS, PROJECT
from tests.support.tools import receiver

TRACE_ID = "0af7651916cd43dd8448eb211c80319c"


def attributes(owner: Any) -> dict[str, Any]:
    return {item.key: getattr(item.value, item.value.WhichOneof("value")) for item in owner.attributes}


def test_a_run_is_one_trace_of_steps_calls_and_interventions(new_bench: NewBench) -> None:
    bench = new_bench([Step(CHECK_STATUS, tokens=Tokens(100, 10, 1000, 50))] * 60, PROJECT)
    with receiver() as (url, received):
        bench.env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "TRACEPARENT": f"00-{TRACE_ID}-b7ad6b7169203331-01"}
        outcome = bench.run("--yolo")

    assert {path for path, _ in received} == {"/v1/traces"}
    batches = [batch for _, body in received for batch in ExportTraceServiceRequest.FromString(body).resource_spans]
    assert attributes(batches[0].resource)["service.name"] == "guard"
    assert batches[0].scope_spans[0].schema_url.endswith("/1.40.0")
    spans = [span for batch in batches for scope in batch.scope_spans for span in scope.spans]
    assert {span.trace_id.hex() for span in spans} == {TRACE_ID}
    (run,), steps, calls, marks = (
        [span for span in spans if span.name.startswith(name)]
        for name in ("invoke_agent claude", "chat ", "execute_tool Bash", "intervention ")
    )
    report = outcome.report
    assert [len(steps), len(calls), len(marks)] == [report["steps"], report["tool_calls"], len(report["interventions"])]
    for children, parents in ((steps, [run]), (calls, steps), (marks, calls)):
        assert {span.parent_span_id for span in children} <= {span.span_id for span in parents}
    assert attributes(run)["error.type"] == "loop"
    assert attributes(steps[0])["gen_ai.usage.input_tokens"] == 1150
    assert attributes(run)["gen_ai.usage.input_tokens"] == 1150 * report["steps"]
    assert not any(b"status.sh" in body for _, body in received)


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({}, "Some spans were not exported"),
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "not grpc"),
        ({"OTEL_SDK_DISABLED": "true"}, "finished"),
    ],
)
def test_a_silent_collector_fails_nothing(new_bench: NewBench, variables: dict[str, str], said: str) -> None:
    bench = new_bench()
    with receiver(None) as (url, received):
        bench.env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": url, **variables}
        outcome = bench.run()
    assert outcome.ending == (0, "finished") and said in outcome.stderr
    assert bool(received) == (not variables)
