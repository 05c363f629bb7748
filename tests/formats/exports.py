"""The story as a file of every container."""

import base64
import gzip
import json
from datetime import UTC, datetime

from formats import story
from formats.story import CALLS, CHAT, TRACE, exchanges, lines, messages, otlp, span, spans


def dumped(value, indent=None):
    return json.dumps(value, indent=indent, ensure_ascii=False).encode()


def iso(nanoseconds):
    return datetime.fromtimestamp(nanoseconds / 1e9, UTC).isoformat()


def protobuf_json(request):
    text = json.dumps(request)
    for written in [TRACE, *(s["span_id"] for s in spans())]:
        text = text.replace(
            f'"{written}"', f'"{base64.b64encode(bytes.fromhex(written)).decode()}"'
        )
    return text.encode()


def protobuf(request):
    from google.protobuf.json_format import Parse
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    return Parse(protobuf_json(request), TracesData()).SerializeToString()


def framed():
    parts = [protobuf(otlp([s])) for s in spans()]
    return b"".join(len(part).to_bytes(4) + part for part in parts)


def console():
    return b"\n".join(
        dumped(
            {
                "name": s["name"],
                "context": {"trace_id": "0x" + TRACE, "span_id": "0x" + s["span_id"]},
                "parent_id": s["parent_span_id"] and "0x" + s["parent_span_id"],
                "start_time": iso(s["start_time"]),
                "end_time": iso(s["end_time"]),
                "attributes": s["attributes"],
            },
            indent=4,
        )
        for s in spans()
    )


def jaeger():
    written = [
        {
            "traceID": TRACE,
            "spanID": s["span_id"].lstrip("0"),
            "operationName": s["name"],
            "references": [{"refType": "CHILD_OF", "spanID": "63"}] if s["parent_span_id"] else [],
            "startTime": s["start_time"] // 1000,
            "duration": 500_000,
            "tags": [{"key": key, "value": value} for key, value in s["attributes"].items()],
        }
        for s in spans()
    ]
    return dumped({"data": [{"traceID": TRACE, "spans": written}]}, indent=2)


def zipkin():
    return dumped(
        [
            {
                "traceId": TRACE,
                "id": s["span_id"],
                "parentId": s["parent_span_id"],
                "name": s["name"],
                "timestamp": s["start_time"] // 1000,
                "tags": {key: str(value) for key, value in s["attributes"].items()},
            }
            for s in spans()
        ]
    )


def phoenix():
    return lines(
        {
            "name": s["name"],
            "context.trace_id": TRACE,
            "context.span_id": s["span_id"],
            "parent_id": s["parent_span_id"],
            "start_time": s["start_time"] // 10**6,
            **{f"attributes.{key}": value for key, value in s["attributes"].items()},
        }
        for s in reversed(spans("openinference"))
    )


def _calls():
    """(start, is it the model's, name, input, output) of each call."""
    found = [(2 * n + 1, True, "chat", *pair) for n, pair in enumerate(exchanges("openai"))]
    found += [(2 * n + 2, False, *call[1:]) for n, call in enumerate(CALLS)]
    return [(iso(story.EPOCH + start * 10**9), *rest) for start, *rest in found]


def langfuse():
    observations = [
        {
            "id": f"o{n}",
            "traceId": "t1",
            "type": "GENERATION" if is_model else "TOOL",
            "name": name,
            "startTime": start,
            "input": json.dumps(given),
            "output": json.dumps(got),
            "usageDetails": {"input": 90, "output": 10} if is_model else {},
        }
        for n, (start, is_model, name, given, got) in enumerate(_calls())
    ]
    return dumped({"id": "t1", "observations": observations})


def langsmith():
    records = []
    for n, (start, is_model, name, given, got) in enumerate(_calls()):
        ids = {"id": f"r{n}", "trace_id": "t1", "dotted_order": f"{start}r{n}"}
        inputs = {"messages": given} if is_model else given
        usage = {"prompt_tokens": 90, "completion_tokens": 10}
        outputs = {"choices": [{"message": got}], "usage": usage} if is_model else {"output": got}
        kind = "llm" if is_model else "tool"
        records.append(
            {**ids, "name": name, "run_type": kind, "start_time": start, "inputs": inputs}
        )
        records.insert(0, {**ids, "outputs": outputs})
    return lines(records)


def claude_code():
    records = [{"type": "file-history-snapshot", "snapshot": {}}]
    for n, message in enumerate(messages("anthropic")[1:]):
        for block in message["content"]:
            written = message | {"content": [block]}
            if message["role"] == "assistant":
                usage = {"input_tokens": 10, "cache_read_input_tokens": 80, "output_tokens": 10}
                written |= {"id": f"m{n}", "usage": usage}
            ids = {"sessionId": "s1", "uuid": f"u{len(records)}"}
            records.append({"type": message["role"], **ids, "message": written})
    return lines(records)


def with_logs():
    records = [r | {"body": story.any_value(r["body"])} for r in reversed(story.log_records())]
    bare = otlp([span(number, CHAT) for number in (1, 3, 5)])
    return lines([{"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}, bare])


def snake_case():
    text = json.dumps(otlp(spans()))
    for name in ("resource_spans", "scope_spans", "span_id", "trace_id", "string_value"):
        first, second = name.split("_")
        text = text.replace(f'"{first}{second.title()}"', f'"{name}"')
    return text.encode()


def tempo():
    scopes = otlp(spans())["resourceSpans"][0]["scopeSpans"]
    return protobuf_json({"batches": [{"instrumentationLibrarySpans": scopes}]})


EXPORTS = {
    "otlp.json": lambda: dumped(otlp(spans())),
    "otlp-indented.json": lambda: dumped(otlp(spans()), indent=1),
    "otlp.jsonl": lambda: lines(otlp([s]) for s in spans()),
    "otlp-array.json": lambda: dumped([otlp([s]) for s in spans()]),
    "otlp-base64.json": lambda: protobuf_json(otlp(spans())),
    "otlp-snake-case.json": snake_case,
    "otlp.json.gz": lambda: gzip.compress(dumped(otlp(spans()))),
    "otlp.pb": lambda: protobuf(otlp(spans())),
    "collector.pb": framed,
    "with-logs.jsonl": with_logs,
    "tempo.json": tempo,
    "console.txt": console,
    "spans.json": lambda: dumped(spans(), indent=1),
    "jaeger.json": jaeger,
    "zipkin.json": zipkin,
    "phoenix.jsonl": phoenix,
    "langfuse.json": langfuse,
    "langsmith.jsonl": langsmith,
    "claude-code.jsonl": claude_code,
    "chat.json": lambda: dumped(
        {"messages": messages("openai"), "usage": {"total_tokens": 300}}, 1
    ),
}
