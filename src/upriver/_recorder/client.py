"""Records through a running `upriver serve`."""

import time
from collections.abc import Sequence
from typing import Any

import httpx

from upriver._errors import UpriverError, UsageError
from upriver._ledger.event import Event, to_json
from upriver._recorder.server import is_loopback

_RETRYABLE = (429, 502, 503, 504)
_PAUSES = (0, 0.1, 0.4, 1.5, 3)  # seconds before each attempt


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
        if partial := self._post("/v1/traces", to_json(request)).get("partialSuccess"):
            raise UpriverError(f"the signer refused spans: {partial.get('errorMessage')}")

    def _post(self, path: str, body: bytes) -> dict[str, Any]:
        for pause in _PAUSES:
            time.sleep(pause)
            # An attempt whose answer was lost may have been stored.
            target = f"{path}?resend" if pause else path
            try:
                response = self._http.post(target, content=body, headers=self._headers)
            except httpx.HTTPError as error:
                cause = f"cannot be reached: {error}"
                continue
            answer = _answer(response)
            if response.status_code == httpx.codes.OK:
                return answer
            cause = f"answered {response.status_code}: {answer.get('message', 'no reason given')}"
            if response.status_code not in _RETRYABLE:
                break
        raise UpriverError(f"nothing was recorded: the signer at {self._url} {cause}")


def _answer(response: httpx.Response) -> dict[str, Any]:
    try:
        answer = response.json()
    except ValueError:
        return {}
    return answer if isinstance(answer, dict) else {}
