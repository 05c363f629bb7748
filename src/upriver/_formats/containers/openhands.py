"""OpenHands' events: as a list, inside an evaluation's record, or each in a file of its own.

Up to version 0 an event has an `action` or an `observation`, and its file is `events/N.json`. The
SDK's events have a `kind`. Its folder for a conversation has `base_state.json`,
`events/event-N-ID.json`, and a folder like it for each subagent under `subagents/`.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from upriver._formats.assemble.session import Session
from upriver._formats.assemble.session import messages as make
from upriver._formats.containers.container import FileContainer, has_all, has_any
from upriver._formats.io.documents import JsonDocument
from upriver._formats.io.side_files import SideFiles, lies_beside
from upriver._messages.message import ChatMessage, finish_reason
from upriver._messages.parts import read_call
from upriver._messages.requests import tools_of
from upriver._messages.usage import tokens_of
from upriver._model import Call, Run
from upriver._text.json_values import Json, as_dict, as_id, as_list, as_text, first, objects
from upriver._text.lenient_json import dump, structured

_STATE = "base_state.json"
_EVENT_FILE = r"(?:event-)?(\d{1,12})(?:-[\w-]{1,80})?\.json"
_LISTS = ("history", "trajectory", "events")
_IGNORED_ACTIONS = (
    *("change_agent_state", "null", "recall", "condensation_request", "initialize"),
    "loop_recovery",
)
_IGNORED_KINDS = (
    *("ConversationStateUpdateEvent", "CondensationRequest", "PauseEvent", "InterruptEvent"),
    *("TokenEvent", "LLMCompletionLogEvent", "StreamingDeltaEvent", "ConversationErrorEvent"),
    "SecurityAnalysisEvent",
)
# The SDK gives these the source `user`. A critic, a judge or a parser wrote them.
_FOLLOW_UPS = (
    r"The task appears incomplete \(iteration|The goal is NOT yet complete|Resuming a goal that was"
    r"|Your previous response was blocked by the|Missing required parameters for function '"
    r"|Function '[^']*' not found in available|Parameter '[^']*' is (?:not allowed for|expected to)"
)
# The tool behind each action, for events that do not name it.
_TOOLS = {"run": "execute_bash", "run_ipython": "execute_ipython_cell"}
_NO_ARGUMENTS = (
    *("thought", "kind", "confirmation_state", "is_confirmed", "security_risk", "hidden"),
    *("blocking", "impl_source", "keep_prompt", "include_extra", "kernel_init_code", "is_static"),
)
_OTHER_FILES = (
    *("meta.json", "metadata.json", "init.json", "TASKS.json", "owner_lease.json", "observations"),
    *("event_cache", "bash_events", "llm_completions"),
)


def matches(record: Json) -> bool:
    if "source" in record:
        return _is_event(record)
    if "agent" in record and "workspace" in record:
        return has_all(record, "id", "max_iterations")
    return any(map(_is_event, _events_in(record)[:1]))


def _is_event(record: Json) -> bool:
    if type(record.get("action")) is str:
        return has_all(record, "args", "source") and has_any(record, "id", "message")
    if type(record.get("observation")) is str:
        return has_all(record, "extras", "source")
    return as_text(record.get("kind")).endswith("Event") and has_all(record, "id", "source")


def _events_in(record: Json) -> list[Json]:
    """The events that `record` lists. Old evaluations list pairs of action and observation."""
    listed = as_list(first(record, *_LISTS))
    return [event for item in listed for event in objects(item) or objects([item])]


def read(documents: list[JsonDocument], files: SideFiles) -> Iterator[Run]:
    loose = []
    for document in documents:
        record = document.value
        if "source" not in record and (events := _events_in(record)):
            session = _session(first(record, "instance_id", "id"))
            key = next(key for key in _LISTS if record.get(key) is not None)
            lines = document.lines_of_list(key, len(events))
            lines = lines if len(lines) == len(events) else [document.line] * len(events)
            yield _run(session, zip(events, lines, strict=True))
        elif has_all(record, "agent", "workspace"):
            yield _conversation(record, files)
        else:
            loose.append((record, document.line))
    number = re.fullmatch(_EVENT_FILE, files.own_name)
    if len(loose) == 1 and number:
        session = _session(files.folders[-2] if files.folders[-1] == "events" else "")
        if int(number[1]):
            session.gap("this file is one event; check the folder of its conversation")
        yield _run(session, loose if int(number[1]) else _stored(session, files))
    elif loose:
        yield _run(_session(""), loose)


def _session(name: Any) -> Session:
    session = Session(as_id(name) or "conversation", "OpenHands")
    session.describe(session=name)
    return session


def _run(session: Session, events: Iterable[tuple[Json, int]]) -> Run:
    _Events(session).read(events)
    return session.finish(subagent_tools=("task",))


def _conversation(state: Json, files: SideFiles) -> Run:
    """The run in the SDK's folder, whose `base_state.json` holds `state`."""
    session = _session(state.get("id"))
    session.describe(model=as_dict(as_dict(state["agent"]).get("llm")).get("model"))
    _Events(session).read(_stored(session, files.within("events")))
    for name in files.glob("subagents/**/" + _STATE):
        folder = name.removesuffix(_STATE) + "events"
        events = list(_stored(session, files.within(folder)))
        asked = (event.get("llm_message") for event, _ in events if event.get("source") == "user")
        prompt = _text(as_dict(next(asked, None)).get("content"))
        call_id = session.call_with_prompt(prompt, ("task", "delegate"))
        # By time, because a later call may resume it.
        if child := session.subagent(call_id, folder, background=True):
            _Events(child, is_subagent=True).read(events)
    for call in session.calls.values():  # such a call has no subagent of its own to look for
        if call.tool == "task" and as_dict(structured(call.arguments.text)).get("resume"):
            session.results.pop(call.id, None)
    metrics = as_dict(as_dict(state.get("stats")).get("usage_to_metrics")).values()
    tokens = sum(tokens_of(as_dict(m).get("accumulated_token_usage")) or 0 for m in metrics)
    return session.finish(tokens=tokens or None, subagent_tools=("task",))


def _stored(session: Session, folder: SideFiles) -> Iterator[tuple[Json, int]]:
    """The events in the files of `folder`, in the order of their numbers."""
    names = (re.fullmatch(_EVENT_FILE, name) for name in folder.glob("*.json"))
    numbered = sorted((int(name[1]), name[0]) for name in names if name)
    if numbered and numbered[-1][0] >= len(numbered):
        session.gap("files of some of the conversation's events are missing")
    for _, name in numbered:
        yield from ((as_dict(each.value), 1) for each in session.side_records(folder, name))


class _Events:
    """Gives events of either layout to `session`."""

    def __init__(self, session: Session, *, is_subagent: bool = False) -> None:
        self._session = session
        self._own_words = make.from_agent if is_subagent else make.typed
        self._waiting: dict[str, Call] = {}  # for their results, by the id of their event
        self._delegations: list[Call] = []  # the events of a delegate are among the others
        self._responses: set[str] = set()
        self._line = 1

    def read(self, events: Iterable[tuple[Json, int]]) -> None:
        for event, line in events:
            self._line = line
            if event.get("observation") == "delegate" and self._delegations:
                event = event | {"cause": self._delegations.pop().id}
            agent = self._delegations[-1].id if self._delegations else ""
            if type(event.get("action")) is str:
                found = self._action(event["action"], event)
            elif type(event.get("observation")) is str:
                found = self._observation(event["observation"], event)
            else:
                found = self._sdk_event(as_text(event.get("kind")), event)
            response = event.get("llm_response_id") or _response(event).get("id")
            time = event.get("timestamp")
            self._session.add(found, line, time=time, agent=agent, reply_id=as_id(response))

    def _user_message(self, text: Any) -> list[ChatMessage]:
        """The user's words. `finish` has no result, so if the run goes on it gets an empty one."""
        ended = [key for key, call in self._waiting.items() if call.tool == "finish"]
        results = [make.tool_result(self._waiting.pop(key).id, "") for key in ended]
        return results + self._own_words(text)

    def _action(self, kind: str, event: Json) -> list[ChatMessage]:
        given, source = as_dict(event.get("args")), event.get("source")
        if kind == "system":
            self._session.offer(tools_of(given.get("tools")))
            self._session.describe(version=given.get("openhands_version"))
            return make.system_prompt(given.get("content"))
        if kind == "condensation":
            return make.recap(given.get("summary"))
        if kind == "message" and source == "agent":
            return [make.reply(as_text(given.get("content")))]
        if kind == "message":
            return (self._user_message if source == "user" else make.pasted)(given.get("content"))
        if kind in _IGNORED_ACTIONS:
            return []
        if source in ("user", "environment"):  # its observation is read as pasted text
            if kind not in (*_TOOLS, "read", "write", "edit", "browse", "browse_interactive"):
                self._session.unknown(kind, self._line, event, what="action")
            return []
        return self._call(kind, given, event)

    def _call(self, kind: str, given: Json, event: Json) -> list[ChatMessage]:
        """The call behind an agent's action: as the model wrote it, if the event has that."""
        metadata, response = as_dict(event.get("tool_call_metadata")), _response(event)
        choice = next(iter(objects(response.get("choices"))), {})
        call_id = as_id(metadata.get("tool_call_id"))
        written = map(read_call, objects(as_dict(choice.get("message")).get("tool_calls")))
        event_id = as_id(event.get("id")) or str(len(self._session.messages))
        thought = as_text(given.get("thought"))
        if kind == "finish" and not metadata:
            said = given.get("final_thought") or as_dict(given.get("outputs")).get("content")
            return [make.reply(as_text(said) or thought or as_text(event.get("message")))]
        call = next((each for each in written if each.id == call_id), None) or make.tool_call(
            call_id or f"event-{event_id}",
            metadata.get("function_name") or _TOOLS.get(kind, kind),
            _arguments(given),
        )
        is_repeat = call_id in self._session.calls and call in self._waiting.values()
        self._waiting[event_id] = call
        if is_repeat:  # an action is written again once the user has confirmed or rejected it
            return []
        if kind == "delegate":
            self._delegations.append(call)
            self._waiting[call.id] = self._waiting.pop(event_id)
        reply = make.reply(thought, [call], model=response.get("model"))
        reply.finish = finish_reason(choice.get("finish_reason"))
        if as_id(response.get("id")) not in self._responses:  # each of its calls repeats the usage
            self._responses.add(as_id(response.get("id")))
            reply.tokens = tokens_of(response.get("usage"))
        return [reply]

    def _observation(self, kind: str, event: Json) -> list[ChatMessage]:
        extras, text = as_dict(event.get("extras")), as_text(event.get("content"))
        if kind in ("null", "agent_state_changed") and not text:
            return []
        if kind == "recall":  # the repository's and the user's instruction files
            skills = (each.get("content") for each in objects(extras.get("microagent_knowledge")))
            texts = (extras.get("repo_instructions"), extras.get("conversation_instructions"))
            return make.instructions("\n".join(map(as_text, (*texts, *skills))))
        if kind == "condense":
            return make.recap(text)
        if kind == "delegate" and extras.get("outputs"):
            text += "\n" + dump(extras["outputs"])
        # The model reads a page's accessibility tree, which has labels that its text lacks.
        nodes = objects(as_dict(extras.get("axtree_object")).get("nodes"))
        labels = dict.fromkeys(as_text(as_dict(node.get("name")).get("value")) for node in nodes)
        text = "\n".join([text, *(label for label in labels if label not in text)])
        cause = as_id(event.get("cause"))
        if not cause and self._waiting and event.get("source") != "user":
            cause = next(reversed(self._waiting))
        if (call := self._waiting.pop(cause, None)) is None:
            return make.pasted(text, "observation")
        failed = kind == "error" or extras.get("error") is True
        refused, code = kind == "user_rejected", _exit_code(extras)
        output = text or event.get("content")
        return [make.tool_result(call.id, output, failed=failed, refused=refused, exit_code=code)]

    def _sdk_event(self, kind: str, event: Json) -> list[ChatMessage]:
        call_id = as_id(event.get("tool_call_id"))
        if kind == "SystemPromptEvent":
            self._session.offer(tools_of(list(map(_definition, objects(event.get("tools"))))))
            return make.system_prompt(
                _text([event.get("system_prompt"), event.get("dynamic_context")])
            )
        if kind == "MessageEvent":
            return self._sdk_message(event)
        if kind == "ActionEvent":
            arguments = _arguments(as_dict(event.get("action")))
            written = read_call(as_dict(event.get("tool_call"))).arguments
            call = make.tool_call(call_id, event.get("tool_name"), arguments or written.text)
            return [make.reply(_text(event.get("thought")), [call])]
        if kind == "ObservationEvent":
            result = _sdk_result(call_id, as_dict(event.get("observation")))
            return [result, *make.instructions(_text(event.get("extended_content")))]
        if kind == "AgentErrorEvent":
            return [make.tool_result(call_id, event.get("error"), failed=True)]
        if kind == "UserRejectObservation":
            return [make.tool_result(call_id, event.get("rejection_reason", ""), refused=True)]
        if kind in ("Condensation", "CondensationSummaryEvent"):
            return make.recap(event.get("summary"))
        if kind == "HookExecutionEvent":
            return make.pasted(event.get("additional_context"), "hook")
        if kind == "ACPToolCallEvent":
            return self._other_agents_call(call_id, event)
        if kind not in _IGNORED_KINDS:
            self._session.unknown(kind, self._line, event, what="event")
        return []

    def _sdk_message(self, event: Json) -> list[ChatMessage]:
        message, source = as_dict(event.get("llm_message")), event.get("source")
        for block in objects(message.get("content")):
            if "text" not in block and block.get("type") != "image":
                self._session.unread(block.get("type"), self._line, what="part")
        text = _text(message.get("content"))
        if message.get("role") == "assistant":
            return [make.reply(text, map(read_call, objects(message.get("tool_calls"))))]
        if event.get("sender") or re.match(_FOLLOW_UPS, text):
            return make.from_agent(text)
        found = self._own_words(text) if source == "user" else make.pasted(text, "notice")
        return found + make.instructions(_text(event.get("extended_content")))

    def _other_agents_call(self, call_id: str, event: Json) -> list[ChatMessage]:
        """A call by an agent that runs over ACP. Each change of its status is an event."""
        found, status = [], event.get("status")
        is_over = status not in ("pending", "in_progress")
        if call_id not in self._session.calls and (is_over or event.get("raw_input")):
            name = event.get("tool_kind") or event.get("title")
            found.append(make.reply("", [make.tool_call(call_id, name, event.get("raw_input"))]))
        if is_over:
            failed = event.get("is_error") is True or status == "failed"
            output = first(event, "raw_output", "content")
            found.append(make.tool_result(call_id, output, failed=failed))
        return found


def _response(event: Json) -> Json:
    return as_dict(as_dict(event.get("tool_call_metadata")).get("model_response"))


def _arguments(action: Json) -> Json:
    return {k: v for k, v in action.items() if k not in _NO_ARGUMENTS and v is not None}


def _exit_code(fields: Json) -> Any:
    return fields.get("exit_code") or as_dict(fields.get("metadata")).get("exit_code")


def _text(blocks: Any) -> str:
    texts = (as_text(block.get("text")) for block in objects(blocks))
    return as_text(blocks) or "\n".join(filter(None, texts))


def _definition(tool: Json) -> Json:
    return as_dict(tool.get("mcp_tool")) or {"name": tool.get("title"), **tool}


def _sdk_result(call_id: str, observation: Json) -> ChatMessage:
    """Early versions had no `content`, and each tool named the field with its output."""
    given = first(observation, "content", "output")
    output = _arguments(observation) if given is None else _text(given)
    failed = observation.get("is_error") is True or bool(observation.get("error"))
    output = output or as_text(observation.get("error"))
    return make.tool_result(call_id, output, failed=failed, exit_code=_exit_code(observation))


def is_side_file(file: Path) -> bool:
    """Whether `file` is read with `base_state.json`, or else with the first event beside it."""
    folder = file.parent
    if folder.name == "events" and (number := re.fullmatch(_EVENT_FILE, file.name)):
        if (folder.parent / _STATE).is_file():
            return True
        first_event = "event-00000-*.json" if file.name.startswith("event") else "0.json"
        opening = next(folder.glob(first_event), None)
        return int(number[1]) > 0 and opening is not None and _starts_with_event(opening)
    if file.name == _STATE:
        return lies_beside(file, ("subagents",), _STATE)
    return lies_beside(file, _OTHER_FILES, _STATE, "events/0.json")


def _starts_with_event(file: Path) -> bool:
    opening = next(SideFiles.beside(str(file)).documents(file.name), None)
    return isinstance(opening, JsonDocument) and _is_event(as_dict(opening.value))


CONTAINER = FileContainer("OpenHands events", matches, read, is_side_file)
