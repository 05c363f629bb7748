"""Cline's tasks, `tasks/ID/api_conversation_history.json`, and its CLI's `ID.messages.json`.

Both hold Anthropic messages. In a task, a call may be XML in the reply's text, and its result is
text in the user's role, under a heading such as `[read_file for 'a.py'] Result:`. What the user
typed is inside a tag. Roo Code and Kilo Code write the same tasks. In the CLI's folder for a
session, each subagent has a file of its own.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from upriver._formats.assemble.session import Session
from upriver._formats.assemble.session import messages as make
from upriver._formats.containers.container import FileContainer, has_all
from upriver._formats.io.documents import JsonDocument
from upriver._formats.io.side_files import SideFiles, lies_beside, search
from upriver._messages.message import ChatMessage
from upriver._messages.reading import read_message
from upriver._messages.usage import tokens_of, total
from upriver._model import Call, Run
from upriver._text.json_values import Json, as_dict, as_id, as_text, first, objects
from upriver._text.lenient_json import structured
from upriver._text.markup import elements

_HISTORY, _MESSAGES = "api_conversation_history.json", ".messages.json"
_TASK_STARTS = ("<task>", "<user_message>")
_HEADING = r"(?s)\[([\w.-]{1,80})(?: .*?)?\] Result:\s*"
_TYPED = r"<(task|feedback|answer|user_message|user_input|user_command)(?: [^<>]{0,200})?>"
_ASKS_USER = (
    *("attempt_completion", "ask_followup_question", "plan_mode_respond", "plan_mode_response"),
    "ask_question",
)
# Cline words the results of these itself, so a page or a file cannot pose as the user's feedback.
_WORDED_BY_CLINE = (
    *("execute_command", "write_to_file", "replace_in_file", "apply_diff", "run_commands"),
    *("editor", "apply_patch"),
)
_DENIED = "The user denied this operation"
_NOT_RUN = (
    r"(?:Skipping tool|Tool was interrupted and not executed|Tool (?=\S{1,82} was not executed))"
    r"(?:[^\[]{0,80}\[([\w.-]{1,80}))?"
)
# The CLI's error for a call that it did not run.
_NOT_APPROVED = (
    r"User (?:denied the tool exec|rejected the tool call)|The user denied this edit|Denied by "
    r"|Tool execution was cancelled because|Tool approval request timed out|Tool \S{1,82} "
    r"(?:was (?:denied|not approved|blocked by)|is disabled by policy|requires approval)"
)
_FAILED = r"The tool execution failed|Command failed with exit code"
_INSTRUCTION_STARTS = (
    *("# task_progress", "# TODO LIST", "# Todo List", "# TASK PROGRESS", "[ERROR] You did not"),
    *("[TASK RESUMPTION]", "The user has provided feedback", "The user provided the following"),
    *("You seem to be having trouble", "<explicit_instructions", "[NOTE] Some previous"),
    *("[Continue assisting", "<mode_notice>", "New instructions for task continuation"),
    *("[SYSTEM] ", "Warning: this is a legacy conversation"),
)
_TASK_FILES = (
    *("ui_messages.json", "task_metadata.json", "context_history.json", "history_item.json"),
    *("settings.json", "checkpoints"),
)
_OTHER_FILES = (
    *("state", "settings", "cache", "checkpoints", "logs", "workspaces", "db", "locks"),
    *("globalState.json", "secrets.json"),
)


def matches(record: Json) -> bool:
    if "messages" in record:
        return has_all(record, "sessionId", "version", "updated_at")
    return _opens_task(record)


def _opens_task(record: Json) -> bool:
    if record.get("role") != "user" or type(record.get("content")) is not list:
        return False
    texts = [as_text(v).lstrip() for block in objects(record["content"]) for v in block.values()]
    has_task = any(text.startswith(_TASK_STARTS) for text in texts)
    return has_task and any("<environment_details>" in text for text in texts)


def read(documents: list[JsonDocument], files: SideFiles) -> Iterator[Run]:
    if task := [each for each in documents if "messages" not in each.value]:
        name = files.folders[-1] if files.own_name == _HISTORY else ""
        session = Session(name or "task", "Cline")
        session.describe(session=name)
        _Chat(session, is_task=True).read((each.value, each.line) for each in task)
        yield session.finish(subagent_tools=("use_subagents",))
    for document in documents:
        if "messages" in document.value:
            yield _cli_run(document, files)


def _cli_run(document: JsonDocument, files: SideFiles) -> Run:
    name = as_id(document.value.get("sessionId"))
    session = Session(name or "session", "Cline")
    session.describe(session=name, version=as_dict(document.value.get("origin")).get("version"))
    _add_cli_file(session, document)
    is_lead = files.own_name == name + _MESSAGES and files.folders[-1] == name
    for other in files.glob("*" + _MESSAGES) if is_lead else ():
        for each in session.side_records(files, other) if other != files.own_name else ():
            opening = next(iter(objects(as_dict(each.value).get("messages"))), {})
            prompt = "\n".join(as_text(block.get("text")) for block in _blocks(opening))
            call_id = session.call_with_prompt(
                _tagged(prompt)[0] or prompt, ("spawn_agent", "team_run_task")
            )
            if child := session.subagent(call_id, other):
                _add_cli_file(child, each)
    return session.finish(subagent_tools=("spawn_agent",))


def _add_cli_file(session: Session, document: JsonDocument) -> None:
    record = as_dict(document.value)
    is_subagent = record.get("agent", "lead") != "lead"
    prompt = make.from_agent if is_subagent else make.system_prompt  # the lead writes a subagent's
    session.add(prompt(record.get("system_prompt")), document.line)
    listed = objects(record.get("messages"))
    lines = document.lines_of_list("messages", len(listed))
    is_task = bool(listed) and _opens_task(listed[0])  # the extension converts one to resume it
    _Chat(session, is_task=is_task, is_subagent=is_subagent).read(zip(listed, lines, strict=False))


class _Chat:
    """Gives messages to `session`. Once a prompt has come in a tag, other text is no user's."""

    def __init__(self, session: Session, *, is_task: bool = False, is_subagent: bool = False):
        self._session, self._is_task = session, is_task
        self._own_words = make.from_agent if is_subagent else make.typed
        self._tags_prompts = is_task
        self._waiting: list[Call] = []  # for their results

    def read(self, messages: Iterable[tuple[Json, int]]) -> None:
        for message, line in messages:
            role, found = message.get("role"), []
            kind = as_dict(message.get("metadata")).get("kind")
            if message.get("isSummary") or kind == "compaction_summary":
                found = make.recap("\n".join(as_text(b.get("text")) for b in _blocks(message)))
            elif role == "assistant":
                found = self._reply(message)
            elif role == "user":
                found = self._user_message(message, line)
            elif message.get("type") != "reasoning":
                self._session.unknown(role, line, message, what="message")
            self._session.add(found, line, time=message.get("ts"))

    def _reply(self, message: Json) -> list[ChatMessage]:
        found = read_message({"role": "assistant", "content": _blocks(message)}, "assistant")
        reply, metrics = found[0], as_dict(message.get("metrics"))
        if self._is_task and not reply.calls:
            reply.calls = tuple(_xml_calls(reply.content.text))
        reply.model = as_text(first(as_dict(message.get("modelInfo")), "modelId", "id"))
        reply.tokens = tokens_of(metrics) or total(*as_dict(metrics.get("tokens")).values())
        self._waiting = list(reply.calls)
        return _providers_calls(message) + found

    def _user_message(self, message: Json, line: int) -> list[ChatMessage]:
        results: list[ChatMessage] = []
        others: list[ChatMessage] = []
        metadata = as_dict(message.get("metadata"))
        is_added = metadata.get("displayRole") == "system" or metadata.get("userRunSpan") == 0
        is_added &= metadata.get("kind") != "compaction"  # which keeps the user's prompts
        blocks = _blocks(message)[::-1]
        while blocks:
            block = blocks.pop()
            kind, text = block.get("type"), as_text(block.get("text")).strip()
            if kind == "tool_result":
                results.append(self._native_result(block, others))
            elif kind == "file":
                others += make.pasted(block.get("content"))
            elif kind != "text":
                if kind not in ("image", "media"):
                    self._session.unread(kind, line, what="part")
            elif self._is_task and (heading := re.match(_HEADING, text)):
                body = text[heading.end() :]
                if not body and blocks and blocks[-1].get("type") == "text":
                    body = as_text(blocks.pop().get("text"))  # older versions give it a block
                results += self._result(self._take(heading[1]), body, others)
            elif self._is_task and (skipped := re.match(_NOT_RUN, text)):
                if call := self._take(skipped[1], required=False):
                    results.append(make.tool_result(call.id, text, refused=True))
                    results[-1].name = call.tool
            elif is_added and not text.startswith("[SYSTEM] "):
                others += make.pasted(text, "notice")
            else:
                others += self._text(text)
        return results + others

    def _take(self, tool: str, *, required: bool = True) -> Call | None:
        """The first call of `tool` that has no result. An MCP tool's has another heading."""
        call = next((each for each in self._waiting if each.tool == tool), None)
        if call is None and required:
            call = self._waiting[0] if self._waiting else make.tool_call("", tool, None)
        if call in self._waiting:
            self._waiting.remove(call)
        return call

    def _native_result(self, block: Json, others: list[ChatMessage]) -> ChatMessage:
        call_id, content = as_id(block.get("tool_use_id")), block.get("content")
        result = make.tool_result(call_id, "" if content is None else content)
        self._waiting = [call for call in self._waiting if call.id != call_id]
        call, text = self._session.calls.get(call_id), result.content.text
        error = as_text(as_dict(structured(text)).get("error")) if block.get("is_error") else ""
        if re.match(_NOT_APPROVED, error):
            if call and call.tool in _WORDED_BY_CLINE:
                others += self._own_words(_tagged(error)[0])
            return make.tool_result(call_id, error, refused=True)
        if call and result.content.whole:
            heading = re.match(_HEADING, text) if self._is_task else None
            result = self._result(call, text[heading.end() if heading else 0 :], others)[0]
        # The CLI's tools take several files or commands, and report on each.
        outcomes = [each.get("success") for each in objects(content)]
        result.failed |= block.get("is_error") is True or set(map(str, outcomes)) == {"False"}
        return result

    def _result(self, call: Call | None, body: str, others: list[ChatMessage]) -> list[ChatMessage]:
        """The result of `call`. What the user typed in answer to it is added to `others`."""
        if call is None:
            return []
        is_denied = body.startswith(_DENIED) and call.tool in _WORDED_BY_CLINE
        if is_denied or call.tool in _ASKS_USER:
            is_bare = call.tool == "ask_question" or not (self._is_task or is_denied)
            others += self._own_words(body if is_bare else _tagged(body)[0])
        refused = is_denied or body.strip() == f"{_DENIED}." or bool(re.match(_NOT_RUN, body))
        failed = re.match(_FAILED, body) is not None
        result = make.tool_result(call.id, body, failed=failed, refused=refused)
        result.name = call.tool
        return [result]

    def _text(self, text: str) -> list[ChatMessage]:
        is_instruction = text.startswith(_INSTRUCTION_STARTS)
        if is_instruction or re.match(_TYPED, text):
            own, rest = _tagged(text)
            if own.startswith("System-delivered teammate"):
                return make.from_agent(text)
            if own:  # after it come the files and pages that the user named with `@`
                self._tags_prompts = True
                return self._own_words(own) + make.pasted(rest)
        if is_instruction:
            return make.instructions(text)
        if text.startswith("This session is being continued"):
            return make.recap(text)
        if not self._tags_prompts:
            return self._own_words(text)
        is_state = text.startswith("<environment_details>")
        return make.pasted(text, "environment_details" if is_state else "attachment")


def _providers_calls(message: Json) -> list[ChatMessage]:
    """The calls that the model's provider ran while it wrote `message`, with their results."""
    found = []
    for each in objects(as_dict(message.get("metadata")).get("modelToolActivities")):
        call = make.tool_call(each.get("toolCallId"), each.get("toolName"), each.get("input"))
        result = make.tool_result(call.id, each.get("output"), failed=each.get("isError") is True)
        found += [make.reply("", [call]), result]
    return found


def _blocks(message: Json) -> list[Json]:
    content = message.get("content")
    return [{"type": "text", "text": content}] if type(content) is str else objects(content)


def _tagged(text: str) -> tuple[str, str]:
    """What is inside the first tag for the user's words, and what follows that tag."""
    if not (opening := re.search(_TYPED, text)):
        return "", ""
    own, _, rest = text[opening.end() :].partition(f"</{opening[1]}>")
    return own, rest


def _xml_calls(text: str) -> Iterator[Call]:
    """The calls in `<tool_name><parameter>value</parameter></tool_name>`."""
    for element in elements(text):
        if "_" in element.name and element.body.lstrip()[:1] in ("<", ""):
            given = {child.name: child.body.strip("\n") for child in elements(element.body)}
            yield make.tool_call("", element.name, given)


def is_side_file(file: Path) -> bool:
    """Whether `file` is a subagent's beside its session, or other state of Cline."""
    name, folder = file.name, file.parent.name
    if name in (_HISTORY, folder + _MESSAGES):
        return False
    if name.endswith((_MESSAGES, ".compaction.json")) or name in (f"{folder}.json", "hooks.jsonl"):
        lead = file.with_name(folder + _MESSAGES)
        return search(lead, rb'"sessionId": ?"([^"]{1,200})"') == folder.encode(errors="replace")
    return lies_beside(file, _TASK_FILES, _HISTORY, "ui_messages.json") or lies_beside(
        file, _OTHER_FILES, f"tasks/*/{_HISTORY}", f"sessions/*/*{_MESSAGES}"
    )


CONTAINER = FileContainer("Cline task", matches, read, is_side_file)
