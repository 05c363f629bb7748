"""OpenCode's SQLite database, `opencode.db`. Each row keeps its record as JSON, in `data`.

Version 1 has the tables `session`, `message` and `part`, and version 2 `session_v2` and
`session_message`. After an upgrade a session may be in both, and the longer copy is read.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from upriver._errors import InputError
from upriver._formats.assemble.session import Session
from upriver._formats.containers.container import SQLITE, BinaryContainer
from upriver._formats.containers.opencode import Store, stored_run
from upriver._formats.io import streams
from upriver._model import Run
from upriver._text.json_values import Json, as_dict, as_id
from upriver._text.lenient_json import structured

if TYPE_CHECKING:
    from sqlite3 import Connection

_JOURNAL_MODE = slice(18, 20)  # in the file's header; 1 stands for no write-ahead log
_LOG_UNREAD = "the latest messages may be in the write-ahead log; check a copy made by VACUUM INTO"


def read_file(path: Path) -> Iterator[Run]:
    """The runs in the database at `path`, with those that are still in its write-ahead log."""
    has_log = Path(f"{path}-wal").exists()
    with _connected(f"{path.as_uri()}?{'mode=ro' if has_log else 'immutable=1'}") as connection:
        yield from _Database(connection).runs()


def read(stream: IO[bytes]) -> Iterator[Run]:
    data = bytearray(streams.read_rest(stream))
    has_log = data[_JOURNAL_MODE] != b"\1\1"
    data[_JOURNAL_MODE] = b"\1\1"
    with _connected("file::memory:") as connection:
        connection.deserialize(data)
        for run in _Database(connection).runs():
            run.gaps += [_LOG_UNREAD] if has_log else []
            yield run


@contextmanager
def _connected(uri: str) -> Iterator["Connection"]:
    import sqlite3

    try:
        with closing(sqlite3.connect(uri, uri=True)) as connection:
            yield connection
    except sqlite3.Error as error:
        raise InputError(f"the database cannot be read: {error}") from None


class _Database:
    def __init__(self, connection: "Connection") -> None:
        self._connection = connection
        connection.execute("BEGIN")  # one snapshot, even if OpenCode is running
        # Only tables: a view of the same name could run any query.
        listed = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        self._tables = {name for (name,) in listed}

    def runs(self) -> Iterator[Run]:
        """A run for each session that no other started, and that has a step."""
        if "session_message" not in self._tables and not {"message", "part"} <= self._tables:
            return
        sessions = {
            as_id(name): {"id": name, "parentID": parent, "version": version}
            for table in ("session", "session_v2")
            for name, parent, version in self._rows(table, "id, parent_id, version", "time_created")
        }
        children: dict[str, list[str]] = {}
        for name, info in sessions.items():
            children.setdefault(as_id(info["parentID"]), []).append(name)
        done: set[str] = set()

        def messages(name: str, session: Session) -> list[Json]:
            done.add(name)
            return self._messages(name, session)

        store = Store(messages, lambda name: children.get(name, ()))
        for name in sorted(sessions, key=lambda name: sessions[name]["parentID"] in sessions):
            if name not in done and ((run := stored_run(sessions[name], store)).steps or run.gaps):
                yield run

    def _messages(self, name: str, session: Session) -> list[Json]:
        def record(data: Any) -> Json:
            if not (value := as_dict(structured(data))):
                session.gap("a row of the session is not a JSON object")
            return value

        parts: dict[str, list[Json]] = {}
        for message, data in self._rows("part", "message_id, data", "id", name):
            parts.setdefault(message, []).append(record(data))
        older = [
            {"info": record(data), "parts": parts.get(message, [])}
            for message, data in self._rows("message", "id, data", "time_created, id", name)
        ]
        rows = self._rows("session_message", "type, data", "time_created, rowid", name)
        newer = [record(data) | {"type": kind} for kind, data in rows]
        replies = sum(message["type"] == "assistant" for message in newer)
        older_replies = sum(as_dict(each["info"]).get("role") == "assistant" for each in older)
        return newer if replies > older_replies or not older else older

    def _rows(self, table: str, columns: str, order: str, session: str | None = None) -> list[Any]:
        """All rows of `table`, or those of `session`. Only `session` may come from the file."""
        if table not in self._tables:
            return []
        where, values = ("", ()) if session is None else ("WHERE session_id = ?", (session,))
        query = f"SELECT {columns} FROM {table} {where} ORDER BY {order}"
        return self._connection.execute(query, values).fetchall()


CONTAINER = BinaryContainer("OpenCode database", SQLITE, read, read_file)
