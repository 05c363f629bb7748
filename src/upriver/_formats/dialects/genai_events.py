"""GenAI content that is in a span's events, or in log records, rather than in its attributes."""

from typing import Any

from upriver._formats.dialects.parsed_span import MODEL, TOOL, ParsedSpan
from upriver._formats.span import Span, SpanEvent
from upriver._messages.message import ChatMessage, MessageRole, extend, finish_reason
from upriver._messages.reading import read_message
from upriver._messages.requests import is_part
from upriver._text.json_values import Json, as_dict, as_id, as_text, objects
from upriver._text.lenient_json import structured

_ROLES: dict[str, MessageRole] = {
    "gen_ai.system.message": "system",
    "gen_ai.user.message": "user",
    "gen_ai.assistant.message": "assistant",
    "gen_ai.tool.message": "tool",
}
_CHOICE = "gen_ai.choice"


def fill(span: Span, parsed: ParsedSpan) -> None:
    events = span.events + _events_in_attribute(span)
    for event in events:
        if event.name not in _ROLES and event.name != _CHOICE:
            # Other events, such as the operation's details, carry attributes of the span.
            span.add_missing({k: v for k, v in event.attributes.items() if k.startswith("gen_ai.")})
    if parsed.kind is MODEL:
        _model(events, parsed)
    elif parsed.kind is TOOL:
        _tool(events, parsed)
    else:
        user_events = [event for event in events if event.name == "gen_ai.user.message"]
        choices = [event for event in events if event.name == _CHOICE]
        parsed.fill_io(
            [_message(_body(event), "user") for event in user_events] or None,
            _body(choices[-1]).get("message") if choices else None,
        )


def _events_in_attribute(span: Span) -> list[SpanEvent]:
    """The events that Logfire and early Pydantic AI keep as JSON in the attribute `events`."""
    listed = objects(structured(span.get("events")))
    return [SpanEvent(as_text(event.get("event.name")), event) for event in listed]


def _body(event: SpanEvent) -> Json:
    """An event's fields. .NET and Azure put them all, as JSON, into one attribute."""
    return as_dict(structured(event.attributes.get("gen_ai.event.content"))) or event.attributes


def _model(events: list[SpanEvent], parsed: ParsedSpan) -> None:
    prompt: list[ChatMessage] = []
    reply: list[ChatMessage] = []
    for event in events:
        body = _body(event)
        if role := _ROLES.get(event.name):
            for message in read_message(_message(body, role), role):
                # Bedrock's instrumentation logs a result twice: as the user's and as the tool's.
                if not (message.call_id and prompt and prompt[-1] == message):
                    prompt.append(message)
        elif event.name == _CHOICE and body.get("index") in (None, 0, "0"):
            parsed.finish = parsed.finish or finish_reason(body.get("finish_reason"))
            extend(reply, read_message(_choice(body), "assistant"))
    parsed.fill_prompt(prompt)
    parsed.fill_reply(reply)


def _choice(body: Json) -> Json:
    message = structured(body.get("message"))
    if type(message) is dict and not message.keys().isdisjoint(("role", "content", "tool_calls")):
        calls = {"tool_calls": body["tool_calls"]} if "tool_calls" in body else {}
        return _message(calls | message, "assistant")
    if message is None or message == {}:
        return _message({k: v for k, v in body.items() if k != "message"}, "assistant")
    return _message({"content": body["message"]}, "assistant")


def _message(body: Json, role: MessageRole) -> Json:
    message = body | {"role": role}
    if "content" in body:
        message["content"] = _parts(body["content"])
    return message


def _parts(content: Any) -> Any:
    parsed = structured(content)
    if type(parsed) is list and parsed and all(map(is_part, parsed)):
        return parsed
    return parsed if type(parsed) is dict and "parts" in parsed else content


def _tool(events: list[SpanEvent], parsed: ParsedSpan) -> None:
    """Fills a tool call. Strands has the arguments in the message and the result in the choice."""
    bodies = {event.name: _body(event) for event in events}
    message, choice = bodies.get("gen_ai.tool.message", {}), bodies.get(_CHOICE)
    parsed.call_id = parsed.call_id or as_id(message.get("id"))
    if choice is not None:
        parsed.fill_io(message.get("content"), choice.get("message"))
    elif (
        parsed.span.scope.startswith("strands")
        or "gen_ai.event.start_time" in parsed.span.attributes
    ):
        parsed.fill_io(input=message.get("content"))
    else:
        parsed.fill_io(output=message.get("content"))
