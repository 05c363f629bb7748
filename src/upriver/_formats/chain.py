"""A chain as a trace. It may hold stored runs, the SDK's steps, spans, or hand-written events."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from upriver._errors import InputError
from upriver._model import ChainState, Run

if TYPE_CHECKING:
    from upriver._formats.chain_events import Numbered

_CONTAINER = "chain"
_KEYS = (b'"event_id"', b'"chain_id"')


def is_chain(head: bytes) -> bool:
    """Whether a file that starts with `head` is a chain."""
    line = head.removeprefix(b"\xef\xbb\xbf").lstrip().partition(b"\n")[0]
    own_key = rb'\{\s*"(?:event_id|chain_id|hash)"\s*:'
    # The hash ends a line, so it is missing from the head of a long one.
    hashed = b'"hash"' in line or not line.rstrip().endswith(b"}") or b"\n" not in head.lstrip()
    return bool(re.match(own_key, line)) and all(key in line for key in _KEYS) and hashed


def read_chain(data: bytes, path: str) -> list[Run]:
    """The runs in a chain. A broken one gives what can be read, and `Run.chain` says why."""
    from upriver._ledger.verifier import Audit

    audit = Audit(Path(path))
    try:
        events = [(audit.walk.line, event) for event in audit.read(lambda: io.BytesIO(data))]
        result, failure = audit.result, audit.result.failure
        runs = list(_runs(events, path, lenient=failure is not None))
    except InputError as error:
        error.file = error.file or path
        raise
    if failure and not runs:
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
    from upriver._formats import chain_events

    for reader in (chain_events.recorded, chain_events.traced, chain_events.handwritten):
        try:
            yield from reader(events, path)
        except InputError:
            # Damage may leave nothing readable. That the chain is broken is then the news.
            if not lenient:
                raise
