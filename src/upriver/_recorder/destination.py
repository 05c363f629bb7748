"""Where the SDK and the exporter send what they record: a folder, or a signer."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from upriver._errors import InputError, UsageError, needs_extra
from upriver._ledger.event import Event
from upriver._ledger.paths import StrPath
from upriver._recorder.store import Store
from upriver._recorder.telemetry import store_request


class Destination(Protocol):
    """Each send returns once the data is durable, or raises UpriverError."""

    def send_events(self, events: Sequence[Event]) -> None: ...
    def send_spans(self, request: dict[str, Any]) -> None: ...


def destination(folder: StrPath, mask: bool, signer: str | None, token: str | None) -> Destination:
    """The signer at the URL `signer` if there is one, else the chains in `folder`."""
    if signer is None:
        if token is not None:
            raise UsageError("a token is for a signer", remedy="give signer=URL too")
        return _Folder(Store(Path(folder).absolute(), mask=mask))
    if not mask:
        raise UsageError("the signer does the masking", remedy="start it with --no-mask instead")
    with needs_extra("serve", "recording through a signer"):
        from upriver._recorder.client import SignerClient
    return SignerClient(signer, token)


class _Folder:
    def __init__(self, store: Store) -> None:
        self._store = store

    def send_events(self, events: Sequence[Event]) -> None:
        self._store.append(events)

    def send_spans(self, request: dict[str, Any]) -> None:
        if rejection := store_request(self._store, request, "traces"):
            raise InputError(rejection.reason)
