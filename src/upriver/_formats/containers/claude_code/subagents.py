"""Puts a session's records and its subagents' in one order, each subagent under its call.

A subagent's records are in a file of their own, in the session's `progress` records, or among the
session's own records, marked as a side chain.
"""

from collections.abc import Iterator

from msgspec import Struct

from upriver._formats.assemble.session import Session
from upriver._formats.containers.claude_code.folder import SessionFolder
from upriver._formats.io.documents import JsonDocument
from upriver._text.json_values import Json, as_dict, as_id, as_text, first, nanoseconds, objects

_MAX_DEPTH = 32  # of subagents that start subagents; deeper ones are placed last


class Record(Struct):
    value: Json
    line: int  # in the session's file
    agent: str = ""  # the call that started its subagent, or else that subagent's id
    place: str = ""  # its own line and file, if that is another

    @property
    def blocks(self) -> list[Json]:
        return objects(as_dict(self.value.get("message")).get("content"))

    @property
    def prompt(self) -> str:
        """The text of a user's message that holds no result."""
        if self.value.get("type") != "user" or self.value.get("isMeta"):
            return ""
        content = as_dict(self.value.get("message")).get("content")
        return as_text(content) or as_text(next(iter(objects(content)), {}).get("text"))


class _Subagent(Struct, eq=False):
    """A subagent that has a file. It has a turn for each prompt that it was given."""

    name: str
    call: str
    turns: list[list[Record]]


def _calls_by_agent(records: list[Record]) -> dict[str, str]:
    """Maps a subagent's id to the call that started it."""
    found: dict[str, str] = {}
    for record in records:
        value = record.value
        if agent := as_id(as_dict(first(value, "toolUseResult", "tool_use_result")).get("agentId")):
            found.setdefault(agent, as_id(next(iter(record.blocks), {}).get("tool_use_id")))
        elif agent := as_id(as_dict(value.get("data")).get("agentId")):
            found.setdefault(agent, as_id(value.get("parentToolUseID")))
    return found


def _turns(records: list[Record]) -> list[list[Record]]:
    turns: list[list[Record]] = [[]]
    has_reply = False
    for record in records:
        if has_reply and record.prompt:
            turns.append([])
            has_reply = False
        has_reply |= record.value.get("type") == "assistant"
        turns[-1].append(record)
    return [turn for turn in turns if turn]


class Order:
    """The records of a session and of its subagents' files, each once.

    Give all of `documents` to `records`, at once or in parts, and then call `rest`. A part ends
    with a user's record. A subagent's first turn follows the reply that started it. A later one
    goes by its time.
    """

    def __init__(
        self, documents: list[JsonDocument], folder: SessionFolder, session: Session
    ) -> None:
        self._session = session
        self._calls = _calls_by_agent(_records(documents))
        self._mentioned = set(self._calls)
        self._ids: set[str] = {""}  # of all records so far, also those that are left out
        self._links: list[tuple[str, str]] = []  # ids that are not among them, and who follows each
        self._subagents: list[_Subagent] = []
        for file in folder.agent_files(self._mentioned) if documents else ():
            own = [
                Record(value, 1, place=f"line {document.line} of {file.name}")
                for document in session.side_records(file.files, file.name)
                for value in objects(document.value) or objects([document.value])
            ]
            self._calls = _calls_by_agent(own) | self._calls
            self._ids.update(map(_id, own))
            self._subagents.append(_Subagent(file.agent, file.call, _turns(own)))
        self._waiting: dict[str, list[_Subagent]] = {}  # by call, or if that is unknown by prompt
        for subagent in self._subagents:
            subagent.call = subagent.call or self._calls.get(subagent.name, "")
            prompts = (record.prompt for turn in subagent.turns for record in turn)
            key = subagent.call or next(filter(None, prompts), "")
            self._waiting.setdefault(key, []).append(subagent)
        self._started: list[_Subagent] = []  # those with turns left
        self._with_file: set[str] = set()  # the calls whose subagent has a file
        self._by_prompt: dict[str, str] = {}  # calls
        self._agents: dict[str, str] = {}  # of the records so far, by uuid
        self.last_line = 0

    def can_take(self, documents: list[JsonDocument]) -> bool:
        """Whether `records` may get these further documents too: they name no new subagent."""
        return self._mentioned.issuperset(_calls_by_agent(_records(documents)))

    def records(self, documents: list[JsonDocument]) -> list[Record]:
        own = _records(documents)
        self._ids.update(map(_id, own))
        self.last_line = own[-1].line if own else self.last_line
        return self._linked(list(self._merged(own, "", 0)))

    def rest(self) -> list[Record]:
        """The subagents' records that have no place among the session's."""
        found: list[Record] = []
        for subagent in self._subagents:
            # Claude Code runs subagents of its own, as for a compaction, that call no tool.
            if subagent.call or any(map(_could_act, subagent.turns)):
                while subagent.turns:
                    found += self._next_turn(subagent, self.last_line, _MAX_DEPTH)
        self._linked(found)
        self._session.check_links(self._links, ())
        return found

    def _linked(self, records: list[Record]) -> list[Record]:
        """Notes which of `records` follow one that has not been seen, and returns them all."""
        self._ids.update(map(_id, records))
        # Even in a whole session, a `progress` record may follow one that was never written.
        linked = (record for record in records if record.value.get("type") != "progress")
        links = ((as_id(r.value.get("parentUuid")), r.place or f"line {r.line}") for r in linked)
        self._links = [link for link in (*self._links, *links) if link[0] not in self._ids]
        return records

    def _merged(self, records: list[Record], agent: str, depth: int) -> Iterator[Record]:
        due: list[tuple[_Subagent, int]] = []
        for outer in records:
            record = _unwrapped(outer)
            if record.value.get("type") == "user" and record is outer:
                while due:
                    yield from self._next_turn(*due.pop(0), depth)
            if self._started and not depth:
                yield from self._resumed(record)
            record.agent = record.agent or self._agent_of(record, agent)
            if record is not outer and record.agent in self._with_file:
                continue
            if uuid := _id(record):
                if uuid in self._agents:  # a resumed or forked session repeats earlier records
                    continue
                self._agents[uuid] = record.agent
            yield record
            if record.value.get("type") == "assistant" and depth < _MAX_DEPTH:
                due += ((subagent, record.line) for subagent in self._started_by(record))
        for subagent, line in due:
            yield from self._next_turn(subagent, line, depth)

    def _started_by(self, reply: Record) -> Iterator[_Subagent]:
        for block in reply.blocks:
            if not (call := as_id(block.get("id"))):
                continue
            prompt = as_text(as_dict(block.get("input")).get("prompt"))
            found = self._waiting.pop(call, [])
            if prompt:
                self._by_prompt[prompt] = call
                same = self._waiting.get(prompt)
                found += [same.pop(0)] if same and not found else []
            for subagent in found:
                subagent.call = call
                self._with_file.add(call)
                yield subagent

    def _resumed(self, record: Record) -> Iterator[Record]:
        """The later turns that began before `record`."""
        now = nanoseconds(record.value.get("timestamp")) or 0
        started, self._started = self._started, []
        for subagent in started:
            times = (nanoseconds(each.value.get("timestamp")) for each in subagent.turns[0])
            if next(filter(None, times), 0) <= now:
                yield from self._next_turn(subagent, record.line, 0)
            else:
                self._started.append(subagent)

    def _next_turn(self, subagent: _Subagent, line: int, depth: int) -> Iterator[Record]:
        if not subagent.turns:
            return
        turn = [Record(each.value, line, place=each.place) for each in subagent.turns.pop(0)]
        yield from self._merged(turn, subagent.call or subagent.name, depth + 1)
        if subagent.turns:
            self._started.append(subagent)

    def _agent_of(self, record: Record, default: str) -> str:
        value = record.value
        if call := as_id(value.get("parent_tool_use_id")):
            return call
        if default or not value.get("isSidechain"):
            return default
        name = as_id(value.get("agentId"))
        return (
            self._calls.get(name)
            or self._agents.get(as_id(value.get("parentUuid")))
            or self._by_prompt.get(record.prompt)
            or name
            or "subagent"
        )


def _records(documents: list[JsonDocument]) -> list[Record]:
    return [Record(document.value, document.line) for document in documents]


def _id(record: Record) -> str:
    return as_id(record.value.get("uuid"))


def _unwrapped(record: Record) -> Record:
    """The subagent's record inside a `progress` record; else `record` itself."""
    value = record.value
    inner = as_dict(value.get("data")).get("message") if value.get("type") == "progress" else None
    if type(inner) is not dict:
        return record
    agent = as_id(value.get("parentToolUseID")) or "subagent"
    return Record({"uuid": value.get("uuid")} | inner, record.line, agent, record.place)


def _could_act(turn: list[Record]) -> bool:
    return any(b.get("type") not in ("text", "thinking") for each in turn for b in each.blocks)
