"""Signs a chain as it stands.

- Only a consistent chain is signed, and only once its events are on the disk.
- The new tree must extend the seal beside the chain, and the sealer's own copy of its last
  seal if it keeps one. Whoever can write to the chains' folder cannot roll that copy back.
- Sealing again reads only the new events.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from upriver._ledger import disk
from upriver._ledger.consistency import BrokenChain, ChainFailure, ConsistencyCheck
from upriver._ledger.index import Position
from upriver._ledger.paths import DEFAULT_FOLDER, StrPath, locate, seal_path
from upriver._ledger.seals.checkpoint import (
    Checkpoint,
    Note,
    checkpoint_text,
    parse_checkpoint,
    read_checkpoint,
)
from upriver._ledger.seals.keys import PrivateKey, load_private_key
from upriver._ledger.verifier import lines_of


def seal(chain: StrPath, *, key: StrPath, dir: StrPath = DEFAULT_FOLDER) -> Checkpoint:
    """Writes the seal beside a chain, given by its id or path. `key` is a private key's file."""
    path, chain_id = locate(chain, dir)
    return Sealer(path, chain_id, load_private_key(key)).seal()


class Sealer:
    """Seals one chain each time it has grown. It takes the chain's lock, so threads may share it.

    `state` is the folder for the sealer's own copy of its last seal.
    """

    def __init__(
        self, path: Path, chain_id: str | None, key: PrivateKey, state: Path | None = None
    ) -> None:
        self._path = path
        self._chain_id = chain_id
        self._key = key
        # Our own copy is written first, so a crash cannot leave a published seal without one.
        self._seals = {"signer's last seal": state / seal_path(path).name} if state else {}
        self._seals["seal"] = seal_path(path)
        self._consistency: ConsistencyCheck | None = None
        self._end = Position()
        self._published: Note | None = None

    def check(self) -> None:
        """Raises BrokenChain if the chain could not be sealed after an append."""
        if self._path.exists():
            with self._locked() as file:
                self._verify_new_events(file)
        else:
            self._require_match(self._earlier_seals(), ConsistencyCheck())

    def seal(self) -> Checkpoint:
        """Signs the chain, writes the seal and returns it. Raises BrokenChain if it fails to
        verify.
        """
        with disk.writing(seal_path(self._path)), self._locked():
            return self.seal_locked()

    def seal_locked(self) -> Checkpoint:
        """`seal`, for a caller that holds the chain's lock."""
        with disk.writing(seal_path(self._path)), self._path.open("rb") as file:
            consistency = self._verify_new_events(file)
            if failure := consistency.conclude(list):
                raise BrokenChain(failure, self._path, "seal")
            assert consistency.tree
            root = consistency.tree.root()
            note = self._key.sign(checkpoint_text(consistency.chain_id, consistency.events, root))
            # A resent batch adds no event.
            if note != self._published or not seal_path(self._path).exists():
                disk.sync(file.fileno())
                for path in self._seals.values():
                    disk.publish(path, str(note).encode())
                self._published = note
            return parse_checkpoint(str(note))

    @contextmanager
    def _locked(self) -> Iterator[BinaryIO]:
        with self._path.open("rb") as file, disk.locked(file.fileno()):
            yield file

    def _verify_new_events(self, file: BinaryIO) -> ConsistencyCheck:
        """Verifies the events added since the last call, or all if the file was replaced."""
        consistency, self._consistency = self._consistency, None
        earlier = {}
        if consistency is None or not consistency.events or not self._end.holds(file):
            earlier = self._earlier_seals()
            consistency, self._end = ConsistencyCheck(earlier.values(), tree=True), Position()
        size = os.fstat(file.fileno()).st_size
        for _ in consistency.read(self._follow(file, size)):
            pass
        failure = consistency.conclude(lambda: lines_of(file, 0, size))
        if failure and failure.kind not in ("torn", "empty"):
            raise BrokenChain(failure, self._path, "seal")
        if consistency.events and self._chain_id not in (None, consistency.chain_id):
            failure = ChainFailure("wrong-chain", f"It holds the chain '{consistency.chain_id}'.")
            raise BrokenChain(failure, self._path, "seal")
        self._require_match(earlier, consistency)
        self._consistency = None if failure else consistency
        return consistency

    def _follow(self, file: BinaryIO, size: int) -> Iterator[bytes]:
        for raw in lines_of(file, self._end.offset, size):
            self._end = Position(self._end.offset + len(raw), raw)
            yield raw

    def _earlier_seals(self) -> dict[str, Checkpoint]:
        found = {}
        for what, path in self._seals.items():
            try:
                found[what] = read_checkpoint(path)
            except FileNotFoundError:
                continue
            except ValueError as error:
                failure = ChainFailure("bad-seal", f"The {what} is damaged: {error}.")
                raise BrokenChain(failure, self._path, "seal") from None
        return found

    def _require_match(self, seals: dict[str, Checkpoint], consistency: ConsistencyCheck) -> None:
        for what, checkpoint in seals.items():
            if failure := consistency.against(checkpoint, what):
                raise BrokenChain(failure, self._path, "seal")
