"""Calls an endpoint through its provider's official client, which retries and waits."""

import json
import re
from base64 import b64encode
from collections.abc import Sequence
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from msgspec import structs

from upriver._errors import UsageError, needs_extra
from upriver._ledger.event import to_json
from upriver._messages.writing import without_signed_reasoning
from upriver._model import Message
from upriver._secrets.masker import STARS, mask
from upriver._text.json_values import Json, as_dict
from upriver._text.terminal import shorten
from upriver._version import __version__
from upriver.why._replay.endpoints.apis import APIS, accepted_message, accepted_name
from upriver.why._replay.endpoints.endpoint import Endpoint, credentials, key_of, key_variable
from upriver.why._replay.replayer import CallFailed, Completion

_RETRIES = 4
_TIMEOUT, _CONNECT_TIMEOUT = 600.0, 10.0  # seconds
# Options that some servers reject, each with the name to use instead. None drops it.
_OPTIONAL = {
    **dict.fromkeys(("seed", "temperature", "cache_control", "include")),
    "max_tokens": "max_completion_tokens",
}
# What a server may object to, in the order of trying, with the pattern of its error. Each
# objection changes all later requests (see `_body`).
_OBJECTIONS = {
    **{name: rf"\b{name}\b" for name in _OPTIONAL},
    "include": r"\binclude\b|Encrypted content is not supported",
    "binding": r"block_binding|anthropic-beta",
    "unsigned": r"thought_signature",
    "reasoning": r"(?i)thinking|signature|encrypted|reasoning\W{1,3}(item|was)",
}
_BINDING_BETA = "thinking-binding-controls-2026-08-01"
_NO_SIGNATURE = json.dumps(
    {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
)


class EndpointClient:
    """Calls an endpoint over one connection pool. It is thread-safe."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, self._api = endpoint, APIS[endpoint.api]
        self._params = dict(endpoint.params or {})
        self._key = key_of(endpoint)
        if not (self._key.isascii() and self._key.isprintable()):
            raise UsageError(f"${endpoint.api_key_env} holds characters that no API key has")
        self._objections: frozenset[str] = frozenset()
        self._sdk: Any
        with needs_extra("endpoint", "replaying against an endpoint"):
            if endpoint.api == "anthropic":
                import anthropic

                self._sdk = anthropic
                # Newer clients trace their calls, and a replay is no run of the user's agent.
                traces = hasattr(anthropic.Anthropic, "open_telemetry")
                options = {"open_telemetry": False} if traces else {}
                self._client = self._open(anthropic.Anthropic, **options)
            else:
                import openai

                self._sdk = openai
                self._client = self._open(openai.OpenAI)

    def _open(self, client: Any, **options: Any) -> Any:
        """The official client. Given a URL and a key, it looks for neither in the environment."""
        parts = urlsplit(self._endpoint.url)
        path = (parts.path.rstrip("/") or "/v1").removesuffix(self._api.path)
        # A redirect would take the conversation and the headers to an address nobody named.
        http = self._sdk.DefaultHttpxClient(
            follow_redirects=False, event_hooks={"request": [self._set_headers]}
        )
        return client(
            base_url=f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}",
            default_query=dict(parse_qsl(parts.query, keep_blank_values=True)),
            api_key="replaced-in-each-request",
            max_retries=_RETRIES,
            timeout=self._sdk.Timeout(_TIMEOUT, connect=_CONNECT_TIMEOUT),
            http_client=http,
            **options,
        )

    def _set_headers(self, request: Any) -> None:
        """Replaces the client's headers, some of which it always takes from the environment."""
        for name in set(request.headers) - {"host", "content-length", "accept-encoding"}:
            del request.headers[name]
        headers = {"user-agent": f"upriver/{__version__}"}
        headers["accept"] = headers["content-type"] = "application/json"
        if self._endpoint.api == "anthropic":
            headers |= {"anthropic-version": "2023-06-01", "x-api-key": self._key}
        elif self._key:
            headers["authorization"] = f"Bearer {self._key}"
        if (url := urlsplit(self._endpoint.url)).username:
            login = unquote(f"{url.username}:{url.password or ''}")
            headers["authorization"] = f"Basic {b64encode(login.encode()).decode()}"
        headers |= {k.lower(): v.strip() for k, v in (self._endpoint.headers or {}).items()}
        if self._drops_unbound_thinking(self._objections):
            betas = (headers.get("anthropic-beta"), _BINDING_BETA)
            headers["anthropic-beta"] = ",".join(filter(None, betas))
        request.headers.update({name: value for name, value in headers.items() if value})

    def close(self) -> None:
        self._client.close()

    def complete(self, messages: Sequence[Message], tools: Sequence[Json], seed: int) -> Completion:
        """The model's reply. Raises CallFailed if there is none."""
        names = [call.tool for message in messages for call in message.calls]
        real = {accepted_name(name): name for name in [*names, *(tool["name"] for tool in tools)]}
        messages = [accepted_message(message, self._api) for message in messages]
        tools = [tool | {"name": accepted_name(tool["name"])} for tool in tools]
        objections = self._objections
        while True:
            body = self._body(messages, tools, seed, objections)
            try:
                response = self._client.post(self._api.path, cast_to=bytes, content=to_json(body))
                return self._read(response, real)
            except self._sdk.APIStatusError as error:
                status, text = error.status_code, error.response.text
            except self._sdk.APIError as error:
                reason = self._quote(str(error.__cause__ or error))
                raise CallFailed(f"the endpoint did not answer: {reason}") from None
            tries = (objections | {k} for k, said in _OBJECTIONS.items() if re.search(said, text))
            changed = (each for each in tries if self._body(messages, tools, seed, each) != body)
            if status not in (400, 422) or (adapted := next(changed, None)) is None:
                raise self._failure(status, text)
            objections = adapted
            self._objections |= adapted

    def _body(
        self,
        messages: Sequence[Message],
        tools: Sequence[Json],
        seed: int,
        objections: frozenset[str],
    ) -> Json:
        """The request, adapted to what the server has objected to. The user's parameters win."""
        if "reasoning" in objections:  # such as another model's
            messages = list(map(without_signed_reasoning, messages))
        if "unsigned" in objections:  # Gemini, for a trace that lacks its signatures
            messages = list(map(_with_signatures, messages))
        body = {"model": self._endpoint.model, **self._api.conversation(messages, tools)}
        for name, value in self._api.options(self._endpoint, seed).items():
            required = name == "max_tokens" and self._endpoint.api == "anthropic"
            if spelling := _OPTIONAL[name] if name in objections and not required else name:
                body[spelling] = value
        body |= self._params
        if self._drops_unbound_thinking(objections):
            binding = {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}
            body["thinking"] = binding | body["thinking"]
        return {name: value for name, value in body.items() if value is not None}

    def _drops_unbound_thinking(self, objections: frozenset[str]) -> bool:
        """Whether to ask Anthropic to drop a thinking block whose conversation has changed."""
        thinks = as_dict(self._params.get("thinking")).get("type") not in (None, "disabled")
        return self._endpoint.api == "anthropic" and thinks and "binding" not in objections

    def _read(self, response: bytes, real: dict[str, str]) -> Completion:
        """The reply in `response`, with each tool under its `real` name."""
        try:
            done = self._api.read(json.loads(response))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            shape = "a chat completion" if self._endpoint.api == "chat" else "in the API's format"
            raise CallFailed(f"the endpoint's reply is not {shape}") from None
        calls = tuple(structs.replace(c, tool=real.get(c.tool, c.tool)) for c in done.reply.calls)
        return done._replace(reply=structs.replace(done.reply, calls=calls))

    def _failure(self, status: int, text: str) -> Exception:
        """UsageError for a response that will never change, such as a 401. Else CallFailed."""
        cause = f"the endpoint answered {status}: {self._quote(text)}"
        if status == 404:
            remedy = "check --api, the model's name, and the URL's path, which mostly ends in /v1"
        elif status not in (401, 403):
            return CallFailed(cause)
        elif variable := key_variable(self._endpoint):
            remedy = f"check the key in ${variable}"
        else:
            remedy = "this server gets a key only if you name its variable: give --api-key-env VAR"
        return UsageError(cause, remedy=remedy)

    def _quote(self, error: str) -> str:
        """The start of an error's text. Some servers repeat the key or a header in it."""
        for secret in credentials(self._endpoint):
            error = error.replace(json.dumps(secret)[1:-1], STARS).replace(secret, STARS)
        return shorten(mask(error), 200)


def _with_signatures(message: Message) -> Message:
    """`message`, with the value that Gemini accepts in place of a missing thought signature."""
    if not message.calls or "extra_content" in message.calls[0].extra:
        return message
    first = structs.replace(message.calls[0], extra=_NO_SIGNATURE)
    return structs.replace(message, calls=(first, *message.calls[1:]))
