"""A chain as a trace. It may hold stored runs, the SDK's steps, spans, or hand-written events."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from upriver._errors import InputError
from upriver._model import ChainState, Run

if TYPE_CHECKING:
    from upriver._formats.containers.chain_events import Numbered

_CONTAINER = "chain"
_FIELDS = b"event_id|chain_id|type|name|input|output|timestamp|parent_event|hash"


def is_chain(head: bytes) -> bool:
    """Whether a file that starts with `head` is a chain, or was one before an edit.

    Junk before the events, or a list around them, must not get them read as some other format,
    which nothing would verify.
    """
    opening = rb'(?:\A(?:\xef\xbb\xbf)?[\s\[]*+\{\s*+|\n\{ ?)"(?:%s)"\s*+:' % _FIELDS
    return bool(re.search(opening, head)) and b'"event_id"' in head and b'"chain_id"' in head


def read_chain(data: bytes, path: str) -> list[Run]:
    """The runs in a chain. A broken one gives what can be read, and `Run.chain` says why."""
    from upriver._ledger.verifier import ChainVerifier

    audit = ChainVerifier(Path(path))
    try:
        events = [(audit.consistency.line, event) for event in audit.read(lambda: io.BytesIO(data))]
        result, failure = audit.result, audit.result.failure
        runs = list(_runs(events, path, lenient=failure is not None))
    except InputError as error:
        error.file = error.file or path
        raise
    if not runs:
        runs = [Run(result.chain or Path(path).stem)]
    for run in runs:
        run.file, run.container = path, _CONTAINER
        run.chain = ChainState(
            events=result.events,
            broken_at=(failure.event or "") if failure else "",
            cause=failure.reason if failure else "",
            signer=result.signer or "",
            sealed=result.sealed,
        )
    return runs


def _runs(events: "Numbered", path: str, *, lenient: bool) -> Iterator[Run]:
    from upriver._formats.containers import chain_events

    for reader in (chain_events.recorded, chain_events.traced, chain_events.handwritten):
        try:
            yield from reader(events, path)
        except InputError:
            # Damage may leave nothing readable. That the chain is broken is then the news.
            if not lenient:
                raise
