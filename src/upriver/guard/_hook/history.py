"""Joins a session's transcript and the hook's log into the run that ends with the pending call.

Claude Code's transcript comes first, since it has everything and is not masked. But it lags, so the
log supplies the prompts, calls and results that it lacks. Both know a call by its id. For another
agent, the log supplies all of them.
"""

import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from upriver._formats.assemble.session import Session
from upriver._formats.containers.claude_code import subagents
from upriver._formats.containers.claude_code.folder import SessionFolder
from upriver._formats.containers.claude_code.records import RecordReader
from upriver._formats.containers.claude_code.subagents import Record
from upriver._formats.io.documents import JsonDocument, Unreadable
from upriver._formats.io.side_files import SideFiles
from upriver._messages.message import ChatMessage
from upriver._messages.refusals import is_refusal
from upriver._model import ABSENT, EMPTY, Content, Kind, Run, Status, Step
from upriver._text.json_values import Json, as_dict, as_id, as_text
from upriver._text.lenient_json import dump, structured
from upriver.guard._grader import is_open
from upriver.guard._hook.events import Event
from upriver.guard._hook.log import Entry
from upriver.guard._hook.memory import memory_of

_SUBAGENT_TOOLS = ("Agent", "Task")
_NAMED_FILE = r"(?<!\S)@[\w\"~./]"
_ALL_EVENTS = "run `upriver hook AGENT --install`, and start a new session"
_NO_LOG = "the transcript does not reach this call, and the hook has no log of the session"


class History(NamedTuple):
    run: Run
    pending: Step  # the last of the run's calls
    lacking: str  # why the run may not be all that came before, as a clause
    is_masked: bool  # a secret in it is known only by its placeholder
    awaits_result: bool  # a call of this turn has none, and no transcript says why
    ran: set[str]  # the calls that are known to have run, by id


def history_of(event: Event, pending: Entry, log: list[Entry]) -> History:
    """`log` has the entries before `pending`."""
    run, known, missing, reply_id = _read(event, pending, log)
    step = next(step for step in reversed(run.steps) if step.call_id == pending.id)
    # A reply's later records change these, and the engines would then start again for nothing.
    for each in run.steps:
        if each.output.whole:
            each.tokens, each.finish = None, ""
    reaches_call = reply_id is not None and known.has_talk
    _mark_running(run, step, reaches_call, {e.id for e in missing if e.kind == "call" and e.agent})
    is_masked = any("[secret:" in dump([each.arguments, each.content]) for each in missing)
    ran = known.succeeded | {e.id for e in log if e.ran and not _reads_as_refusal(e.content)}
    if reaches_call:
        return History(run, step, "", is_masked, awaits_result=False, ran=ran)
    awaits = any(is_open(each) and each.ran and each.turn == step.turn for each in run.steps)
    return History(run, step, _lacking(event, log, missing, known), is_masked, awaits, ran)


def finished_run(event: Event, log: list[Entry]) -> Run | None:
    """The run that ends with the reply of a `Stop` event. None if its start is not known."""
    logged = log[-1].content if log and log[-1].kind == "reply" else ""
    reply = Entry("reply", id="reply", content=event.text("last_assistant_message") or logged)
    run, known, missing, _ = _read(event, reply, log)
    return run if known.has_talk or not _lacking(event, log, missing, known) else None


def _read(
    event: Event, last: Entry, log: list[Entry]
) -> "tuple[Run, _Known, list[Entry], str | None]":
    """The run that ends with `last`, what the transcript has, what it lacks, and the reply's id."""
    session, path = Session(event.session or "session", "Claude Code"), event.transcript or ""
    session.run.capture_hint = _ALL_EVENTS
    folder = SessionFolder(SideFiles.beside(path) if path else SideFiles(), event.session)
    own = _documents(path, event, session)
    records = subagents.in_order(own, folder, session) if own else []
    records, reply_id = _before(last.id, records)
    known = _Known(records)
    missing = list(_missing(log, known))
    reader = RecordReader(session, folder)
    for record in records:
        reader.read(record)
    session.start_in(event.folder)
    line = own[-1].line if own else 0
    for entry in (*missing, last):
        for value in _as_records(entry, known, reply_id if entry is last else None):
            reader.read(Record(value, line + 1, known.agents.get(entry.agent, entry.agent)))
    return reader.finish(), known, missing, reply_id


def _documents(path: str, event: Event, session: Session) -> list[JsonDocument]:
    """The transcript's records. The last line may still be being written."""
    if not os.path.isfile(path):
        return []
    with open(path, "rb") as file:
        lines = file.read()
    end = lines.rfind(b"\n") + 1
    is_record = type(structured(lines[end:].decode(errors="replace"))) is dict
    memory = memory_of(event.session)
    with memory.lock:
        items = memory.documents(lines + b"\n" if is_record else lines[:end])
    found = []
    for item in items:
        if isinstance(item, Unreadable):
            session.gap(f"line {item.line} of the transcript could not be read")
        elif type(item.value) is dict:
            found.append(item)
    return found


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


class _Known:
    """What the transcript has."""

    def __init__(self, records: list[Record]) -> None:
        self.calls: set[str] = set()
        self.results: set[str] = set()
        self.succeeded: set[str] = set()
        self.agents: dict[str, str] = {}  # each subagent's name in the run, by its id
        self.last_prompts: list[str] = []  # those after the main agent's last call
        self.has_talk = False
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
                    if not (block.get("is_error") or _reads_as_refusal(block.get("content"))):
                        self.succeeded.add(call_id)
                elif block.get("type") == "tool_use":
                    self.calls.add(as_id(block.get("id")))
                    self.last_prompts = self.last_prompts if record.agent else []

    def has_prompt(self, masked: str) -> bool:
        start, *rest = re.split(r"\[secret:\w{16}\]", masked.strip())
        if not rest:
            return start in self.last_prompts
        return any(p.startswith(start) and p.endswith(rest[-1]) for p in self.last_prompts)


def _missing(log: list[Entry], known: _Known) -> Iterator[Entry]:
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


def _as_records(entry: Entry, known: _Known, reply_id: str | None) -> Iterator[Json]:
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
        result["is_error"] = entry.kind == "failure" or _reads_as_refusal(entry.content)
        # A subagent's calls have their own entries, so the reader need not look for its file.
        details = {"totalToolUseCount": 0}
        message = {"role": "user", "content": [result]}
        yield {"type": "user", "message": message, "toolUseResult": details}


def _reads_as_refusal(content: Any) -> bool:
    """No event marks the result of a call that was denied."""
    return is_refusal(ChatMessage("tool", Content(as_text(content)), failed=True))


def _mark_running(run: Run, pending: Step, reaches_call: bool, only_logged: set[str]) -> None:
    """Marks the calls whose result is yet to come, so that it does not count as lost.

    Those are the calls that started a subagent, each agent's calls since its last result, and the
    calls of other subagents that are `only_logged`. For the pending call's own agent, the
    transcript must reach that call: until then, the model may have read a result that is not here.
    """
    pending.status, pending.output = Status.UNSET, EMPTY
    answered = set() if reaches_call else {pending.agent}  # agents
    for step in reversed(run.steps):
        if step.kind is not Kind.TOOL or step.history or step is pending:
            continue
        if not is_open(step):
            if step.references != pending.references:
                answered.add(step.agent)
            continue
        is_others = step.call_id in only_logged and step.agent != pending.agent
        if step.name in _SUBAGENT_TOOLS or step.agent not in answered or is_others:
            step.status, step.output = Status.PAUSED, EMPTY
        else:  # the reader takes the last calls of a run for ones that wait
            step.status, step.output = Status.UNSET, ABSENT


def _lacking(event: Event, log: list[Entry], missing: list[Entry], known: _Known) -> str:
    """Why the log cannot stand in for the end of the transcript, or ""."""
    talk = [entry for entry in log if entry.kind not in ("start", "call")]
    if not talk:
        return f"{_NO_LOG}; {_ALL_EVENTS}"
    is_continued = log[0].kind == "start" and log[0].content not in ("startup", "clear", "new")
    if not known.has_talk and (is_continued or talk[0].kind != "prompt"):
        return "neither the transcript nor the hook's log has the start of the session"
    if any(entry.kind == "result" and entry.content is None for entry in missing):
        return "neither the transcript nor the hook's log has an earlier call's result"
    if event.text("prompt_id") not in ("", *(entry.id for entry in log)) and not event.agent:
        return "the transcript does not reach this call, and the hook's log lacks the last prompt"
    prompts = (as_text(entry.content) for entry in missing if entry.kind == "prompt")
    if event.transcript is not None and any(re.search(_NAMED_FILE, text) for text in prompts):
        return "the transcript does not yet have the file that the prompt names with @"
    return ""
