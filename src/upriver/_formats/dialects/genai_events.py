"""GenAI content that is in a span's events, or in log records, rather than in its attributes."""

from typing import Any

from upriver._formats.dialects.draft import MODEL, TOOL, Draft
from upriver._formats.span import Event, Span
from upriver._messages.message import ChatMessage, extend, finish_reason
from upriver._messages.message import Role as Speaker
from upriver._messages.reading import read_message
from upriver._messages.requests import is_part
from upriver._text.json_values import Json, as_dict, as_id, as_text, objects, structured

_SPEAKERS: dict[str, Speaker] = {
    "gen_ai.system.message": "system",
    "gen_ai.user.message": "user",
    "gen_ai.assistant.message": "assistant",
    "gen_ai.tool.message": "tool",
}
_CHOICE = "gen_ai.choice"


def fill(span: Span, draft: Draft) -> None:
    events = span.events + _listed(span)
    for event in events:
        if event.name not in _SPEAKERS and event.name != _CHOICE:
            # Such as the operation's details: attributes, which are then read as the span's own.
            span.complete({k: v for k, v in event.attributes.items() if k.startswith("gen_ai.")})
    if draft.role is MODEL:
        _model(events, draft)
    elif draft.role is TOOL:
        _tool(events, draft)
    else:
        asked = [event for event in events if event.name == "gen_ai.user.message"]
        choices = [event for event in events if event.name == _CHOICE]
        draft.offer(
            [_message(_body(event), "user") for event in asked] or None,
            _body(choices[-1]).get("message") if choices else None,
        )


def _listed(span: Span) -> list[Event]:
    """Logfire and early Pydantic AI keep the events as JSON in one attribute."""
    listed = objects(structured(span.get("events")))
    return [Event(as_text(event.get("event.name")), event) for event in listed]


def _body(event: Event) -> Json:
    """.NET and Azure put an event's whole body, as JSON, into one of its attributes."""
    return as_dict(structured(event.attributes.get("gen_ai.event.content"))) or event.attributes


def _model(events: list[Event], draft: Draft) -> None:
    prompt: list[ChatMessage] = []
    reply: list[ChatMessage] = []
    for event in events:
        body = _body(event)
        if speaker := _SPEAKERS.get(event.name):
            for said in read_message(_message(body, speaker), speaker):
                # Bedrock's instrumentation logs a result twice: as the user's and as the tool's.
                if not (said.call_id and prompt and prompt[-1] == said):
                    prompt.append(said)
        elif event.name == _CHOICE and body.get("index") in (None, 0, "0"):
            draft.finish = draft.finish or finish_reason(body.get("finish_reason"))
            extend(reply, read_message(_choice(body), "assistant"))
    draft.offer_prompt(prompt)
    draft.offer_reply(reply)


def _choice(body: Json) -> Json:
    message = structured(body.get("message"))
    if type(message) is dict and not message.keys().isdisjoint(("role", "content", "tool_calls")):
        calls = {"tool_calls": body["tool_calls"]} if "tool_calls" in body else {}
        return _message(calls | message, "assistant")
    if message is None or message == {}:
        return _message({k: v for k, v in body.items() if k != "message"}, "assistant")
    return _message({"content": body["message"]}, "assistant")


def _message(body: Json, speaker: Speaker) -> Json:
    message = body | {"role": speaker}
    if "content" in body:
        message["content"] = _parts(body["content"])
    return message


def _parts(content: Any) -> Any:
    parsed = structured(content)
    if type(parsed) is list and parsed and all(map(is_part, parsed)):
        return parsed
    return parsed if type(parsed) is dict and "parts" in parsed else content


def _tool(events: list[Event], draft: Draft) -> None:
    """On a tool's span, Strands has the arguments in the message and the result in the choice."""
    bodies = {event.name: _body(event) for event in events}
    message, choice = bodies.get("gen_ai.tool.message", {}), bodies.get(_CHOICE)
    draft.call_id = draft.call_id or as_id(message.get("id"))
    if choice is not None:
        draft.offer(message.get("content"), choice.get("message"))
    elif (
        draft.span.scope.startswith("strands") or "gen_ai.event.start_time" in draft.span.attributes
    ):
        draft.offer(given=message.get("content"))
    else:
        draft.offer(returned=message.get("content"))
