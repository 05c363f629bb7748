"""Records through a running `upriver serve`."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from upriver._errors import UpriverError, UsageError
from upriver._ledger.event import Event, instant, to_json
from upriver._recorder.server import is_loopback
from upriver._text.json_values import as_dict

_RETRYABLE = (429, 502, 503, 504)
_PAUSES = (0.1, 0.4, 1.5, 3)  # seconds before each further attempt, at least
_LONGEST_WAIT = 120  # seconds that one append may pause in all


class SignerClient:
    def __init__(self, url: str, token: str | None = None) -> None:
        try:
            self._url = httpx.URL(url)
        except httpx.InvalidURL:
            self._url = httpx.URL()
        if self._url.scheme not in ("http", "https") or not self._url.host:
            raise UsageError(f"'{url}' is not a signer's URL, such as http://127.0.0.1:4318")
        self._headers = {"Content-Type": "application/json"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        self._http = httpx.Client(
            base_url=self._url,
            timeout=60,
            trust_env=not is_loopback(self._url.host),  # a proxy would see unmasked secrets
            limits=httpx.Limits(max_keepalive_connections=0),  # forked workers would share them
        )

    def send_events(self, events: Sequence[Event]) -> None:
        self._post("/v1/events", to_json(events))

    def send_spans(self, request: dict[str, Any]) -> None:
        partial = as_dict(self._post("/v1/traces", to_json(request)).get("partialSuccess"))
        message = partial.get("errorMessage")
        if partial.get("rejectedSpans") not in (None, 0, "0"):
            raise UpriverError(f"the signer refused spans: {message or 'no reason given'}")
        if message:
            logging.getLogger("upriver").warning(
                "the signer stored all spans, but says %r", message
            )

    def _post(self, path: str, body: bytes) -> dict[str, Any]:
        waited = 0.0
        for pause in (*_PAUSES, None):
            # An attempt whose answer was lost may have been stored.
            target, asked = f"{path}?resend" if waited else path, 0.0
            try:
                response = self._http.post(target, content=body, headers=self._headers)
            except httpx.HTTPError as error:
                cause = f"cannot be reached: {error}"
            else:
                answer, code = _answer(response), response.status_code
                if code == httpx.codes.OK:
                    return answer
                cause = f"answered {code}: {answer.get('message', 'no reason given')}"
                if code not in _RETRYABLE:
                    break
                if asked := _retry_after(response):
                    cause += f"; it asks to wait {asked:.0f} s"
            if pause is None or (waited := waited + max(pause, asked)) > _LONGEST_WAIT:
                break
            time.sleep(max(pause, asked))
        raise UpriverError(f"nothing was recorded: the signer at {self._url} {cause}")


def _retry_after(response: httpx.Response) -> float:
    """The seconds that `Retry-After` asks for, as a number or a date. 0 if it is neither."""
    value = response.headers.get("Retry-After", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError, OverflowError):
        return max(0.0, instant(parsedate_to_datetime(value)).timestamp() - time.time())
    return 0.0


def _answer(response: httpx.Response) -> dict[str, Any]:
    try:
        answer = response.json()
    except ValueError:
        return {}
    return answer if isinstance(answer, dict) else {}
