"""Appends events to a chain file.

- An append returns only once its events are on the disk.
- Its events are checked and linked under the file's lock, so no two writers fork the chain.
- A refusal changes nothing, and a write that fails is taken back.
- A new chain is private to its owner, and appears with its first events, never empty.
- It never writes an event that `verify` would fail. It does not verify the events already
  there, because that would cost as much as the chain is long: `verify` and `seal` do.
"""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from upriver._errors import InputError
from upriver._ledger import disk
from upriver._ledger.event import (
    MAX_DEPTH,
    MAX_LINE,
    Event,
    bare,
    check_depth,
    event_hash,
    instant,
    parse_line,
    to_json,
)
from upriver._ledger.index import Index, Position
from upriver._ledger.paths import StrPath, chain_path, private_path

_Payload = tuple[str | None, dict[str, Any] | None, dict[str, Any] | None]
_decode_payloads = msgspec.json.Decoder(list[_Payload]).decode
_MAX_EVENT_ID = 1000  # characters
_EARLIEST = datetime.min.replace(tzinfo=UTC)


class Refused(InputError):
    """An event that does not fit its chain."""


class Chain:
    """One chain's writer. Threads may share it, and any number of writers may share the file."""

    def __init__(self, folder: StrPath, chain_id: str) -> None:
        self.id = chain_id
        self.path: Path = chain_path(folder, chain_id)
        self._index = Index(self.path)
        self._lock = threading.Lock()
        self._sync = disk.SharedSync()
        self._is_name_synced = False

    def check(self, events: Sequence[Event]) -> None:
        """Raises what `append` would raise now, and writes nothing."""
        drafts = self._drafts(events, None)
        if not self.path.exists():
            self._link(self._new(drafts, set(), resend=False), b"")
            return
        with self._lock, self.path.open("rb") as file, disk.locked(file.fileno()):
            present = self._index.present(file, [event.event_id for event in drafts])
            self._link(self._new(drafts, present, resend=False), self._index.end.line)

    def append(
        self,
        events: Sequence[Event],
        *,
        resend: bool = False,
        redact: Callable[[bytes], bytes] | None = None,
        seal: Callable[[], object] = lambda: None,
    ) -> list[Event]:
        """Appends all of `events` or none, and returns them as they were stored.

        With `resend`, an id that the chain holds is skipped instead of refused. `redact` rewrites
        the JSON of the events' names, inputs and outputs before anything is hashed. `seal` is
        called while the file is still locked, so no reader finds the events without their seal.
        """
        drafts = self._drafts(events, redact)
        if not drafts:
            return []
        with disk.writing(self.path):
            if not self.path.exists():
                with suppress(FileExistsError):  # another writer was first
                    return self._create(drafts, resend, seal)
            if not self._is_name_synced:  # whoever made the file may have died before that
                self._sync_name()
            with open(os.open(self.path, os.O_RDWR | os.O_APPEND), "rb") as file:
                with self._lock, disk.locked(file.fileno()):
                    stored = self._write(file, drafts, resend)
                    seal()
                # Outside the lock, so that writers share it. Also when all was skipped: whoever
                # wrote those events may have died before syncing them.
                self._sync(file.fileno())
        return stored

    def _create(self, drafts: list[Event], resend: bool, seal: Callable[[], object]) -> list[Event]:
        events = self._new([msgspec.structs.replace(event) for event in drafts], set(), resend)
        data = b"\n".join([*self._link(events, b""), b""])
        with (
            disk.drafted(self.path, data, 0o600) as draft,
            disk.opened(draft, os.O_RDWR) as descriptor,
            disk.locked(descriptor),
        ):
            os.link(draft, self.path)
            draft.unlink()
            self._sync_name()
            seal()
        return events

    def _sync_name(self) -> None:
        disk.sync_path(self.path.parent)
        self._is_name_synced = True

    def _drafts(
        self, events: Sequence[Event], redact: Callable[[bytes], bytes] | None
    ) -> list[Event]:
        """Copies of `events` made through JSON, so that what is hashed is what is read back."""
        try:
            data = to_json([(event.name, event.input, event.output) for event in events])
            payloads = _decode_payloads(redact(data) if redact else data)
            check_depth(payloads)
        except RecursionError:
            raise self._refusal(f"an event nests over {MAX_DEPTH} levels deep") from None
        except (TypeError, ValueError, OverflowError, msgspec.DecodeError) as error:
            raise self._refusal(f"an event cannot be stored as JSON: {error}") from None
        return [
            Event(
                event.event_id, self.id, event.type, *payload, event.timestamp, event.parent_event
            )
            for event, payload in zip(events, payloads, strict=True)
        ]

    def _write(self, file: BinaryIO, drafts: list[Event], resend: bool) -> list[Event]:
        present = self._index.present(file, [event.event_id for event in drafts])
        events = self._new(drafts, present, resend)
        if not events:
            return []
        end = self._index.end
        lines = self._link(events, end.line)
        data = b"\n".join([*lines, b""])
        if end.offset and not end.line.endswith(b"\n"):
            data = b"\n" + data
        self._set_aside_torn_line(file, end.offset)
        try:
            disk.write_all(file.fileno(), data)
        except BaseException:
            os.ftruncate(file.fileno(), end.offset)
            raise
        ids = [event.event_id for event in events]
        self._index.note(ids, Position(end.offset + len(data), lines[-1] + b"\n"))
        return events

    def _new(self, events: list[Event], present: set[str], resend: bool) -> list[Event]:
        """Those of `events` whose ids are not `present`. Refuses duplicates unless `resend`."""
        new = []
        for event in events:
            name = event.event_id
            if not (0 < len(name) <= _MAX_EVENT_ID and (name + event.type).isprintable()):
                raise self._refusal(
                    f"an id is 1 to {_MAX_EVENT_ID} characters, and it and the type are printable",
                    event,
                )
            if name not in present:
                present.add(name)
                new.append(event)
            elif not resend:
                raise self._refusal("duplicate event id: the chain has one already", event)
        return new

    def _link(self, events: list[Event], last_line: bytes) -> list[bytes]:
        """Fills in each event's parent, time and hash, and returns the lines."""
        parent, parent_hash, latest = self._head(bare(last_line))
        now = datetime.now(UTC)
        lines, time, stamp = [], None, ""
        for event in events:
            if event.parent_event not in (None, parent):
                last = f"the last event is '{parent}'" if parent else "it would be the first event"
                raise self._refusal(f"its parent is '{event.parent_event}', but {last}", event)
            if event.timestamp is not None or time is None or latest < now:
                time = self._time_of(event, now, latest)
                stamp, latest = time.isoformat(), instant(time)
            event.parent_event = parent
            event.timestamp = f"{stamp[:-6]}Z" if stamp.endswith("+00:00") else stamp
            event.hash = event_hash(event, stamp, parent_hash)
            line = to_json(event)
            if len(line) >= MAX_LINE:
                raise self._refusal(f"it is over {MAX_LINE >> 20} MiB", event)
            lines.append(line)
            parent, parent_hash = event.event_id, event.hash
        return lines

    def _head(self, line: bytes) -> tuple[str | None, str | None, datetime]:
        """The id, hash and time of the chain's last event, given its line."""
        if not line:
            return None, None, _EARLIEST
        try:
            last, time = parse_line(line)
        except ValueError as error:
            raise self._refusal(f"the last line is not an event: {error}") from None
        if last.chain_id != self.id:
            raise self._refusal(f"the file holds the chain '{last.chain_id}', not '{self.id}'")
        return last.event_id, last.hash, instant(time)

    def _time_of(self, event: Event, now: datetime, latest: datetime) -> datetime:
        if event.timestamp is None:
            return max(now, latest)  # a clock that was set back must not break the chain
        try:
            time = datetime.fromisoformat(event.timestamp)
        except ValueError:
            cause = f"the timestamp '{event.timestamp}' is not like 2026-01-22T10:30:10Z"
            raise self._refusal(cause, event) from None
        if instant(time) < latest:
            cause = f"its timestamp is out of order: the last event is of {latest.isoformat()}"
            raise self._refusal(cause, event)
        return time

    def _set_aside_torn_line(self, file: BinaryIO, end: int) -> None:
        """Moves an unfinished line after `end` to a side file. It was never acknowledged."""
        size = os.fstat(file.fileno()).st_size
        if size > end:
            kept = private_path(self.path, ".torn")
            disk.make_private_folder(kept.parent)
            with kept.open("ab") as torn_lines:
                torn_lines.write(os.pread(file.fileno(), size - end, end) + b"\n")
            os.ftruncate(file.fileno(), end)

    def _refusal(self, cause: str, event: Event | None = None) -> Refused:
        place = f"event '{event.event_id[:_MAX_EVENT_ID]}'" if event else ""
        return Refused(cause, file=str(self.path), place=place)
