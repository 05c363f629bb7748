"""Verifies a chain: that it is consistent, who signed it, and how much the seal covers."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from msgspec import Struct

from upriver._errors import InputError
from upriver._ledger.consistency import ChainFailure, ConsistencyCheck, unsigned
from upriver._ledger.disk import locked, opened
from upriver._ledger.event import MAX_LINE, Event
from upriver._ledger.paths import DEFAULT_FOLDER, StrPath, locate, seal_path
from upriver._ledger.seals.checkpoint import Checkpoint, read_checkpoint

if TYPE_CHECKING:
    from upriver._ledger.seals.keys import PublicKey


class Verification(Struct, frozen=True, kw_only=True):
    """What `verify` found. It is true only if the chain passed."""

    chain: str  # the id on its first event
    events: int
    consistent: bool  # its hashes, links and times agree with one another
    signer: str | None = None  # the key name on its seal
    sealed: int = 0  # how many events the seal covers
    verified: bool = False  # the given key signed the seal, and the events match it
    failure: ChainFailure | None = None

    @property
    def ok(self) -> bool:
        return self.failure is None

    def __bool__(self) -> bool:
        return self.ok


def verify(
    chain: StrPath,
    *,
    dir: StrPath = DEFAULT_FOLDER,
    key: StrPath | None = None,
    checkpoint: StrPath | None = None,
) -> Verification:
    """Verifies a chain, given by its id in `dir` or by its path.

    With `key`, a public key's file, that key must have sealed every event. With `checkpoint`, a
    seal that was kept elsewhere, the chain must begin with the events that it covers. Raises
    UpriverError if a file is missing; a chain that fails is a result.
    """
    path, chain_id = locate(chain, dir)
    return ChainVerifier(path, chain_id, public_key(key), _kept_checkpoint(checkpoint)).run()


class ChainVerifier:
    """Verifies a chain while yielding its events. `result` is set once all have been read.

    It takes the chain and its seal as they stand when it is made, and ignores later appends.
    """

    result: Verification

    def __init__(
        self,
        path: Path,
        chain_id: str | None = None,
        key: "PublicKey | None" = None,
        checkpoint: Checkpoint | None = None,
        checkpoint_name: str = "checkpoint",
    ) -> None:
        self._path = path
        self._chain_id = chain_id
        self._key = key
        self._checkpoints = {checkpoint_name: checkpoint} if checkpoint else {}
        self._bad_seal: ChainFailure | None = None
        with _between_appends(path) as self._size:
            try:
                if os.path.exists(seal_path(path)):
                    self._checkpoints["seal"] = read_checkpoint(seal_path(path))
            except ValueError as error:
                self._bad_seal = ChainFailure("bad-seal", f"The seal is damaged: {error}.")
        self.seal = max(self._checkpoints.values(), key=lambda each: each.size, default=None)
        self.consistency = ConsistencyCheck(self._checkpoints.values())

    def run(self) -> Verification:
        """Reads the whole file, and returns the result."""
        deque(self.read_file(), maxlen=0)
        return self.result

    def read_file(self) -> Iterator[Event]:
        with self._path.open("rb") as file:
            yield from self.read(lambda: lines_of(file, 0, self._size))

    def read(self, lines: Callable[[], Iterable[bytes]]) -> Iterator[Event]:
        """Yields the events in `lines()`, which may be called twice, and then sets `result`."""
        yield from self.consistency.read(lines())
        broken = self.consistency.conclude(lines)
        # After a torn line or in an empty file, the seal tells whether events were lost.
        harmless = broken is None or broken.kind in ("torn", "empty")
        mismatch, seal = self._seal_failure() if harmless else None, self.seal
        failure = mismatch or broken
        verified = bool(seal and self._key and harmless and not mismatch)
        signer = seal.note.signatures[0].name if seal else None
        self.result = Verification(
            chain=self.consistency.chain_id,
            events=self.consistency.events,
            consistent=broken is None,
            signer=self._key.name if self._key and verified else signer,
            sealed=seal.size if seal else 0,
            verified=verified,
            failure=failure or self._name_failure() or self._cover_failure(seal),
        )

    def _seal_failure(self) -> ChainFailure | None:
        for what, checkpoint in self._checkpoints.items():
            if self._key and not self._key.signed(checkpoint.note):
                return unsigned(what, self._key.name)
            if failure := self.consistency.against(checkpoint, what):
                return failure
        return self._bad_seal

    def _name_failure(self) -> ChainFailure | None:
        if self._chain_id in (None, self.consistency.chain_id):
            return None
        reason = (
            f"The file of chain '{self._chain_id}' holds the chain '{self.consistency.chain_id}'."
        )
        return ChainFailure("wrong-chain", reason)

    def _cover_failure(self, seal: Checkpoint | None) -> ChainFailure | None:
        """With a key, the failure if the seal is missing or does not cover every event."""
        if not self._key:
            return None
        if not seal:
            return ChainFailure(
                "unsealed", f"The seal is missing: there is no {seal_path(self._path)}."
            )
        if seal.size < self.consistency.events:
            return short_seal(seal.size, self.consistency.events)
        return None


@contextmanager
def _between_appends(path: Path) -> Iterator[int]:
    """Keeps writers and the signer off a chain, and gives its size: 0 if it cannot be opened."""
    with ExitStack() as held:
        size = 0
        with suppress(OSError):  # reading it will fail too, and say why
            if path.is_file():
                descriptor = held.enter_context(opened(path))
                held.enter_context(locked(descriptor, shared=True))
                size = os.fstat(descriptor).st_size
        yield size


def short_seal(sealed: int, events: int) -> ChainFailure:
    return ChainFailure("unsealed", f"The seal is short: it covers {sealed} of {events} events.")


def lines_of(file: BinaryIO, start: int, end: int) -> Iterator[bytes]:
    """The lines between two offsets. A line over `MAX_LINE` is split, and so fails to parse."""
    file.seek(start)
    left = end - start
    while raw := file.readline(left if left < MAX_LINE else MAX_LINE):
        left -= len(raw)
        yield raw


def public_key(path: StrPath | None) -> "PublicKey | None":
    if path is None:
        return None
    from upriver._ledger.seals.keys import load_public_key

    return load_public_key(path)


def _kept_checkpoint(path: StrPath | None) -> Checkpoint | None:
    if path is None:
        return None
    try:
        return read_checkpoint(Path(path))
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"cannot read the checkpoint: {cause}", file=str(path)) from None
