"""The three APIs: how a conversation becomes a request, and a response a reply."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from msgspec import structs

from upriver._messages.writing import namespace_of, to_anthropic, to_chat, to_responses
from upriver._model import Call, Message
from upriver._text.json_values import Json, as_count, as_dict
from upriver.why._digests import digest
from upriver.why._replay.endpoints.endpoint import ApiName, Endpoint
from upriver.why._replay.live_messages import read_reply
from upriver.why._replay.replayer import Completion
from upriver.why._result import Tokens

_ANTHROPIC_MAX_TOKENS = 8192  # the field is required; a thinking budget is added to this


class Api(NamedTuple):
    path: str
    call_id: str  # the pattern of the ids that it accepts
    conversation: Callable[[Sequence[Message], Sequence[Json]], Json]
    options: Callable[[Endpoint, int], Json]  # the second argument is the seed
    read: Callable[[Json], Completion]  # raises a built-in error for a response of another shape


def _chat_conversation(messages: Sequence[Message], tools: Sequence[Json]) -> Json:
    offered = [{"type": "function", "function": tool} for tool in tools]
    return {"messages": list(map(to_chat, messages)), "tools": offered or None}


def _chat_options(endpoint: Endpoint, seed: int) -> Json:
    return {"seed": seed, "temperature": endpoint.temperature, "max_tokens": endpoint.max_tokens}


def _read_chat(response: Json) -> Completion:
    choice = response["choices"][0]
    whole = choice.get("finish_reason") not in ("length", "content_filter", "error")
    tokens = _openai_tokens(response, "prompt_tokens", "completion_tokens")
    return Completion(read_reply(choice["message"]), whole, tokens)


def _responses_conversation(messages: Sequence[Message], tools: Sequence[Json]) -> Json:
    """A tool that was called in a namespace is offered in it, so that the call fits its tool."""
    functions = {tool["name"]: {"type": "function", **tool, "strict": False} for tool in tools}
    namespaces: defaultdict[str, Json] = defaultdict(dict)
    for call in (call for message in messages for call in message.calls):
        if (name := namespace_of(call)) and call.tool in functions:
            namespaces[name][call.tool] = functions[call.tool]
    grouped = {tool for group in namespaces.values() for tool in group}
    offered = [function for tool, function in functions.items() if tool not in grouped]
    offered += (
        {"type": "namespace", "name": name, "description": name, "tools": list(group.values())}
        for name, group in namespaces.items()
    )
    return {"input": to_responses(messages), "tools": offered or None}


def _responses_options(endpoint: Endpoint, _seed: int) -> Json:
    return {
        "temperature": endpoint.temperature,
        "max_output_tokens": endpoint.max_tokens,
        "store": False,
        "include": ["reasoning.encrypted_content"],  # so that a loop can send reasoning back
    }


def _read_responses(response: Json) -> Completion:
    whole = response.get("status") in ("completed", None)
    tokens = _openai_tokens(response, "input_tokens", "output_tokens")
    return Completion(read_reply(list(response["output"])), whole, tokens)


def _openai_tokens(response: Json, read: str, written: str) -> Tokens:
    usage = as_dict(response.get("usage"))
    cached = _count(as_dict(usage.get(f"{read}_details")), "cached_tokens")
    return Tokens(_count(usage, read), cached, _count(usage, written))


def _anthropic_conversation(messages: Sequence[Message], tools: Sequence[Json]) -> Json:
    system, turns = to_anthropic(messages)
    offered = [
        {"name": t["name"], "description": t["description"], "input_schema": t["parameters"]}
        for t in tools
    ]
    return {"system": system or None, "messages": turns, "tools": offered or None}


def _anthropic_options(endpoint: Endpoint, _seed: int) -> Json:
    budget = _count(as_dict((endpoint.params or {}).get("thinking")), "budget_tokens")
    return {
        "temperature": endpoint.temperature,
        "max_tokens": endpoint.max_tokens or _ANTHROPIC_MAX_TOKENS + budget,
        "cache_control": {"type": "ephemeral"},  # OpenAI's APIs cache prompts unasked
    }


def _read_anthropic(response: Json) -> Completion:
    cut = ("max_tokens", "refusal", "pause_turn", "model_context_window_exceeded")
    usage = as_dict(response.get("usage"))
    cached = _count(usage, "cache_read_input_tokens")
    read = cached + _count(usage, "input_tokens") + _count(usage, "cache_creation_input_tokens")
    reply = read_reply({"role": "assistant", "content": response["content"]})
    tokens = Tokens(read, cached, _count(usage, "output_tokens"))
    return Completion(reply, response.get("stop_reason") not in cut, tokens)


def _count(usage: Json, key: str) -> int:
    return as_count(usage.get(key)) or 0


APIS: Mapping[ApiName, Api] = {
    "chat": Api("/chat/completions", ".{1,40}", _chat_conversation, _chat_options, _read_chat),
    "responses": Api(
        "/responses", ".{1,64}", _responses_conversation, _responses_options, _read_responses
    ),
    "anthropic": Api(
        "/messages",
        "[A-Za-z0-9_-]{1,64}",
        _anthropic_conversation,
        _anthropic_options,
        _read_anthropic,
    ),
}


def accepted_name(tool: str) -> str:
    """A tool's name in the characters and the length that all three APIs accept."""
    name = re.sub(r"[^A-Za-z0-9_-]", lambda found: f"_{ord(found[0]):x}", tool)
    return name if 0 < len(name) <= 64 else f"{name[:47]}_{digest(tool)}"


def accepted_message(message: Message, api: Api) -> Message:
    """`message` with tool names and call ids that `api` accepts."""

    def accepted_id(given: str) -> str:
        return given if not given or re.fullmatch(api.call_id, given) else f"call_{digest(given)}"

    calls = tuple(
        Call(accepted_id(call.id), accepted_name(call.tool), call.arguments, call.extra)
        for call in message.calls
    )
    return structs.replace(message, calls=calls, call_id=accepted_id(message.call_id))
