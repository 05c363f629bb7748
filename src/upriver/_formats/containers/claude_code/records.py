"""Turns each record of a session into messages, or accounts for it otherwise."""

import re
from collections import Counter

from upriver._formats.assemble.session import Session
from upriver._formats.containers.claude_code import attachments
from upriver._formats.containers.claude_code.folder import SessionFolder
from upriver._formats.containers.claude_code.subagents import Record
from upriver._messages.message import ChatMessage, Origin
from upriver._messages.parts import read_call
from upriver._messages.reading import read_message
from upriver._messages.requests import tools_of
from upriver._messages.unread import may_hold_step
from upriver._messages.usage import tokens_of
from upriver._messages.wrappers import result_of
from upriver._model import ABSENT, Call, Capture, Content, Run
from upriver._text.json_values import Json, as_count, as_dict, as_id, as_text, first, objects
from upriver._text.lenient_json import parse

# Types that hold no step, or only a copy of one that has its own record.
BOOKKEEPING = frozenset(
    {
        *("summary", "file-history-snapshot", "file-history-delta", "queue-operation"),
        *("last-prompt", "tools-used", "cost-state", "mode", "permission-mode", "custom-title"),
        *("ai-title", "tag", "agent-name", "agent-color", "agent-setting", "pr-link", "progress"),
        *("attribution-snapshot", "content-replacement", "worktree-state", "task-summary"),
        *("api-request", "api-request-blob", "api-request-route", "stream_event", "keep_alive"),
        *("rate_limit_event", "tool_progress", "tool_use_summary", "auth_status"),
        *("prompt_suggestion", "conversation_reset", "control_request", "control_response"),
        "control_cancel_request",
    }
)
SUBAGENT_TOOLS = ("Task", "Agent")
_SAVED = r"<persisted-output>\s*Output too large[^\n]{0,80}? saved to: ([^\n]{1,1000})"
_COMPLETED = r"(?s).{0,2000}?<tool-use-id>([\w-]{1,200})<.{0,2000}?<status>completed<"
# What Claude Code writes in the user's role, with no mark that it is not the user's.
_NOTICES = (
    *("[Request interrupted by user]", "[Request interrupted by user for tool use]"),
    "Tool loaded.",
)
_COPY_FOLDER = "keep the session's own folder, which has the same name, beside its file"


class RecordReader:
    """Gives the records of one session, in order, to `session`."""

    def __init__(self, session: Session, folder: SessionFolder) -> None:
        self._session, self._folder = session, folder
        self._calls: dict[str, Call] = {}
        self._results: dict[str, ChatMessage] = {}
        self._started: dict[str, Record] = {}
        self._counted: dict[str, ChatMessage] = {}  # the piece of each reply that has its tokens
        self._calls_of: Counter[str] = Counter()  # by subagent; 0 for one that only talked
        self._expected: dict[str, int] = {}  # how many calls a subagent's result says it made
        self._running: set[str] = set()  # the calls whose subagent went on in the background
        self._last_in_file: dict[str, ChatMessage] = {}  # by subagent
        self._tokens: int | None = None
        self._is_compacted = False  # since the last message

    def read(self, record: Record) -> None:
        value = record.value
        kind, has_message = as_text(value.get("type")), "role" in as_dict(value.get("message"))
        self._session.start_in(value.get("cwd"))
        if "version" in value or "claude_code_version" in value:
            self._session.describe(version=first(value, "version", "claude_code_version"))
        if kind in ("user", "assistant", "tool_result", "system") and has_message:
            self._message(record)
        elif kind == "system":
            self._is_compacted |= value.get("subtype") == "compact_boundary"
            self._add(_system_messages(value), record)
        elif kind == "attachment" and type(value.get("attachment")) is dict:
            self._add(attachments.messages_in(value["attachment"]), record)
        elif kind == "api-request-shape":
            self._session.offer(tools_of(as_dict(value.get("shape")).get("tools")))
        elif kind == "call-started":
            self._started[as_id(value.get("toolUseId"))] = record
        elif kind == "result":
            self._result(value)
        elif kind in BOOKKEEPING and not (has_message and "uuid" in value):
            return
        elif record.place and may_hold_step(value):
            self._session.gap(
                f"the record of type '{kind[:60]}' on {record.place} was not understood"
            )
        else:
            self._session.unknown(kind, record.line, value)

    def finish(self) -> Run:
        for call_id, record in self._started.items():
            if call_id not in self._calls:
                self._add([ChatMessage("assistant", calls=(read_call(record.value),))], record)
            if call_id not in self._results:  # it was running when the file ended
                self._add([ChatMessage("tool", ABSENT, call_id=call_id)], record)
        for call_id, call in self._calls.items():
            if call.tool in SUBAGENT_TOOLS:
                self._check_subagent(call, self._results.get(call_id))
        return self._session.finish(tokens=self._tokens)

    def _add(self, messages: list[ChatMessage], record: Record, reply_id: str = "") -> None:
        time = record.value.get("timestamp")
        for message in messages:
            message.place = record.place
            if message.role == "user" and (done := re.match(_COMPLETED, message.content.text)):
                self._running.discard(done[1])
                if counts := re.findall(r"<tool_uses>(\d{1,9})<", message.content.text):
                    self._expected[done[1]] = int(counts[-1])
        self._session.add(messages, record.line, time=time, agent=record.agent, reply_id=reply_id)

    def _message(self, record: Record) -> None:
        value, message = record.value, record.value["message"]
        found = read_message(message, "user")
        if value.get("type") != "assistant":
            found = [each for each in found if each.content.text not in _NOTICES or each.call_id]
            _mark_origin(found, value)
            if self._is_compacted and value.get("isSynthetic"):  # all that `stream-json` says
                for each in found:
                    each.origin = Origin.RECAP
            found += self._typed_in(found, value)
        self._is_compacted = False
        self._calls_of[record.agent] += sum(len(each.calls) for each in found)
        for each in found:
            self._calls.update((call.id, call) for call in each.calls)
            if each.role == "tool":
                self._complete(each, value)
            if record.place:
                self._last_in_file[record.agent] = each
            if each.model == "<synthetic>":
                each.model = ""
        reply_id = as_id(message.get("id"))
        self._add(found, record, reply_id)
        # A reply is written as a record for each block, and each repeats the token usage.
        if reply_id and found and (last := self._session.messages[-1]).tokens:
            if (earlier := self._counted.get(reply_id)) and earlier is not last:
                earlier.tokens = None
            self._counted[reply_id] = last

    def _typed_in(self, results: list[ChatMessage], record: Json) -> list[ChatMessage]:
        """The user's answers to the agent's questions, which come in a tool's result."""
        calls = (self._calls.get(result.call_id) for result in results)
        if not any(call and call.tool == "AskUserQuestion" for call in calls):
            return []
        answers = as_dict(as_dict(first(record, "toolUseResult", "tool_use_result")).get("answers"))
        text = "\n".join(filter(None, map(as_text, answers.values())))
        return [ChatMessage("user", Content(text))] if text else []

    def _complete(self, result: ChatMessage, record: Json) -> None:
        """Adds to a result what its record says about it, and the rest of its text."""
        self._results[result.call_id] = result
        result.refused |= result.failed and _is_denied(record, result.call_id)
        details = as_dict(first(record, "toolUseResult", "tool_use_result"))
        if (count := as_count(details.get("totalToolUseCount"))) is not None:
            self._expected[result.call_id] = count
        if details.get("isAsync") or details.get("status") not in (None, "completed"):
            self._running.add(result.call_id)
        if saved := re.match(_SAVED, result.content.text):
            if (text := self._folder.saved_result(saved[1].strip())) is not None:
                result.content = result_of(text)[0]
            else:
                result.content = Content(result.content.text, Capture.CUT)
                self._session.run.capture_hint = _COPY_FOLDER

    def _result(self, record: Json) -> None:
        """Reads the record that ends a turn of `stream-json`."""
        for denial in objects(record.get("permission_denials")):
            result = self._results.get(as_id(denial.get("tool_use_id")))
            if result and result.failed:
                result.refused = True
        self._tokens = tokens_of(record.get("usage")) or self._tokens
        if not self._session.messages and as_count(record.get("num_turns")):
            self._session.gap(
                "the file has only the result; use --output-format stream-json --verbose"
            )

    def _check_subagent(self, call: Call, result: ChatMessage | None) -> None:
        """Notes a gap if `call` ran a subagent whose calls are not all there."""
        if result is None or result.failed:
            return
        if call.id in self._expected:
            is_whole = self._calls_of[call.id] >= self._expected[call.id]
        else:
            is_whole = call.id in self._calls_of or "prompt" not in as_dict(
                parse(call.arguments.text)
            )
        if (last := self._last_in_file.get(call.id)) and call.id not in self._running:
            has_replied = last.role == "assistant" and not last.calls
            is_whole &= has_replied or (last.role == "tool" and call.id in self._expected)
        if not is_whole:
            self._session.gap(
                f"steps are missing of the subagent whose result is on line {result.line}; "
                + _COPY_FOLDER
            )


def _mark_origin(messages: list[ChatMessage], record: Json) -> None:
    sender = as_dict(record.get("origin")).get("kind", "human")
    if sender not in ("human", "auto-continuation"):
        attachments.mark_as_report(messages)
        return
    for message in messages:
        if message.role != "user" or message.origin is not Origin.USER:
            continue
        if record.get("isCompactSummary"):
            message.origin = Origin.RECAP
        elif record.get("isMeta") or record.get("isSynthetic") or sender != "human":
            message.origin = Origin.HARNESS


def _system_messages(record: Json) -> list[ChatMessage]:
    """Most system records are notices for the screen, which the model does not see."""
    if record.get("subtype") == "task_notification" and (text := as_text(record.get("summary"))):
        call_id = as_id(record.get("tool_use_id"))
        return [ChatMessage("user", Content(text), call_id=call_id, origin=Origin.AGENT)]
    text = as_text(record.get("content"))
    if record.get("subtype") == "local_command" and text.startswith("<local-command-std"):
        return [ChatMessage("user", Content(text), origin=Origin.HARNESS)]
    return []


def _is_denied(record: Json, call_id: str) -> bool:
    notes = [note for note in objects(record.get("tool_result_meta")) if note.get("id") == call_id]
    for holder in (record, *notes):
        decision = as_dict(first(holder, "permissionDecision", "permission_decision"))
        if decision.get("decision") in ("reject", "deny") or first(
            holder, "toolDenialKind", "refused_by"
        ):
            return True
    return False
