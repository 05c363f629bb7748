"""Helpers that tests of several packages share."""

import json
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent


class Done(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def chat(question, *calls, answer="Done.", system=None):
    """An OpenAI chat transcript. A call is (tool, arguments, result); a string is a user turn."""
    messages = [{"role": "system", "content": system}] if system else []
    if question is not None:
        messages.append({"role": "user", "content": question})
    for number, call in enumerate(calls, 1):
        if isinstance(call, str):
            messages.append({"role": "user", "content": call})
            continue
        tool, arguments, result = call
        function = {"name": tool, "arguments": json.dumps(arguments)}
        asked = {"id": f"c{number}", "type": "function", "function": function}
        text = result if isinstance(result, str) else json.dumps(result)
        messages.append({"role": "assistant", "content": None, "tool_calls": [asked]})
        messages.append({"role": "tool", "tool_call_id": f"c{number}", "content": text})
    if answer is not None:
        messages.append({"role": "assistant", "content": answer})
    return {"messages": messages}


def write_json(path, value):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=1), encoding="utf-8")
    return path


def run_of(transcript):
    from upriver._formats import read_bytes

    (run,) = read_bytes(json.dumps(transcript).encode(), "trace.json")
    return run


def policy_of(**fields):
    import msgspec

    from upriver._policy import Policy

    return msgspec.convert(fields, Policy)


def findings(transcript, detector, **policy):
    from upriver._gate.runner import check_run

    result = check_run(run_of(transcript), policy_of(**policy))
    return [found for found in result.findings if found.detector == detector]


def gravest(transcript, detector="taint", **policy):
    """The severity of the detector's first finding, or None."""
    return next((found.severity for found in findings(transcript, detector, **policy)), None)


def otlp_trace(number, calls, *, start=1_772_323_200, root=True, **resource):
    """An OTLP request with one run. `start` is in seconds, by default 2026-03-01T00:00:00Z.

    A call is (tool, arguments, result). `service__version="1"` sets `service.version`.
    """

    def pairs(fields):
        return [{"key": key, "value": {"stringValue": value}} for key, value in fields.items()]

    def span(at, operation, **fields):
        named = {f"gen_ai.{key.replace('__', '.')}": value for key, value in fields.items()}
        return {
            "traceId": f"{number:032x}",
            "spanId": f"{at + 1:016x}",
            "parentSpanId": f"{1:016x}" if at else "",
            "name": operation,
            "startTimeUnixNano": str(start * 10**9 + at * 10**6),
            "endTimeUnixNano": str(start * 10**9 + (at or 999) * 10**6 + 1000),
            "attributes": pairs({"gen_ai.operation.name": operation, **named}),
        }

    def said(role, text):
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])

    spans = [
        span(
            at,
            "execute_tool",
            tool__name=tool,
            tool__call__arguments=json.dumps(arguments),
            tool__call__result=result,
        )
        for at, (tool, arguments, result) in enumerate(calls, 1)
    ]
    asked, answered = said("user", "Where is my order?"), said("assistant", "On its way.")
    spans.append(span(len(calls) + 1, "chat", input__messages=asked, output__messages=answered))
    spans += [span(0, "invoke_agent")] if root else []
    attributes = pairs({key.replace("__", "."): value for key, value in resource.items()})
    scopes = [{"spans": spans}]
    return {"resourceSpans": [{"resource": {"attributes": attributes}, "scopeSpans": scopes}]}
