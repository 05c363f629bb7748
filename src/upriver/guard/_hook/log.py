"""The hook's own log of a session, since a transcript is written late, or not at all.

A log is JSON Lines: `{"upriver_hook_log":1}`, then an `Entry` a line. Only its owner can read it.
Secrets are replaced as in a chain, so one secret always has the same placeholder.
"""

import threading
import time
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from upriver._errors import InputError
from upriver._ledger import disk
from upriver._ledger.paths import private_path
from upriver._messages.refusals import SENT_BACK
from upriver._recorder.secret_memory import ChainSecrets
from upriver._text.json_values import as_text, objects
from upriver._text.lenient_json import dump, mend_surrogates
from upriver.guard._hook.agents import base
from upriver.guard._hook.events import DIGEST, Event
from upriver.guard._hook.log_file import HEADER, append, log_folder, log_path
from upriver.guard._lines import skip_known

MOST_SESSIONS = 4  # that a process keeps in memory
_KEPT_SECONDS = 30 * 24 * 3600  # as long as Claude Code keeps a transcript


class Entry(msgspec.Struct, omit_defaults=True):
    """`start`: how the session began. `prompt`: a message in the user's role. `call`: a call that
    is about to run. `result` and `failure`: a call, with what it gave. `reply`: the agent's text,
    if the event that ends a turn will lack it.
    """

    kind: Literal["start", "prompt", "call", "result", "failure", "reply"]
    agent: str = ""
    id: str = ""
    tool: str = ""
    arguments: Any = None
    content: Any = None
    ran: bool = False  # the event shows that the call was not refused
    token: str = ""  # of its event. If two processes logged that, the first entry counts


class SessionLog:
    """Several processes may use the log of one session at once."""

    def __init__(self, session: str) -> None:
        self._session, self._path = session, Path(log_path(session))
        self._secrets = ChainSecrets(self._path)

    def append(self, entries: list[Entry]) -> None:
        append(self._session, lambda: [self.masked(dump(msgspec.to_builtins(e))) for e in entries])

    def masked(self, text: str) -> str:
        """The JSON `text`, with the placeholders that the log has for its secrets."""
        return self._secrets.redact(mend_surrogates(text).encode(errors="replace")).decode()

    def entries(self) -> list[Entry]:
        """Raises `InputError` if some cannot be read."""
        try:
            return _reader_of(self._path).entries()
        except (FileNotFoundError, NotADirectoryError):
            return []


class _LogReader:
    """Decodes each line of a log once, as long as the log only grows."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._start()

    def _start(self) -> None:
        self._data = bytearray()
        self._entries: dict[object, Entry] = {}
        self._waiting: dict[str, list[str]] = defaultdict(list)  # calls' ids, by their digest

    def entries(self) -> list[Entry]:
        with self._lock, self._path.open("rb") as file:
            if not skip_known(file, self._data):
                self._start()
            data = file.read(disk.settled_size(file) - len(self._data))
            for entry in self._decoded(data):
                self._add(entry)
            self._data += data
            return list(self._entries.values())

    def _decoded(self, data: bytes) -> list[Entry]:
        header = b"" if self._data else HEADER
        if data and not data.startswith(header):
            raise InputError("the hook's log is of an unknown version", file=str(self._path))
        try:
            return msgspec.json.Decoder(Entry).decode_lines(data[len(header) :])
        except msgspec.DecodeError:
            raise InputError("the hook's log is damaged", file=str(self._path)) from None

    def _add(self, entry: Entry) -> None:
        """Gives an id of its own to a call that has only a digest.

        A result belongs to the last equal call that has none.
        """
        number = len(self._entries)
        key = (entry.token, entry.kind, entry.id) if entry.token else number
        if self._entries.setdefault(key, entry) is entry and entry.id.startswith(DIGEST):
            equal, entry.id = self._waiting[entry.id], f"{entry.id}.{number}"
            if entry.kind == "call":
                equal.append(entry.id)
            elif equal:
                entry.id = equal.pop()


_reader_of = lru_cache(MOST_SESSIONS)(_LogReader)


def record(event: Event) -> None:
    """Appends what `event` says to the log of its session."""
    if entries := _entries_of(event):
        for number, entry in enumerate(entries):
            entry.token = event.token and f"{event.token}.{number}"
        SessionLog(event.session).append(entries)
    if event.name == base.START:
        _delete_old_logs()


def call_entry(event: Event) -> Entry:
    call_id, tool = event.call_id, event.text("tool_name")
    return Entry(
        "call", event.agent, call_id, tool, event.fields.get("tool_input"), token=event.token
    )


def _entries_of(event: Event) -> list[Entry]:
    if not event.session:
        return []
    if event.name == base.START:
        return [Entry("start", content=event.text("source"))]
    if event.name == base.PROMPT:
        return _prompt_entries(event)
    if event.name == base.REPLY:
        return [Entry("reply", content=event.text("last_assistant_message"))]
    if event.name == base.FAILURE:
        error, ran = event.text("error"), event.fields.get("ran") is True
        return [replace(call_entry(event), kind="failure", content=error, ran=ran)]
    if event.name == base.RESULT:
        response = event.fields.get("tool_response")
        return [replace(call_entry(event), kind="result", content=response, ran=True)]
    return [
        Entry(
            "result",
            event.agent,
            as_text(call.get("tool_use_id")),
            as_text(call.get("tool_name")),
            call.get("tool_input"),
            call.get("tool_response"),
        )
        for call in objects(event.fields.get("tool_calls") if event.name == base.BATCH else None)
    ]


def _prompt_entries(event: Event) -> list[Entry]:
    # Some agents pass the hook's own text on as a prompt. It quotes results, and is no request.
    typed = event.text("prompt").partition(SENT_BACK)[0]
    prompt = Entry("prompt", event.agent, event.text("prompt_id"), content=typed)
    entries = [prompt] if typed.strip() else []
    if attached := event.text("attached"):
        entries.append(Entry("result", event.agent, DIGEST, "read_many_files", {}, attached))
    return entries


def _delete_old_logs() -> None:
    for path in Path(log_folder()).glob("*.jsonl"):
        with suppress(OSError):  # another session may be doing the same
            if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                path.unlink()
                private_path(path, ".secrets").unlink()
