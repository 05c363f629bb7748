"""A folder of chains: masks events, appends them and, given a key, seals them."""

import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from upriver._ledger.event import Event
from upriver._ledger.paths import DEFAULT_FOLDER, StrPath
from upriver._ledger.writer import Chain
from upriver._recorder.secret_memory import ChainSecrets

if TYPE_CHECKING:
    from upriver._ledger.sealer import Sealer
    from upriver._ledger.seals.keys import PrivateKey

_AroundAppend = Callable[[str, Sequence[Event]], AbstractContextManager[None]]
_OPEN_CHAINS = 256  # their caches are kept; no file stays open


class Signing(NamedTuple):
    key: "PrivateKey"
    state: Path  # the folder where the signer keeps its last seal of each chain


class _OpenChain(NamedTuple):
    chain: Chain
    redact: Callable[[bytes], bytes] | None
    sealer: "Sealer | None"


class Store:
    """Appends to the chains in `folder`. Threads may share a store, and then share disk syncs."""

    def __init__(
        self,
        folder: StrPath = DEFAULT_FOLDER,
        *,
        mask: bool = True,
        signing: Signing | None = None,
        around_append: _AroundAppend | None = None,
    ) -> None:
        """`around_append` gets a chain's id and its events, and encloses their append."""
        self._around_append: _AroundAppend = around_append or (lambda *_: nullcontext())
        self.folder = Path(folder)
        self._mask = mask
        self._signing = signing
        self._lock = threading.Lock()
        self._cached = lru_cache(_OPEN_CHAINS)(self._open)

    def append(self, events: Sequence[Event], *, resend: bool = False) -> list[Event]:
        """Appends `events` durably, and returns them as stored. If one is refused, none is written.

        With `resend`, an event whose id is in its chain is skipped instead of refused.
        """
        batches: dict[str, list[Event]] = {}
        for event in events:
            batches.setdefault(event.chain_id, []).append(event)
        with self._lock:
            work = [(self._cached(chain_id), batch) for chain_id, batch in batches.items()]
        for writer, batch in work:
            if writer.sealer:
                writer.sealer.check()
            if len(work) > 1 and not resend:
                writer.chain.check(batch)
        stored = []
        for writer, batch in work:
            seal = writer.sealer.seal_locked if writer.sealer else lambda: None
            with self._around_append(writer.chain.id, batch):
                stored += writer.chain.append(batch, resend=resend, redact=writer.redact, seal=seal)
        return stored

    def _open(self, chain_id: str) -> _OpenChain:
        chain, sealer = Chain(self.folder, chain_id), None
        if self._signing:
            from upriver._ledger.sealer import Sealer

            sealer = Sealer(chain.path, chain_id, *self._signing)
        return _OpenChain(chain, ChainSecrets(chain.path).redact if self._mask else None, sealer)
