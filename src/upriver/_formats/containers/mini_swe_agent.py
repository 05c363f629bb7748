"""mini-swe-agent's trajectories, `*.traj.json`: `{info, messages, trajectory_format}`.

The only tool is bash. A command is a tool call, or a code block whose result comes in the user's
role. Since version 2 a message's `extra` has the parsed commands and their exit codes. The oldest
files are a bare list of messages, which is read as any chat is.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from upriver._formats.assemble.session import Session
from upriver._formats.assemble.session import messages as make
from upriver._formats.containers.container import FileContainer
from upriver._formats.io.documents import JsonDocument
from upriver._formats.io.side_files import SideFiles, lies_beside
from upriver._messages.message import ChatMessage
from upriver._messages.reading import read_message, read_messages
from upriver._messages.text_calls import calls_in
from upriver._messages.text_results import results_in
from upriver._messages.usage import tokens_of
from upriver._messages.wrappers import result_of
from upriver._model import Call, Run
from upriver._text.json_values import Json, as_dict, as_id, as_list, as_text, first, objects

# How the interactive agent passes on what the user typed. The first group is set for a refusal.
_FROM_USER = (
    r"(Commands? not executed\.)(?: The user rejected your commands? with the following message:)?"
    r"|The user added a new task:|Interrupted by user:|(?=User command:)"
)
_SUBMIT = "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
_FORMAT_ERRORS = ("Please always provide EXACTLY ONE action", "Format error:", "Tool call error:")


def matches(record: Json) -> bool:
    if "info" not in record and "trajectory_format" not in record:
        return False
    is_named = as_text(record.get("trajectory_format")).startswith("mini-swe-agent")
    return is_named or "mini_version" in as_dict(record.get("info"))


def read(documents: list[JsonDocument], files: SideFiles) -> Iterator[Run]:
    for document in documents:
        record, info = document.value, as_dict(document.value.get("info"))
        name = as_id(record.get("instance_id")) or files.own_name.partition(".traj")[0]
        session = Session(name or "trajectory", "mini-swe-agent")
        model = as_dict(as_dict(info.get("config")).get("model")).get("model_name")
        session.describe(version=info.get("mini_version"), model=model)
        messages = objects(record.get("messages"))
        if not messages:
            session.unknown(record.get("type"), document.line, record)
        chat = _Chat(session)
        lines = document.lines_of_list("messages", len(messages))
        for message, following, line in zip(messages, [*messages[1:], {}], lines, strict=False):
            chat.read(message, following, line)
        yield session.finish()


class _Chat:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._waiting: list[Call] | None = None  # for their results; None before the first reply

    def read(self, message: Json, following: Json, line: int) -> None:
        role, found = first(message, "role", "type", "object"), []
        if as_dict(message.get("extra")).get("interrupt_type") == "FormatError":
            found = make.instructions(_text(message))  # it stands in for a reply
        elif role in ("assistant", "response"):
            found = self._reply(message, following)
        elif role == "system" or (role == "user" and self._waiting is None):
            found = read_message({"role": role, "content": message.get("content")}, "user")
        elif role in ("user", "tool", "function_call_output", "exit"):
            found = self._answer(message, following)
        else:
            self._session.unknown(role, line, message, what="message")
        time = as_dict(message.get("extra")).get("timestamp") or message.get("timestamp")
        self._session.add(found, line, time=time)

    def _reply(self, message: Json, following: Json) -> list[ChatMessage]:
        extra = as_dict(message.get("extra"))
        fields = {"content": message.get("content") or "", "tool_calls": message.get("tool_calls")}
        items = as_list(message.get("output")) or [{"role": "assistant", **fields}]
        found = read_messages(items, "assistant") or [make.reply("")]
        reply = found[-1]
        if not any(each.calls for each in found):
            if "actions" in extra:
                commands = ({"command": each.get("command")} for each in objects(extra["actions"]))
                reply.calls = tuple(make.tool_call("", "bash", each) for each in commands)
            elif not _text(following).startswith(_FORMAT_ERRORS):
                reply.calls = tuple(calls_in(reply.content.text))
        reply.tokens = tokens_of((as_dict(extra.get("response")) or message).get("usage"))
        self._waiting = [call for each in found for call in each.calls]
        return found

    def _answer(self, message: Json, following: Json) -> list[ChatMessage]:
        """Reads what follows a reply: a result, the user's objection, or a notice."""
        text, extra, waiting = _text(message), as_dict(message.get("extra")), self._waiting or []
        call_id = as_id(first(message, "tool_call_id", "call_id"))
        is_result = bool(call_id) or "returncode" in extra or message.get("role") == "exit"
        if not is_result and (opening := re.match(_FROM_USER, text)):
            stopped = [
                make.tool_result(c.id, opening[1], refused=True) for c in waiting if opening[1]
            ]
            self._waiting = []
            return stopped + make.typed(text[opening.end() :])
        if not call_id and (not waiting or "interrupt_type" in extra):
            return [] if message.get("role") == "exit" else make.pasted(text, "observation")
        call = next(
            (each for each in waiting if each.id == call_id), waiting[0] if waiting else None
        )
        if call:
            waiting.remove(call)
        result = next(iter(results_in(text)), None) or make.tool_result("", text)
        result.call_id = call_id or (call.id if call else "")
        result.failed |= extra.get("returncode") not in (0, None)
        result.refused = extra.get("exception_info") == "action was not executed"
        # The interactive agent says so of the command that submits, too, which has run.
        is_rejected = _text(following).startswith("Commands not executed.")
        if result.refused and call and _SUBMIT in call.arguments.text and not is_rejected:
            return [make.tool_result(result.call_id, "")]
        return [result]


def _text(message: Json) -> str:
    content = first(message, "content", "output")
    return as_text(content) or result_of(content or "")[0].text


def is_side_file(file: Path) -> bool:
    names = ("minisweagent.log", "preds.json", "interactive_history.txt", "mini_task_history.txt")
    return lies_beside(file, names, "*.traj.json", "*/*.traj.json")


CONTAINER = FileContainer("mini-swe-agent trajectory", matches, read, is_side_file)
