"""Calls a model behind an OpenAI-compatible server."""

import os
import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from email.utils import parsedate_to_datetime
from time import sleep, time
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from upriver._errors import UsageError, needs_extra
from upriver._ledger.event import to_json
from upriver._messages.writing import to_chat
from upriver._model import Message
from upriver._secrets.masker import mask
from upriver._text.json_values import Json
from upriver._text.terminal import shorten
from upriver.why._replay.live_messages import read_reply
from upriver.why._replay.replayer import CallFailed

if TYPE_CHECKING:
    import httpx

_ATTEMPTS = 5
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 60.0  # seconds
_TIMEOUT, _CONNECT_TIMEOUT = 600.0, 10.0
_REMEDIES = {
    401: "check the key in ${key}",
    403: "check the key in ${key}",
    404: "check the endpoint's path, which mostly ends in /v1, and the model's name",
}
# Parameters that some servers reject, each with the name to use instead. None drops it.
_OPTIONAL = {"seed": None, "temperature": None, "max_tokens": "max_completion_tokens"}


@dataclass(frozen=True)
class Endpoint:
    """A model behind an OpenAI-compatible server, such as `http://127.0.0.1:8080/v1`.

    The key is read from the variable that `api_key_env` names, when a call is made.
    """

    url: str
    model: str
    _: KW_ONLY
    api_key_env: str = "OPENAI_API_KEY"
    temperature: float | None = None
    max_tokens: int | None = None

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or not self.url.isprintable():
            remedy = "give one like http://127.0.0.1:8080/v1"
            raise UsageError(f"the endpoint '{self.url}' is not an HTTP URL", remedy=remedy)


class EndpointClient:
    """Calls an endpoint over one connection pool. It is thread-safe."""

    def __init__(self, endpoint: Endpoint) -> None:
        with needs_extra("endpoint", "replaying against an endpoint"):
            import httpx

        self._endpoint = endpoint
        self._key = os.environ.get(endpoint.api_key_env, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise UsageError(f"${endpoint.api_key_env} holds characters that no API key has")
        headers = {"Content-Type": "application/json"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        timeout = httpx.Timeout(_TIMEOUT, connect=_CONNECT_TIMEOUT)
        self._http = httpx.Client(headers=headers, timeout=timeout)
        self._refused: set[str] = set()

    def close(self) -> None:
        self._http.close()

    def complete(
        self, messages: Sequence[Message], tools: Sequence[Json], seed: int
    ) -> tuple[Message, bool]:
        """The model's reply, and whether it was not cut off. Raises CallFailed if there is none."""
        body: Json = {"model": self._endpoint.model, "messages": list(map(to_chat, messages))}
        names = _rename_tools(body, tools)
        options = {
            "seed": seed,
            "temperature": self._endpoint.temperature,
            "max_tokens": self._endpoint.max_tokens,
        }
        while True:
            sent = self._accepted(options)
            response = self._post(body | sent)
            if response.is_success:
                return _read_completion(response, names)
            refused = [name for name in _OPTIONAL if name in sent and name in response.text]
            if response.status_code not in (400, 422) or not refused:
                raise self._failure(response)
            self._refused.add(refused[0])

    def _accepted(self, options: Json) -> Json:
        """The options that are set, with those that the server rejected renamed or dropped."""
        named = {_OPTIONAL[key] if key in self._refused else key: options[key] for key in options}
        return {key: value for key, value in named.items() if key and value is not None}

    def _post(self, body: Json) -> "httpx.Response":
        """Sends `body`. Retries transient failures, with backoff or as the server asks."""
        import httpx

        url, content, attempt = _chat_url(self._endpoint.url), to_json(body), 0
        while True:
            attempt += 1
            asked = None
            try:
                response = self._http.post(url, content=content)
                if attempt == _ATTEMPTS or not _worth_retrying(response):
                    return response
                asked = _asked_wait(response.headers)
            except httpx.RequestError as error:
                if attempt == _ATTEMPTS:
                    raise CallFailed(f"the endpoint did not answer: {error}") from None
            backoff = _FIRST_WAIT * 2 ** (attempt - 1) * random.uniform(0.75, 1)
            sleep(backoff if asked is None else min(_LONGEST_WAIT, max(0, asked)))

    def _failure(self, response: "httpx.Response") -> Exception:
        """UsageError for a response that will never change, such as a 401. Else CallFailed."""
        # Some servers quote the rejected key in their error.
        text = response.text.replace(self._key, "****") if self._key else response.text
        cause = f"the endpoint answered {response.status_code}: {shorten(mask(text), 200)}"
        if remedy := _REMEDIES.get(response.status_code):  # retrying cannot help
            return UsageError(cause, remedy=remedy.format(key=self._endpoint.api_key_env))
        return CallFailed(cause)


def _chat_url(url: str) -> str:
    parts = urlsplit(url)
    base = (parts.path.rstrip("/") or "/v1").removesuffix("/chat/completions")
    return parts._replace(path=f"{base}/chat/completions").geturl()


def _rename_tools(body: Json, tools: Sequence[Json]) -> dict[str, str]:
    """Adds `tools` to `body`, and rewrites every tool name in it to one that servers accept.

    Returns the original name for each new one.
    """
    if tools:
        body["tools"] = [{"type": "function", "function": dict(tool)} for tool in tools]
    calls = [call for message in body["messages"] for call in message.get("tool_calls", ())]
    names = {}
    for function in (each["function"] for each in [*calls, *body.get("tools", ())]):
        real = function["name"]
        function["name"] = re.sub(r"[^A-Za-z0-9_-]", lambda c: f"_{ord(c[0]):x}", real)[-64:]
        names[function["name"]] = real
    return names


def _read_completion(response: "httpx.Response", names: Mapping[str, str]) -> tuple[Message, bool]:
    try:
        choice: Any = response.json()["choices"][0]
        for call in choice["message"].get("tool_calls") or ():
            call["function"]["name"] = names.get(call["function"]["name"], call["function"]["name"])
        reply = read_reply(choice["message"])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise CallFailed("the endpoint's reply is not a chat completion") from None
    return reply, choice.get("finish_reason") not in ("length", "content_filter", "error")


def _worth_retrying(response: "httpx.Response") -> bool:
    if response.is_success:
        return False
    if (told := response.headers.get("x-should-retry")) in ("true", "false"):
        return bool(told == "true")
    return response.status_code in (408, 409, 429) or response.status_code >= 500


def _asked_wait(headers: Mapping[str, str]) -> float | None:
    """The seconds to wait by the `Retry-After` or `retry-after-ms` header, if there is one."""
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", headers.get(name, "")):
            return float(headers[name]) * scale
    try:
        return parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time()
    except (ValueError, OverflowError):
        return None
