"""Chat transcripts: OpenAI Chat and Responses, Anthropic Messages, Gemini, Bedrock, LangChain.

A transcript is a request, perhaps with its response, or a bare list of messages.
"""

import zlib
from collections.abc import Iterator
from typing import Any

from upriver._errors import InputError
from upriver._formats.assemble.session import Session
from upriver._formats.assemble.spans.attributes import attributes_in, time_in
from upriver._formats.containers.container import FileContainer, RecordContainer
from upriver._formats.io.documents import JsonDocument
from upriver._formats.io.side_files import SideFiles
from upriver._messages.message import ChatMessage, extend, reasoning_of
from upriver._messages.reading import is_item, is_message, read_message, role_of
from upriver._messages.requests import reply_of, system_of_request, tools_of_request
from upriver._messages.usage import tokens_of
from upriver._model import Run
from upriver._text.json_values import Json, as_dict, as_id, as_list, first

_RESPONSE_OBJECTS = ("response", "chat.completion")
_LIST_KEYS = ("input", "contents", "history", "automatic_function_calling_history", "events")
_REQUEST_KEYS = ("request", "responses_create_params", "request_body", "body")
_STORED_HISTORY = (
    "the request continues one that the provider keeps (previous_response_id); "
    "give the whole conversation as one list of items"
)


def matches(record: Json) -> bool:
    if type(record.get("messages")) is list or record.get("object") in _RESPONSE_OBJECTS:
        return True
    if any(key in record and _is_chat(record[key]) for key in _LIST_KEYS):
        return True
    if "input" in record and "model" in record:
        return True
    inner = _request(record)
    return inner is not record and matches(inner)


def read(document: JsonDocument) -> Iterator[Run]:
    record = as_dict(document.value)
    request = _request(record)
    key = next((key for key in ("messages", *_LIST_KEYS) if request.get(key)), None)
    listed = request[key] if key else as_list(document.value)
    if type(listed) is not list:
        listed = [listed if _is_chat([listed]) else {"role": "user", "content": listed}]
    elif len(listed) == 1 and type(listed[0]) is list:
        listed = listed[0]  # LangChain's batch of one prompt
    messages = system_of_request(request)
    messages += chat_messages(listed, document.lines_of_list(key, len(listed)))
    response = _response(record)
    output = response or (None if key == "messages" and request is record else record.get("output"))
    reply = reply_of(output)
    if [(m.role, m.content) for m in reply[: len(messages)]] == [
        (m.role, m.content) for m in messages
    ]:
        del reply[: len(messages)]  # a graph's output is its whole state
    for parsed in reply:
        parsed.line = document.line
        messages.append(parsed)
    if messages and not any(parsed.time for parsed in messages):
        time = time_in(record) or time_in(response)
        for parsed in messages:
            parsed.time = time
    run = run_of(messages, as_id(first(record, "id", "trace_id", "run_id", "conversation_id")))
    run.tools = {tool.name: tool for tool in tools_of_request(request)}
    run.tokens = run.tokens or tokens_of(record.get("usage"))
    run.attributes |= attributes_in(request, record, response)
    if request.get("previous_response_id") and any(m.calls or m.call_id for m in messages):
        run.gaps.append(_STORED_HISTORY)
    yield run


def read_lines(documents: list[JsonDocument], _: SideFiles) -> Iterator[Run]:
    """The run in a file that has one message a line."""
    lines = [document.line for document in documents]
    records = [document.value for document in documents]
    run = run_of(chat_messages(records, lines), "")
    run.attributes |= attributes_in(*records[:2])
    yield run


def run_of(messages: list[ChatMessage], name: str) -> Run:
    """The run of a chat. If `name` is empty, its id is made from the content."""
    if not messages:
        raise InputError("the transcript has no messages")
    session = Session(name or _stable_id(messages))
    session.messages += messages
    return session.finish()


def _is_chat(value: Any) -> bool:
    """Whether `value` is a list that starts with a message, or a list of one such list."""
    opening = next(iter(as_list(value)), None)
    if type(opening) is list and len(value) == 1:
        opening = next(iter(opening), None)
    return is_message(opening) or as_dict(opening).keys() == {"parts"}


def _request(record: Json) -> Json:
    """The request that `record` logs, or else `record` itself."""
    given = as_dict(record.get("input"))
    if "output" in record and "type" not in record and given:  # a row of a log or a data set
        return as_dict(given.get("inputBodyJson")) or given
    return as_dict(first(record, *_REQUEST_KEYS)) or record


def _response(record: Json) -> Json:
    response = as_dict(first(record, "response", "response_body"))
    response = response or as_dict(as_dict(record.get("output")).get("outputBodyJson"))
    if response:
        return as_dict(response.get("body")) or response
    return record if type(first(record, "choices", "output", "candidates")) is list else {}


def chat_messages(listed: list[Any], lines: list[int]) -> list[ChatMessage]:
    """The messages of a chat, which stand on `lines`. Raises InputError for an invalid one."""
    found: list[ChatMessage] = []
    reasoning: tuple[str, ...] = ()  # of Responses items; it belongs to the item that follows
    for number, (message, line) in enumerate(zip(listed, lines, strict=True), 1):
        if as_dict(message).get("author") and not message.get("content") and "actions" in message:
            continue  # an event of Google ADK's session that only changes its state
        if problem := _problem(message):
            raise InputError(problem, place=f"line {line}, message {number}")
        more = read_message(message, "user")
        for parsed in more:
            parsed.line = line
        if is_item(message):
            extend(found, more)
        else:
            found += more
        if is_item(message) and message.get("type") == "reasoning":
            reasoning += reasoning_of(message)
            continue
        if reasoning and found and found[-1].role == "assistant":
            found[-1].reasoning += reasoning
        reasoning = ()
    return found


def _problem(message: Any) -> str:
    """Why `message` is invalid; empty if it is valid."""
    if type(message) is not dict:
        return "a message must be an object"
    if "role" in message and role_of(message) is None:
        return f"unknown role {message['role']!r:.40}"
    if not is_message(message) and "parts" not in message:
        return "the field 'role' is missing"
    calls = message.get("tool_calls")
    if calls and (type(calls) is not list or any(type(call) is not dict for call in calls)):
        return "'tool_calls' must be a list of objects"
    return ""


def _stable_id(messages: list[ChatMessage]) -> str:
    checksum = 0
    for parsed in messages:
        for text in (
            parsed.content.text,
            *(call.tool + call.arguments.text for call in parsed.calls),
        ):
            checksum = zlib.crc32(text.encode(errors="replace"), checksum)
    return f"chat-{checksum:08x}"


CONTAINER = RecordContainer("chat transcript", matches, read)
MESSAGE_LINES = FileContainer("chat transcript", is_message, read_lines)
