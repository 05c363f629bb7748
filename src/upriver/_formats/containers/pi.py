"""The pi coding agent's sessions, `sessions/PROJECT/TIME_ID.jsonl`, and its `--mode json` output.

The entries form a tree, because the user can go back and branch. All branches are read, in the
order in which they were written, because their calls have run.
"""

import re
from collections.abc import Iterator
from typing import Any

from upriver._formats.assemble.session import Session
from upriver._formats.assemble.session import messages as make
from upriver._formats.containers.container import FileContainer, has_all
from upriver._formats.io.documents import JsonDocument
from upriver._formats.io.side_files import SideFiles
from upriver._messages.message import ChatMessage, finish_reason
from upriver._messages.requests import tools_of
from upriver._messages.usage import tokens_of, total
from upriver._model import Run
from upriver._text.json_values import Json, as_dict, as_id, as_text, first, objects

# `custom` is an extension's own state. The events of `--mode json` repeat `message_end`.
_BOOKKEEPING = (
    *("model_change", "thinking_level_change", "label", "session_info", "custom", "usage"),
    *("agent_start", "agent_end", "turn_start", "turn_end", "message_start", "message_update"),
    *("tool_execution_start", "tool_execution_update", "tool_execution_end", "queue_update"),
    *("auto_compaction_start", "auto_compaction_end", "compaction_start", "compaction_end"),
    *("auto_retry_start", "auto_retry_end", "summarization_retry_scheduled"),
    *("summarization_retry_finished", "session_info_changed"),
)
_NO_TEXT = ("thinking", "image", "toolCall")
_EXIT = r"Command exited with code (\d{1,9})\s*$"
_NOT_RUN = r'Skipped due to queued user|Tool execution was blocked|Tool call "[^"]*" was not exec'


def matches(record: Json) -> bool:
    kind = record.get("type")
    if kind == "session":
        return has_all(record, "id", "cwd", "timestamp")
    return kind == "message" and "parentId" in record and "role" in as_dict(record.get("message"))


def read(documents: list[JsonDocument], _: SideFiles) -> Iterator[Run]:
    session = Session("session", "pi")
    for document in documents:
        entry, line = document.value, document.line
        if entry.get("type") == "entry_appended":
            entry = as_dict(entry.get("entry"))
        kind, found = entry.get("type"), []
        if kind in ("message", "message_end"):
            found = _messages(as_dict(entry.get("message")), session, line)
        elif kind == "session":
            session.describe(session=entry.get("id"))
            session.start_in(entry.get("cwd"))
        elif kind in ("compaction", "branch_summary"):
            found = make.recap(entry.get("summary"))
        elif kind == "custom_message":
            found = make.pasted(_text(entry.get("content"), session, line), "extension")
        elif kind == "context_edit":  # an extension has dropped or rewritten an earlier entry
            content = as_dict(entry.get("replacement")).get("content", entry.get("replacement"))
            found = make.pasted(_text(content, session, line), "extension")
        elif kind not in _BOOKKEEPING:
            session.unknown(kind, line, entry)
        time = entry.get("timestamp") or as_dict(entry.get("message")).get("timestamp")
        session.add(found, line, time=time)
    links = ((each.value.get("parentId"), f"line {each.line}") for each in documents)
    session.check_links(links, (each.value.get("id") for each in documents))
    session.run.id = session.run.attributes.get("session", session.run.id)
    yield session.finish()


def _messages(message: Json, session: Session, line: int) -> list[ChatMessage]:
    role, text = message.get("role"), _text(message.get("content"), session, line)
    if role == "user":
        return _user_message(text)
    if role == "assistant":
        return _reply(message, text)
    if role == "toolResult":
        return [*_nested_calls(message, session, line), _result(message, text, session, line)]
    if role == "system":
        session.offer(tools_of(first(message, "toolsAdded", "tools")))
        sections = map(as_text, as_dict(message.get("sections")).values())
        return make.system_prompt("\n".join([text, *sections]))
    if role in ("compactionSummary", "branchSummary"):
        return make.recap(message.get("summary"))
    if role == "bashExecution":  # the user ran it with `!`, or with `!!` to keep it from the model
        output = None if message.get("excludeFromContext") else message.get("output")
        return make.pasted(output, "user_command")
    if role in ("custom", "hookMessage"):
        return make.pasted(text, "extension")
    session.unknown(role, line, message, what="message")
    return []


def _text(content: Any, session: Session, line: int) -> str:
    texts = [as_text(content)]
    for block in objects(content):
        if block.get("type") == "text" and type(block.get("text")) is str:
            texts.append(block["text"])
        elif block.get("type") not in _NO_TEXT:
            session.unread(block.get("type"), line, what="part")
    return "\n".join(filter(None, texts))


def _user_message(text: str) -> list[ChatMessage]:
    """The user's words, and the skill or the files named with `@` that pi put before them."""
    if text.startswith("<skill name=") and "</skill>" in text:
        skill, _, rest = text.rpartition("</skill>")
        return make.instructions(skill) + make.typed(rest)
    if "<file name=" in text and "</file>" in text:
        files, _, rest = text.rpartition("</file>")
        return make.pasted(files) + make.typed(rest)
    return make.typed(text)


def _reply(message: Json, text: str) -> list[ChatMessage]:
    calls = [
        make.tool_call(block.get("id"), block.get("name"), block.get("arguments"))
        for block in objects(message.get("content"))
        if block.get("type") == "toolCall"
    ]
    usage, stop = as_dict(message.get("usage")), message.get("stopReason")
    tokens = tokens_of(usage)
    if "totalTokens" not in usage:
        tokens = total(tokens, usage.get("cacheRead"), usage.get("cacheWrite"))
    reply = make.reply(text, calls, model=message.get("model"), tokens=tokens)
    reply.finish = finish_reason(stop)
    not_run = calls if stop in ("aborted", "error") else []
    return [reply, *(make.tool_result(call.id, "", refused=True) for call in not_run)]


def _nested_calls(message: Json, session: Session, line: int) -> list[ChatMessage]:
    """The calls that a tool made itself, as a `codemode` script does. pi keeps no result of them.

    The last one's can have gone only into the tool's own result, so it does not count as missing.
    """
    nested, found = as_dict(message.get("nestedCalls")), []
    if nested and not nested.get("complete"):
        session.gap(f"pi did not record all the calls of the tool whose result is on line {line}")
    listed = objects(nested.get("calls"))
    for each in listed:
        call = make.tool_call(each.get("id"), each.get("name"), each.get("arguments"))
        output = each.get("error", "" if each is listed[-1] else None)
        failed = each.get("status") == "error"
        found += [make.reply("", [call]), make.tool_result(call.id, output, failed=failed)]
    return found


def _result(message: Json, text: str, session: Session, line: int) -> ChatMessage:
    call_id, failed = as_id(message.get("toolCallId")), message.get("isError") is True
    # The subagent extension keeps each subagent's messages in the result's details.
    for number, task in enumerate(objects(as_dict(message.get("details")).get("results"))):
        listed = objects(task.get("messages"))
        if listed and (child := session.subagent(call_id, f"subagent {number + 1} of {call_id}")):
            for each in listed:
                child.add(_messages(each, child, line), line, time=each.get("timestamp"))
    exited = re.search(_EXIT, text[-80:]) if failed else None
    refused = failed and re.match(_NOT_RUN, text) is not None
    code = int(exited[1]) if exited else None
    output = None if message.get("content") is None else text
    result = make.tool_result(call_id, output, failed=failed, refused=refused, exit_code=code)
    result.name = as_text(message.get("toolName"))
    return result


CONTAINER = FileContainer("pi session", matches, read)
