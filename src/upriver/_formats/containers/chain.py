"""Reads a chain as a trace. It may hold stored runs, SDK calls, spans or hand-written events."""

import io
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from upriver._errors import InputError
from upriver._formats.containers import chain_events
from upriver._formats.containers.chain_events import NumberedEvents, ReadBytes
from upriver._ledger.disk import settled_size
from upriver._ledger.verifier import ChainVerifier
from upriver._model import ChainState, Run

_CONTAINER = "chain"


def read_chain(data: bytes, path: str, read_otlp: ReadBytes) -> list[Run]:
    """The runs in a chain. If it is broken, those that can be read; `Run.chain` has the cause.

    `read_otlp` turns the spans that the chain stores, given as OTLP JSON Lines, into runs.
    """
    try:
        verifier, events = _verified(data, Path(path))
        result, failure = verifier.result, verifier.result.failure
        runs = list(_runs(events, path, read_otlp, lenient=failure is not None))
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
            seal=str(verifier.seal.note) if verifier.seal else "",
        )
    return runs


def _verified(data: bytes, path: Path) -> tuple[ChainVerifier, NumberedEvents]:
    """The events in `data`, and the verifier that has read them.

    `data` was read without the chain's lock, and before its seal. If a writer has appended since,
    it may look torn or cut. Then the file is read again, as `verify` reads it.
    """
    verifier = ChainVerifier(path)
    events = [(verifier.consistency.line, e) for e in verifier.read(lambda: io.BytesIO(data))]
    failure = verifier.result.failure
    if failure and failure.kind in ("torn", "cut") and _has_grown(path, data):
        verifier = ChainVerifier(path)
        events = [(verifier.consistency.line, event) for event in verifier.read_file()]
    return verifier, events


def _has_grown(path: Path, data: bytes) -> bool:
    if not os.path.isfile(path):
        return False
    with path.open("rb") as file:
        return settled_size(file) > len(data) and file.read(len(data)) == data


def _runs(
    events: NumberedEvents, path: str, read_otlp: ReadBytes, *, lenient: bool
) -> Iterator[Run]:
    for reader in (
        chain_events.read_recorded,
        partial(chain_events.read_telemetry, read_otlp=read_otlp),
        chain_events.read_handwritten,
    ):
        try:
            yield from reader(events, path)
        except InputError:
            # In a broken chain, report the break and not the read error that follows from it.
            if not lenient:
                raise
