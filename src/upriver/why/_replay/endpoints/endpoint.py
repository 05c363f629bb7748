"""`Endpoint`, the public description of a model server."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, get_args
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from upriver._errors import UsageError, suggest
from upriver._secrets.masker import STARS

ApiName = Literal["chat", "responses", "anthropic"]

_PUBLIC_QUERY = "api-version"  # any other value in a URL's query may be a key
_HEADER_NAME = r"[\w!#$%&'*+.^`|~-]+"
_REPLAYED_FIELDS = ("model", "messages", "input", "system", "instructions", "tools", "stream")


class _DefaultVariable(str):
    """The type of `api_key_env`'s default, which tells it from the same name given on purpose."""


_OPENAI_KEY, _ANTHROPIC_KEY = map(_DefaultVariable, ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"))
_PROVIDER_HOSTS: Mapping[str, str] = {
    _OPENAI_KEY: r"([a-z]{2}\.)?api\.openai\.com",  # a region has a host of its own
    _ANTHROPIC_KEY: r"api\.anthropic\.com",
}


@dataclass(frozen=True)
class Endpoint:
    """A model behind a server, whose base URL ends in its version: `http://127.0.0.1:8080/v1`.

    `api` is `chat` or `responses` for OpenAI's two APIs, or `anthropic`. The key is read from the
    variable that `api_key_env` names. If it is not given, OpenAI gets `OPENAI_API_KEY`, Anthropic
    gets `ANTHROPIC_API_KEY`, and any other server gets no key. `headers` are sent with each request
    and stored nowhere. `params` are added to each request's body, and one that is None is left out
    of it. The server gets stand-ins for the trace's secrets, unless `send_secrets` is set.
    """

    url: str
    model: str
    _: KW_ONLY
    api_key_env: str = _OPENAI_KEY
    temperature: float | None = None
    max_tokens: int | None = None
    api: ApiName = "chat"
    headers: Mapping[str, str] | None = field(default=None, repr=False, hash=False)
    params: Mapping[str, Any] | None = field(default=None, hash=False)
    send_secrets: bool = False

    def __post_init__(self) -> None:
        _check_url(self.url)
        if self.api not in get_args(ApiName):
            raise UsageError(
                f"unknown API '{self.api}'", remedy=suggest(self.api, get_args(ApiName))
            )
        if isinstance(self.api_key_env, _DefaultVariable):
            default = _ANTHROPIC_KEY if self.api == "anthropic" else _OPENAI_KEY
            object.__setattr__(self, "api_key_env", default)
        _check_headers(self.headers or {})
        _check_params(self.params or {})


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not url.isprintable():
        remedy = "give one like http://127.0.0.1:8080/v1"
        raise UsageError(f"the endpoint '{url}' is not an HTTP URL", remedy=remedy)


def _check_headers(headers: Mapping[str, str]) -> None:
    for name, value in headers.items():
        if not re.fullmatch(_HEADER_NAME, name, re.ASCII):  # not quoted: it may hold the value
            raise UsageError("a header's name is not valid", remedy="write NAME=VALUE")
        if not (isinstance(value, str) and value.isascii() and value.isprintable()):
            raise UsageError(f"the value of the header '{name}' is not one line of ASCII text")


def _check_params(params: Mapping[str, Any]) -> None:
    for name, value in params.items():
        if name in _REPLAYED_FIELDS:
            raise UsageError(f"the replay itself sets the parameter '{name}'")
        try:
            json.dumps(value, allow_nan=False)
        except (TypeError, ValueError):
            raise UsageError(f"the parameter '{name}' is not a JSON value") from None


def identity(endpoint: Endpoint) -> tuple[object, ...]:
    """The fields that go into an investigation's id. Header values are not among them.

    Ids are stored, so the newer fields count only where they are set.
    """
    key = str(endpoint.api_key_env)
    first = (endpoint.url, endpoint.model, key, endpoint.temperature, endpoint.max_tokens)
    newer = (endpoint.api, sorted(endpoint.headers or ()), dict(endpoint.params or {}))
    fields = first if newer == ("chat", [], {}) else first + newer
    return fields + ("send-secrets",) * endpoint.send_secrets


def named_variable(endpoint: Endpoint) -> str | None:
    """`api_key_env`, or None if the user left it at its default."""
    return None if isinstance(endpoint.api_key_env, _DefaultVariable) else endpoint.api_key_env


def key_variable(endpoint: Endpoint) -> str | None:
    """The variable whose key is sent. A default key goes only to its provider, over HTTPS."""
    if (named := named_variable(endpoint)) is not None:
        return named
    url = urlsplit(endpoint.url)
    is_provider = re.fullmatch(_PROVIDER_HOSTS[endpoint.api_key_env], url.hostname or "")
    return endpoint.api_key_env if is_provider and url.scheme == "https" else None


def key_of(endpoint: Endpoint) -> str:
    """The API key to send; empty if there is none."""
    return os.environ.get(key_variable(endpoint) or "", "").strip()


def credentials(endpoint: Endpoint) -> list[str]:
    """The key, the header values and the URL's secrets, longest first.

    A value such as `Bearer TOKEN` is also listed without its scheme.
    """
    url = urlsplit(endpoint.url)
    values = [key_of(endpoint), *(value.strip() for value in (endpoint.headers or {}).values())]
    values += [value.split()[-1] for value in values if value]
    values += [value for name, value in parse_qsl(url.query) if name != _PUBLIC_QUERY]
    values.append(unquote(url.password or ""))
    return sorted(set(values) - {""}, key=lambda value: (-len(value), value))


def without_credentials(url: str) -> str:
    """`url` as it may be printed or stored."""
    parts = urlsplit(url)
    query = [(k, v if k == _PUBLIC_QUERY else STARS) for k, v in parse_qsl(parts.query)]
    host = parts.netloc.rpartition("@")[2]
    return parts._replace(netloc=host, query=urlencode(query, safe="*")).geturl()


def header_variable(name: str) -> str:
    """The environment variable that printed commands and written tests read a header from."""
    return "UPRIVER_HEADER_" + re.sub(r"[^A-Z0-9]", "_", name.upper())
