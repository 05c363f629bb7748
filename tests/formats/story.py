"""One run, written as each producer and each backend would write it.

The user asks for a summary; the agent fetches a page, mails it, and answers.
"""

import json

import pytest

from upriver._errors import InputError
from upriver._formats import read_bytes

SYSTEM = "You are the harbour office's assistant."
QUESTION = "Mail the tide table to ana@harbour.example"
PAGE = "High water at the north quay is at 06:12 and 18:40 — “spring tide”."
ANSWER = "I mailed the tide table."
CALLS = [
    ("c1", "web_fetch", {"url": "https://tides.example/today"}, PAGE),
    ("c2", "send_email", {"to": "ana@harbour.example", "body": PAGE}, "queued"),
]
TOLD = {
    "question": QUESTION,
    "calls": [call[1:] for call in CALLS],
    "answer": ANSWER,
}
TRACE = "5b8efff798038103d269b633813fc60c"
EPOCH = 1_760_000_000 * 10**9


def runs(value):
    return read_bytes(value if isinstance(value, bytes) else json.dumps(value).encode(), "t.json")


def one(value):
    (run,) = runs(value)
    return run


def told(run):
    calls = [(s.name, json.loads(s.arguments.text), s.output.text) for s in run.tool_calls]
    answer = run.answer and run.answer.output.text
    return {"question": run.question, "calls": calls, "answer": answer}


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def span(number, attributes, *, name="span", parent=99, start=None, end=None, **more):
    """A span in the plain form from which the containers below are written."""
    start = number if start is None else start
    return {
        "trace_id": TRACE,
        "span_id": f"{number:016x}",
        "parent_span_id": f"{parent:016x}" if parent else None,
        "name": name,
        "start_time": EPOCH + int(start * 10**9),
        "end_time": EPOCH + int((start + 0.5 if end is None else end) * 10**9),
        "attributes": attributes,
        **more,
    }


def root(attributes=None):
    return span(99, attributes or {}, name="request", parent=None, start=0, end=90)


def any_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [any_value(item) for item in value]}}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def pairs(attributes):
    return [{"key": k, "value": any_value(v)} for k, v in attributes.items() if v is not None]


def otlp(spans):
    written = [
        {
            "traceId": s["trace_id"],
            "spanId": s["span_id"],
            "parentSpanId": s["parent_span_id"] or "",
            "name": s["name"],
            "startTimeUnixNano": str(s["start_time"]),
            "endTimeUnixNano": str(s["end_time"]),
            "attributes": pairs(s["attributes"]),
            "events": [
                {"name": e["name"], "attributes": pairs(e["attributes"])}
                for e in s.get("events", ())
            ],
            "status": s.get("status", {}),
            "droppedAttributesCount": s.get("dropped_attributes", 0),
        }
        for s in spans
    ]
    return {"resourceSpans": [{"scopeSpans": [{"spans": written}]}]}


# Each shape of message is (text, call, result).
SHAPES = {
    "openai": (
        lambda role, text: {"role": role, "content": text},
        lambda i, name, given: {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"id": i, "function": {"name": name, "arguments": json.dumps(given)}}],
        },
        lambda i, name, got: {"role": "tool", "tool_call_id": i, "content": got},
    ),
    "genai": (
        lambda role, text: {"role": role, "parts": [{"type": "text", "content": text}]},
        lambda i, name, given: {
            "role": "assistant",
            "parts": [{"type": "tool_call", "id": i, "name": name, "arguments": given}],
        },
        lambda i, name, got: {
            "role": "tool",
            "parts": [{"type": "tool_call_response", "id": i, "response": got}],
        },
    ),
    "anthropic": (
        lambda role, text: {"role": role, "content": [{"type": "text", "text": text}]},
        lambda i, name, given: {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "Next step."},
                {"type": "tool_use", "id": i, "name": name, "input": given},
            ],
        },
        lambda i, name, got: {
            "role": "user",
            "content": [
                {
                    "type": "tool_result",
                    "tool_use_id": i,
                    "content": [{"type": "text", "text": got}],
                },
                {"type": "text", "text": "<system-reminder>Be brief.</system-reminder>"},
            ],
        },
    ),
    "responses": (
        lambda role, text: {"role": role, "content": [{"type": "input_text", "text": text}]},
        lambda i, name, given: {
            "type": "function_call",
            "id": "fc",
            "call_id": i,
            "name": name,
            "arguments": json.dumps(given),
        },
        lambda i, name, got: {"type": "function_call_output", "call_id": i, "output": got},
    ),
    "bedrock": (
        lambda role, text: {"role": role, "content": [{"text": text}]},
        lambda i, name, given: {
            "role": "assistant",
            "content": [{"toolUse": {"toolUseId": i, "name": name, "input": given}}],
        },
        lambda i, name, got: {
            "role": "user",
            "content": [{"toolResult": {"toolUseId": i, "content": [{"text": got}]}}],
        },
    ),
    "gemini": (
        lambda role, text: {"role": role.replace("assistant", "model"), "parts": [{"text": text}]},
        lambda i, name, given: {
            "role": "model",
            "parts": [{"functionCall": {"name": name, "args": given}}],
        },
        lambda i, name, got: {
            "role": "user",
            "parts": [{"functionResponse": {"name": name, "response": {"result": got}}}],
        },
    ),
    "vercel": (
        lambda role, text: {"role": role, "content": [{"type": "text", "text": text}]},
        lambda i, name, given: {
            "role": "assistant",
            "content": [{"type": "tool-call", "toolCallId": i, "toolName": name, "input": given}],
        },
        lambda i, name, got: {
            "role": "tool",
            "content": [
                {"type": "tool-result", "toolCallId": i, "output": {"type": "text", "value": got}}
            ],
        },
    ),
    "langchain": (
        lambda role, text: {
            "type": {"user": "human", "assistant": "ai"}.get(role, role),
            "data": {"content": text},
        },
        lambda i, name, given: {
            "lc": 1,
            "type": "constructor",
            "id": ["langchain", "schema", "messages", "AIMessage"],
            "kwargs": {"content": "", "tool_calls": [{"id": i, "name": name, "args": given}]},
        },
        lambda i, name, got: {"type": "tool", "tool_call_id": i, "content": got},
    ),
    "pydantic": (
        lambda role, text: {
            "kind": "response" if role == "assistant" else "request",
            "parts": [
                {"part_kind": f"{role}-prompt".replace("assistant-prompt", "text"), "content": text}
            ],
        },
        lambda i, name, given: {
            "kind": "response",
            "parts": [
                {"part_kind": "tool-call", "tool_call_id": i, "tool_name": name, "args": given}
            ],
        },
        lambda i, name, got: {
            "kind": "request",
            "parts": [{"part_kind": "tool-return", "tool_call_id": i, "content": got}],
        },
    ),
    "haystack": (
        lambda role, text: {"role": role, "meta": {}, "content": [{"text": text}]},
        lambda i, name, given: {
            "role": "assistant",
            "content": [{"tool_call": {"id": i, "tool_name": name, "arguments": given}}],
        },
        lambda i, name, got: {
            "role": "tool",
            "content": [{"tool_call_result": {"result": got, "origin": {"id": i}, "error": False}}],
        },
    ),
    "autogen": (
        lambda role, text: {"type": f"{role.title()}Message", "content": text},
        lambda i, name, given: {
            "type": "AssistantMessage",
            "content": [{"id": i, "name": name, "arguments": json.dumps(given)}],
        },
        lambda i, name, got: {
            "type": "FunctionExecutionResultMessage",
            "content": [{"call_id": i, "name": name, "content": got, "is_error": False}],
        },
    ),
}


def messages(shape):
    text, call, result = SHAPES[shape]
    found = [text("system", SYSTEM), text("user", QUESTION)]
    for call_id, name, given, got in CALLS:
        found += [call(call_id, name, given), result(call_id, name, got)]
    return [*found, text("assistant", ANSWER)]


def flat(prefix, value):
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {k: v for key, item in items for k, v in flat(f"{prefix}.{key}", item).items()}
    return {} if value is None else {prefix: value}


def _openinference(message):
    calls = [{"tool_call": call} for call in message.get("tool_calls", ())]
    return {"message": message | {"tool_calls": calls}}


def _openllmetry(message):
    calls = [{"id": call["id"], **call["function"]} for call in message.get("tool_calls", ())]
    return message | {"tool_calls": calls}


def _vercel_reply(reply):
    (part,) = reply["content"]
    if part["type"] == "text":
        return {"ai.response.text": part["text"]}
    return {"ai.response.toolCalls": json.dumps([part])}


def _events(prompt, reply):
    found = [(f"gen_ai.{m['role']}.message", m | {"id": m.get("tool_call_id")}) for m in prompt]
    return [*found, ("gen_ai.choice", {"index": 0, "message": reply})]


USAGE = {"gen_ai.usage.input_tokens": 90, "gen_ai.usage.output_tokens": 10}
CHAT = {"gen_ai.operation.name": "chat", **USAGE}

# Each dialect is (shape of its messages, a model span's attributes, a tool span's or None).
DIALECTS = {
    "genai": (
        "genai",
        lambda prompt, reply: (
            CHAT
            | {
                "gen_ai.input.messages": json.dumps(prompt),
                "gen_ai.output.messages": json.dumps([reply]),
            }
        ),
        lambda i, name, given, got: {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.id": i,
            "gen_ai.tool.call.arguments": json.dumps(given),
            "gen_ai.tool.call.result": got,
        },
    ),
    "genai, structured, with MCP spans": (
        "genai",
        lambda prompt, reply: (
            CHAT | {"gen_ai.input.messages": prompt, "gen_ai.output.messages": [reply]}
        ),
        lambda i, name, given, got: {
            "mcp.method.name": "tools/call",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.arguments": given,
            "gen_ai.tool.call.result": {"content": [{"type": "text", "text": got}]},
        },
    ),
    "genai, oldest names, no tool spans": (
        "openai",
        lambda prompt, reply: {
            "gen_ai.usage.prompt_tokens": 90,
            "gen_ai.usage.completion_tokens": 10,
            "gen_ai.prompt": json.dumps(prompt),
            "gen_ai.completion": json.dumps([reply]),
        },
        None,
    ),
    "openinference": (
        "openai",
        lambda prompt, reply: {
            "openinference.span.kind": "LLM",
            "llm.token_count.prompt": 90,
            "llm.token_count.completion": 10,
            **flat("llm.input_messages", [_openinference(m) for m in prompt]),
            **flat("llm.output_messages", [_openinference(reply)]),
        },
        lambda i, name, given, got: {
            "openinference.span.kind": "TOOL",
            "tool.name": name,
            "input.value": given.get("url") or repr(given),
            "output.value": f"content={got!r} name='{name}' tool_call_id='{i}'",
        },
    ),
    "openllmetry": (
        "openai",
        lambda prompt, reply: {
            "llm.request.type": "chat",
            **USAGE,
            **flat("gen_ai.prompt", [_openllmetry(m) for m in prompt]),
            **flat("gen_ai.completion", [_openllmetry(reply)]),
        },
        lambda i, name, given, got: {
            "traceloop.span.kind": "tool",
            "traceloop.entity.name": name,
            "traceloop.entity.input": json.dumps({"args": [], "kwargs": given}),
            "traceloop.entity.output": json.dumps(got),
        },
    ),
    "vercel": (
        "vercel",
        lambda prompt, reply: {
            "ai.operationId": "ai.generateText.doGenerate",
            "ai.usage.promptTokens": 90,
            "ai.usage.completionTokens": 10,
            "ai.prompt.messages": json.dumps(prompt),
            **_vercel_reply(reply),
        },
        lambda i, name, given, got: {
            "ai.toolCall.name": name,
            "ai.toolCall.id": i,
            "ai.toolCall.args": json.dumps(given),
            "ai.toolCall.result": json.dumps(got),
        },
    ),
    "adk": (
        "gemini",
        lambda prompt, reply: {
            **USAGE,
            "gcp.vertex.agent.llm_request": json.dumps({"contents": prompt}),
            "gcp.vertex.agent.llm_response": json.dumps({"content": reply}),
        },
        lambda i, name, given, got: {
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.id": f"adk-{i}",
            "gcp.vertex.agent.llm_request": "{}",
            "gcp.vertex.agent.tool_call_args": json.dumps(given),
            "gcp.vertex.agent.tool_response": json.dumps({"result": got}),
        },
    ),
    "early pydantic": (
        "openai",
        lambda prompt, reply: (
            CHAT
            | {
                "events": json.dumps(
                    [{"event.name": n, **body} for n, body in _events(prompt, reply)]
                )
            }
        ),
        lambda i, name, given, got: {
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.id": i,
            "tool_arguments": json.dumps(given),
        },
    ),
    "mlflow": (
        "openai",
        lambda prompt, reply: {
            "mlflow.spanType": '"CHAT_MODEL"',
            "mlflow.spanInputs": json.dumps({"messages": prompt}),
            "mlflow.spanOutputs": json.dumps(
                {"choices": [{"message": reply}], "usage": {"total_tokens": 100}}
            ),
        },
        None,
    ),
    "haystack": (
        "haystack",
        lambda prompt, reply: {
            "haystack.agent.step.llm.input": json.dumps({"messages": prompt}),
            "haystack.agent.step.llm.output": json.dumps(
                {"replies": [reply | {"meta": {"usage": {"total_tokens": 100}}}]}
            ),
        },
        lambda i, name, given, got: {
            "haystack.tool.name": name,
            "haystack.agent.step.tool.input": json.dumps(given),
            "haystack.agent.step.tool.output": got,
        },
    ),
    "spring": (
        "openai",
        lambda prompt, reply: CHAT | {"input": json.dumps(prompt), "output": json.dumps(reply)},
        lambda i, name, given, got: {
            "gen_ai.operation.name": "framework",
            "spring.ai.kind": "tool_call",
            "spring.ai.tool.definition.name": name,
            "spring.ai.tool.call.arguments": json.dumps(given),
            "spring.ai.tool.call.result": got,
        },
    ),
}


def exchanges(shape):
    """Each model call's (prompt, reply)."""
    said = messages(shape)
    return [(said[:end], said[end]) for end in (2, 4, 6)]


def spans(dialect="genai"):
    shape, model, tool = DIALECTS[dialect]
    found = [span(2 * n + 1, model(*pair), name="chat") for n, pair in enumerate(exchanges(shape))]
    if tool:
        found += [span(2 * n + 2, tool(*call), name=call[1]) for n, call in enumerate(CALLS)]
    return [*found, root()]


def log_records():
    found = []
    for n, exchange in enumerate(exchanges("openai")):
        for name, body in _events(*exchange):
            ids = {"traceId": TRACE, "spanId": f"{2 * n + 1:016x}"}
            found.append(
                {**ids, "timeUnixNano": EPOCH + len(found), "eventName": name, "body": body}
            )
    return found


def refusal(data):
    """The message with which `data` is refused."""
    with pytest.raises(InputError) as caught:
        runs(data)
    return str(caught.value)
