"""An index of a chain's event ids and its last event, so that an append need not read it all.

The ids of a long chain's older part are in an SQLite file, and the newer ones are read from the
chain. Both are caches. Each records the offset that it covers and the line that ends there, and is
rebuilt if the chain no longer has that line. Use an `Index` only under the chain's lock.
"""

import os
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec

from upriver._errors import InputError
from upriver._ledger.disk import make_private_folder
from upriver._ledger.event import MAX_LINE, bare, is_torn
from upriver._ledger.paths import private_path

_UNINDEXED = 4 << 20  # bytes of a chain that a new process may have to read
# In a large table each random id would rewrite a page. So new ids go into the small table
# `newer`, and move to `older` in bulk.
_NEWER = 100_000  # ids
_LOOKUP = """
SELECT value FROM json_each(?)
WHERE EXISTS (SELECT 1 FROM newer WHERE id = value) OR EXISTS (SELECT 1 FROM older WHERE id = value)
"""
_SCHEMA = """
CREATE TABLE IF NOT EXISTS newer (id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS older (id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS reach (one INTEGER PRIMARY KEY, offset INTEGER, line BLOB);
"""


class Position(NamedTuple):
    """An offset in a chain file, and the text before it: the last event and any blank lines."""

    offset: int = 0
    line: bytes = b""

    def holds(self, file: BinaryIO) -> bool:
        """Whether `file` still has that line there, and so, by its hash, the same events."""
        if not self.line.endswith(b"\n"):
            return not self.offset
        start = self.offset - len(self.line)
        return os.pread(file.fileno(), len(self.line), start) == self.line


class _EventId(msgspec.Struct, gc=False):
    event_id: str


_decode_id = msgspec.json.Decoder(_EventId).decode


class Index:
    def __init__(self, chain: Path) -> None:
        self._chain = chain
        self._store = private_path(chain, ".ids")
        self._connection: sqlite3.Connection | None = None
        self._connected_as: tuple[int, int] | None = None
        self._reset()

    def _reset(self) -> None:
        self.end = Position()  # of the last whole event
        self._stored = Position()
        self._recent: set[str] = set()

    def present(self, file: BinaryIO, ids: list[str]) -> set[str]:
        """Those of `ids` that `file` holds. Updates the index first, and rebuilds a damaged one."""
        try:
            return self._present(file, ids)
        except sqlite3.DatabaseError:
            self._store.unlink(missing_ok=True)
            self._reset()
        try:
            return self._present(file, ids)
        except sqlite3.DatabaseError as error:
            raise OSError(f"its index failed: {error}") from error

    def note(self, ids: Iterable[str], end: Position) -> None:
        """Adds the ids of events that were just appended, and that end at `end`."""
        self._recent.update(ids)
        self.end = end

    def _present(self, file: BinaryIO, ids: list[str]) -> set[str]:
        stored = self._stored_position(file)
        if stored != self._stored or not self.end.holds(file):
            self._stored, self.end, self._recent = stored, stored, set()
        self._store_recent()
        self._read_new_lines(file)
        found = self._recent.intersection(ids)
        if self._stored.offset:
            rows = self._database().execute(_LOOKUP, [msgspec.json.encode(sorted(ids)).decode()])
            found.update(row[0] for row in rows)
        return found

    def _stored_position(self, file: BinaryIO) -> Position:
        """How much of the chain the SQLite file covers. Deletes it if the chain was replaced."""
        if not self._store.exists():
            return Position()
        for row in self._database().execute("SELECT offset, line FROM reach").fetchall():
            if Position(*row).holds(file):
                return Position(*row)
        self._store.unlink()
        return Position()

    def _read_new_lines(self, file: BinaryIO) -> None:
        file.seek(self.end.offset)
        while (raw := file.readline(MAX_LINE)) and not is_torn(raw):
            line = bare(raw)
            if line:
                self._recent.add(self._id_on(line))
            self.end = Position(self.end.offset + len(raw), raw if line else self.end.line + raw)
            self._store_recent()

    def _id_on(self, line: bytes) -> str:
        with suppress(msgspec.DecodeError, ValueError, RecursionError):
            return _decode_id(line).event_id
        raise InputError(
            "this is not an event",
            file=str(self._chain),
            place=f"byte {self.end.offset}",
            remedy="run `upriver verify` on the chain",
        )

    def _store_recent(self) -> None:
        """Moves the ids in memory to SQLite, once there are enough to be worth a disk sync."""
        if self.end.offset - self._stored.offset < _UNINDEXED:
            return
        make_private_folder(self._store.parent)
        insert = "INSERT OR IGNORE INTO newer SELECT value FROM json_each(?) ORDER BY 1"
        with self._database() as database:  # one transaction
            if not self._stored.offset:
                database.executescript(_SCHEMA)
            database.execute(insert, [msgspec.json.encode(self._recent).decode()])
            if database.execute("SELECT count(*) FROM newer").fetchone()[0] >= _NEWER:
                database.execute("INSERT OR IGNORE INTO older SELECT id FROM newer")
                database.execute("DELETE FROM newer")
            database.execute("REPLACE INTO reach VALUES (1, ?, ?)", self.end)
        self._stored, self._recent = self.end, set()

    def _database(self) -> sqlite3.Connection:
        """The connection. It is reused, as opening is slow, except after a fork or a rebuild."""
        if self._connection is None or self._connected_as != self._identity():
            self._disconnect()
            self._connection = sqlite3.connect(self._store, check_same_thread=False)
            self._connected_as = self._identity()
        return self._connection

    def _identity(self) -> tuple[int, int] | None:
        with suppress(FileNotFoundError):
            return os.getpid(), self._store.stat().st_ino
        return None

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    __del__ = _disconnect
