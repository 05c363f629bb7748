"""Decides whether a chain's lines are consistent and match a checkpoint. Touches no disk."""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from upriver._errors import InputError
from upriver._ledger.event import Event, bare, event_hash, instant, is_torn, parse_line
from upriver._ledger.seals.checkpoint import Checkpoint, origin_of
from upriver._ledger.seals.merkle import MerkleTree


class ChainFailure(Struct, frozen=True):
    """The first thing that is wrong with a chain. docs/ledger.md lists the kinds."""

    kind: str
    reason: str
    event: str | None = None
    line: int | None = None


def unsigned(what: str, key_name: str) -> ChainFailure:
    """The failure for a seal or checkpoint that the given key did not sign."""
    reason = f"The {what} bears no valid signature by the given key '{key_name}'."
    return ChainFailure("bad-signature", reason)


class BrokenChain(InputError):
    """Raised where a chain fails verification, and the operation needs a valid one."""

    def __init__(self, failure: ChainFailure, path: Path, verb: str) -> None:
        super().__init__(f"refusing to {verb} this chain. {failure.reason}", file=str(path))


class ConsistencyCheck:
    """Reads a chain from its start, in constant memory, and keeps the first failure."""

    def __init__(self, checkpoints: Iterable[Checkpoint] = (), *, tree: bool = False) -> None:
        self._roots: dict[int, bytes] = dict.fromkeys((each.size for each in checkpoints), b"")
        self.tree = MerkleTree() if tree or self._roots else None
        self.events = 0
        self.line = 0
        self.chain_id = ""
        self.failure: ChainFailure | None = None
        self._last: Event | None = None
        self._time: datetime | None = None
        self._absent_parent: str | None = None

    def read(self, lines: Iterable[bytes]) -> Iterator[Event]:
        """Yields every readable event, even after a failure. `self.line` is the event's line."""
        for raw in lines:
            self.line += 1
            if not (line := bare(raw)):
                continue
            try:
                event, time = parse_line(line)
            except ValueError as error:
                self.failure = self.failure or self._unreadable(raw, error)
                continue
            if not self.events:
                self.chain_id = event.chain_id
            if not self.failure:
                self.failure = self._check(event, time)
            self._last, self._time = event, time
            self.events += 1
            if self.tree:
                self.tree.add(line)
                if self.events in self._roots:
                    self._roots[self.events] = self.tree.root()
            yield event

    def conclude(self, reread: Callable[[], Iterable[bytes]]) -> ChainFailure | None:
        """The chain's failure, if any. Call it once all lines are read.

        After a broken link, `reread()` gives the lines again, to tell if the parent is missing or
        only misplaced.
        """
        failure, parent = self.failure, self._absent_parent
        if failure and parent is not None:
            if any(event.event_id == parent for event in ConsistencyCheck().read(reread())):
                return failure
            reason = (
                f"Missing event '{parent}'. Broken parent link at event '{failure.event}':"
                " its parent is not in the chain."
            )
            return ChainFailure("missing-event", reason, failure.event, failure.line)
        if not failure and not self.events:
            return ChainFailure("empty", "The chain is empty: it holds no event.")
        return failure

    def against(self, checkpoint: Checkpoint, what: str) -> ChainFailure | None:
        """The failure if the events do not match `checkpoint`, which the constructor must have had.

        `what` names the checkpoint in the message.
        """
        if checkpoint.size > self.events:
            last = self._last.event_id if self._last else None
            reason = f"Missing events. The {what} covers {checkpoint.size}, but the chain" + (
                f" ends after {self.events}, at event '{last}'." if last else " is empty."
            )
            return ChainFailure("cut", reason, last)
        if checkpoint.origin != origin_of(self.chain_id):
            reason = f"The {what} is for '{checkpoint.origin}', not for chain '{self.chain_id}'."
            return ChainFailure("wrong-chain", reason)
        if checkpoint.root != self._roots[checkpoint.size]:
            reason = (
                f"The first {checkpoint.size} events are not the ones that the {what} covers:"
                " the chain was rewritten."
            )
            return ChainFailure("rewritten", reason)
        return None

    def _check(self, event: Event, time: datetime) -> ChainFailure | None:
        last, name = self._last, event.event_id
        parent, parent_hash = (last.event_id, last.hash) if last else (None, None)
        if event.parent_event != parent:
            self._absent_parent = event.parent_event
            due = "no parent" if parent is None else f"parent '{parent}'"
            has = "none" if event.parent_event is None else f"'{event.parent_event}'"
            reason = f"Broken parent link. Event '{name}' should have {due}, but has {has}."
            return ChainFailure("broken-link", reason, name, self.line)
        if self._time and instant(time) < instant(self._time):
            reason = (
                f"Out-of-order timestamp. Event '{name}' is earlier than its parent '{parent}'."
            )
            return ChainFailure("out-of-order", reason, name, self.line)
        if event.hash != (due := event_hash(event, time.isoformat(), parent_hash)):
            reason = f"Hash mismatch at event '{name}'. Expected '{due}', but found '{event.hash}'."
            return ChainFailure("hash-mismatch", reason, name, self.line)
        if event.chain_id != self.chain_id:
            reason = f"Event '{name}' belongs to chain '{event.chain_id}', not '{self.chain_id}'."
            return ChainFailure("wrong-chain", reason, name, self.line)
        return None

    def _unreadable(self, raw: bytes, error: ValueError) -> ChainFailure:
        after = f", after event '{self._last.event_id}'," if self._last else ""
        if is_torn(raw):
            reason = (
                f"Torn last line. Line {self.line}{after} was cut short, as by a crash during"
                " a write. The events before it are consistent, and the next append recovers."
            )
            return ChainFailure("torn", reason, None, self.line)
        reason = f"Line {self.line}{after} is not an event: {error}."
        return ChainFailure("malformed", reason, _id_on(raw), self.line)


def _id_on(raw: bytes) -> str | None:
    """The event id on a damaged line, if it is still readable."""
    found = re.search(rb'"event_id"\s*:\s*"([^"]{1,1000})"', raw)
    return found[1].decode(errors="replace") if found else None
