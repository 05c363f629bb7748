"""Reads a session's transcript, and then the entries of the hook's log that it lacks, into a run.

Claude Code's transcript comes first, since it has everything and is not masked. But it lags, so the
log supplies the prompts, calls and results that it lacks. Both know a call by its id. For another
agent, the log supplies all of them.

The start of a session is settled where no call waits for its result. That part is read once. The
rest may still change, so each event reads it into a copy.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from upriver._formats.assemble.session import Session, UnsettledError
from upriver._formats.containers.claude_code.folder import SessionFolder
from upriver._formats.containers.claude_code.records import RecordReader
from upriver._formats.containers.claude_code.subagents import Order, Record
from upriver._formats.io.documents import JsonDocument
from upriver._formats.io.side_files import Lookups, SideFiles, are_current
from upriver._messages.message import ChatMessage
from upriver._messages.refusals import is_refusal
from upriver._model import Content, Run
from upriver._text.json_values import Json, as_dict, as_id, as_text
from upriver._text.lenient_json import dump
from upriver.guard._hook.events import Event
from upriver.guard._hook.log import Entry

ALL_EVENTS = "run `upriver hook AGENT --install`, and start a new session"


class Reading:
    """The readers' state after the settled part of a session.

    `documents` are all of the transcript's records, and `log` has the entries before the call.
    `settle` and `finish` raise `UnsettledError` if the settled part turns out to have changed.
    """

    def __init__(self, event: Event, documents: list[JsonDocument]) -> None:
        self._path = os.path.realpath(event.transcript) if event.transcript else ""
        self._lookups: Lookups = {}
        path = Path(self._path)
        files = SideFiles(path.parent, path.name, self._lookups) if self._path else SideFiles()
        folder = SessionFolder(files, event.session)
        self._session = Session(event.session or "session", "Claude Code")
        self._session.run.capture_hint = ALL_EVENTS
        self._order = Order(documents, folder, self._session)
        self._reader = RecordReader(self._session, folder)
        self._documents, self._settled = documents, 0
        self.known = Known()
        self.missing: list[Entry] = []  # those read so far of the entries that the transcript lacks
        self.is_masked = False  # one of those has a placeholder for a secret
        self.reply_id: str | None = None  # of the reply that makes the call, if a record has that

    def holds(self, event: Event, documents: list[JsonDocument]) -> bool:
        """Whether the transcript has at most grown, and the files beside it are as they were."""
        count = len(self._documents)
        return (
            self._path == (os.path.realpath(event.transcript) if event.transcript else "")
            and (documents[:count] == self._documents if count else not documents)
            and self._order.can_take(documents[count:])
            and are_current(self._lookups)
        )

    def settle(self, documents: list[JsonDocument], log: list[Entry]) -> None:
        """Reads as far as the session is settled. The log counts only if there is no transcript."""
        new = documents[self._settled :]
        settled = new[: _settled_documents(new)]
        self._documents, self._settled = documents, self._settled + len(settled)
        self._read_records(self._order.records(settled))
        if not documents:
            entries = self._new_entries(log)
            self._read_entries(entries[: _settled_entries(entries)])
        self._session.settle()

    def finish(self, last: Entry, log: list[Entry], folder: str) -> Run:
        """The run that ends with `last`. Call it on a `fork`, which it uses up."""
        if last.id in self.known.calls or last.id in self.known.results:
            raise UnsettledError
        records = self._order.records(self._documents[self._settled :]) + self._order.rest()
        records, self.reply_id = _before(last.id, records)
        self._read_records(records)
        self._session.start_in(folder)
        self._read_entries(self._new_entries(log))
        self._read_entry(last, self.reply_id)
        return self._reader.finish()

    def _read_records(self, records: list[Record]) -> None:
        self.known.add(records)
        for record in records:
            self._reader.read(record)

    def _new_entries(self, log: list[Entry]) -> list[Entry]:
        missing, count = list(_missing(log, self.known)), len(self.missing)
        if missing[:count] != self.missing:
            raise UnsettledError
        return missing[count:]

    def _read_entries(self, entries: list[Entry]) -> None:
        self.missing += entries
        for entry in entries:
            self.is_masked |= "[secret:" in dump([entry.arguments, entry.content])
            self._read_entry(entry, None)

    def _read_entry(self, entry: Entry, reply_id: str | None) -> None:
        line, agent = self._order.last_line + 1, self.known.agents.get(entry.agent, entry.agent)
        for value in _as_records(entry, self.known, reply_id):
            self._reader.read(Record(value, line, agent))


def _settled_documents(documents: list[JsonDocument]) -> int:
    """How many end with a result after which no call waits. A prompt ends the wait for any."""
    count, waiting = 0, set[str]()
    for number, document in enumerate(documents, 1):
        record = Record(document.value, document.line)
        if record.prompt:
            waiting.clear()
        answered = {as_id(block.get("tool_use_id")) for block in record.blocks} & waiting
        waiting |= {as_id(b.get("id")) for b in record.blocks if b.get("type") == "tool_use"}
        waiting -= answered
        if answered and not waiting and record.value.get("type") == "user":
            count = number
    return count


def _settled_entries(missing: list[Entry]) -> int:
    """As `_settled_documents`. In `missing`, a call has an entry of its own only while it waits."""
    count, waits = 0, False
    for number, entry in enumerate(missing, 1):
        if entry.kind in ("prompt", "call"):
            waits = entry.kind == "call"
        elif not waits:
            count = number
    return count


def _before(call_id: str, records: list[Record]) -> tuple[list[Record], str | None]:
    """`records` without the call and what its agent did later, and the id of the call's reply.

    The id is None if no record has the call.
    """
    kept: list[Record] = []
    reply_id, agent, dropped = None, "", {call_id}
    for record in records:
        blocks = record.blocks
        ids = [as_id(block.get("id") or block.get("tool_use_id")) for block in blocks]
        if reply_id is None and call_id in ids:
            message, agent = record.value["message"], record.agent
            reply_id, place = as_id(message.get("id")), ids.index(call_id)
            dropped.update(filter(None, ids[place:]))
            if place:
                record.value = record.value | {"message": message | {"content": blocks[:place]}}
                kept.append(record)
        elif reply_id is not None and record.agent == agent and record.value.get("type") != "user":
            dropped.update(filter(None, ids))
        elif dropped.isdisjoint([*ids, as_id(record.value.get("toolUseId"))]):
            kept.append(record)
    return kept, reply_id


class Known:
    """What the transcript has."""

    def __init__(self) -> None:
        self.calls: set[str] = set()
        self.results: set[str] = set()
        self.succeeded: set[str] = set()
        self.agents: dict[str, str] = {}  # each subagent's name in the run, by its id
        self.last_prompts: list[str] = []  # those after the main agent's last call
        self.has_talk = False

    def add(self, records: list[Record]) -> None:
        for record in records:
            if record.agent and (agent := as_id(record.value.get("agentId"))):
                self.agents[agent] = record.agent
            queued = as_text(as_dict(record.value.get("attachment")).get("prompt"))
            if not record.agent and (prompt := record.prompt or queued):
                self.last_prompts.append(prompt.strip())
                self.has_talk = True
            for block in record.blocks:
                if block.get("type") == "tool_result":
                    self.results.add(call_id := as_id(block.get("tool_use_id")))
                    if not (block.get("is_error") or reads_as_refusal(block.get("content"))):
                        self.succeeded.add(call_id)
                elif block.get("type") == "tool_use":
                    self.calls.add(as_id(block.get("id")))
                    self.last_prompts = self.last_prompts if record.agent else []

    def has_prompt(self, masked: str) -> bool:
        start, *rest = re.split(r"\[secret:\w{16}\]", masked.strip())
        if not rest:
            return start in self.last_prompts
        return any(p.startswith(start) and p.endswith(rest[-1]) for p in self.last_prompts)


def _missing(log: list[Entry], known: Known) -> Iterator[Entry]:
    """The entries that the transcript lacks, with one result for each call."""
    reached = max((n for n, e in enumerate(log) if not e.agent and e.id in known.calls), default=0)
    failed = {entry.id for entry in log if entry.kind == "failure"}
    last_results = {entry.id: entry for entry in log if entry.kind in ("result", "failure")}
    for number, entry in enumerate(log):
        if entry.kind == "prompt":
            if number >= reached and not known.has_prompt(as_text(entry.content)):
                yield entry
        elif entry.kind == "call":
            is_passed = number < reached and not entry.agent  # so it was no call of this session
            if not (entry.id in known.calls or entry.id in last_results or is_passed):
                yield entry
        elif entry.kind in ("result", "failure") and entry.id not in known.results:
            is_superseded = entry.id and last_results[entry.id] is not entry
            if not is_superseded:
                yield replace(entry, kind="failure") if entry.id in failed else entry


def _as_records(entry: Entry, known: Known, reply_id: str | None) -> Iterator[Json]:
    """`entry`, as the transcript will have it."""
    if entry.kind == "prompt":
        yield {"type": "user", "message": {"role": "user", "content": entry.content}}
        return
    if entry.kind == "reply":
        if entry.content:
            yield {"type": "assistant", "message": {"role": "assistant", "content": entry.content}}
        return
    if entry.id not in known.calls:
        use = {"type": "tool_use", "id": entry.id, "name": entry.tool, "input": entry.arguments}
        reply = {"role": "assistant", "id": reply_id, "content": [use]}
        yield {"type": "assistant", "message": reply}
    if entry.kind != "call":
        result = {"type": "tool_result", "tool_use_id": entry.id, "content": entry.content}
        result["is_error"] = entry.kind == "failure" or reads_as_refusal(entry.content)
        # A subagent's calls have their own entries, so the reader need not look for its file.
        details = {"totalToolUseCount": 0}
        message = {"role": "user", "content": [result]}
        yield {"type": "user", "message": message, "toolUseResult": details}


def reads_as_refusal(content: Any) -> bool:
    """No event marks the result of a call that was denied."""
    return is_refusal(ChatMessage("tool", Content(as_text(content)), failed=True))
