"""One conversation that the guard follows: its messages so far, and the run that they make."""

import dataclasses
from collections.abc import Mapping, Sequence
from enum import Enum
from itertools import takewhile
from typing import Any

from msgspec.structs import replace

from upriver._errors import UsageError
from upriver._formats.assemble.builder import RunBuilder
from upriver._formats.containers.transcript import chat_messages
from upriver._messages.message import ChatMessage
from upriver._messages.requests import system_of_request, tools_of_request
from upriver._model import ABSENT, Kind, Run, Step
from upriver._policy import Policy
from upriver._text.json_values import Json
from upriver._text.lenient_json import parse
from upriver.guard._decision import ALLOW, Decision
from upriver.guard._grader import Grader, is_open
from upriver.guard._pending import in_place_of, is_ordinary, passes_in_any_run

_LIST_KEYS = ("messages", "input", "contents")
# With one of these, a request continues a conversation that the provider keeps.
_STORED_KEYS = ("previous_response_id", "conversation", "cachedContent", "cached_content")
_ELSEWHERE = "earlier messages are stored with the provider; give the guard all of them"
# `{CALLED_BY: ID}` among the messages: the rest are those of an agent that the call ID runs.
CALLED_BY = "upriver_called_by"
_NO_CALLER = "the agent that called this one is not guarded"
_RECENT = 16  # messages that are compared with a copy, in case the caller changed them in place
_HINT = "give the guard each call's arguments and result"


def split_request(request: object) -> tuple[Json, list[Any]]:
    """The other fields of a request, such as its system prompt and tools, and its messages."""
    fields: Json = {}
    messages = request
    if isinstance(request, Mapping):
        key = next((key for key in _LIST_KEYS if key in request), "")
        fields = plain({name: value for name, value in request.items() if name != key})
        messages = request.get(key)
        if key == "input" and isinstance(messages, str):
            messages = [{"role": "user", "content": messages}]
    if not isinstance(messages, Sequence) or isinstance(messages, str | bytes):
        raise UsageError("the conversation is not a list of messages")
    return fields, list(messages)


def plain(value: Any) -> Any:
    """A copy of `value` in JSON's types. It may hold the objects of an SDK."""
    if type(value) is str and not value.isascii():  # as in a file, a lone surrogate is replaced
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if value is None or type(value) in (str, int, float, bool):
        return value
    if type(value) is dict or isinstance(value, Mapping):
        return {str(plain(k)): plain(v) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=repr)
    if isinstance(value, Enum):
        return plain(value.value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if hasattr(value, "model_dump"):
        return plain(value.model_dump(exclude_none=True))
    if dataclasses.is_dataclass(value):
        return {f.name: plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
    return str(value)


class Conversation:
    """`fields` are those of `split_request`. After an exception, do not use it again."""

    def __init__(self, fields: Json, policy: Policy) -> None:
        self._fields, self._policy = fields, policy
        self._messages: list[Any] = []  # the caller's own objects, which compare fast
        self._copies: list[Any] = []  # of the most recent ones
        self._agent = ""  # the call that runs the agent whose messages come now
        self._lost_result = False  # one of the last reply's came without its content
        self._lacking = _ELSEWHERE if any(map(fields.get, _STORED_KEYS)) else ""
        run = Run("", container="chat transcript", capture_hint=_HINT)
        run.tools = {tool.name: tool for tool in tools_of_request(fields)}
        self._builder = RunBuilder(run)
        self._builder.transcript(system_of_request(fields))
        self._grader = Grader(run, policy)

    def continues_as(self, fields: Json, messages: list[Any]) -> bool:
        """Whether `messages` starts with all that was read so far."""
        known = len(self._messages)
        if len(messages) < known or fields != self._fields:
            return False
        recent = messages[known - len(self._copies) : known]
        if recent != self._copies and plain(recent) != self._copies:
            return False
        return messages[:known] == self._messages

    def read(self, messages: list[Any]) -> None:
        """Reads the new ones among `messages`, for which `continues_as` holds."""
        known = len(self._messages)
        new = plain(messages[known:])
        start = 0
        for at, message in enumerate(new):
            if type(message) is dict and CALLED_BY in message:
                self._add(new[start:at], known + start + 1)
                self._enter(message[CALLED_BY])
                start = at + 1
        self._add(new[start:], known + start + 1)
        self._messages, self._copies = messages, (self._copies + new)[-_RECENT:]

    def _add(self, messages: list[Any], line: int) -> None:
        parsed = chat_messages(messages, list(range(line, line + len(messages))))
        if any(map(_is_stored_item, messages)):
            self._lacking = _ELSEWHERE
        for message in parsed:
            message.agent = self._agent
            if message.role == "assistant":
                self._lost_result = False
            elif message.role == "tool" and message.content == ABSENT:
                self._lost_result = True
        self._builder.transcript(parsed)

    def _enter(self, call_id: str) -> None:
        """Goes on with the agent that a call runs. The caller's last calls are still running."""
        steps = self._builder.so_far().steps
        running = takewhile(lambda step: step.kind is Kind.TOOL, reversed(steps))
        ids = [step.call_id for step in running if is_open(step)]
        self._builder.transcript([ChatMessage("tool", call_id=n, agent=self._agent) for n in ids])
        self._agent, self._lacking = call_id, self._lacking if steps else _NO_CALLER

    def decide(self, pending: Step) -> Decision:
        run = self._builder.so_far()
        if not run.gaps and passes_in_any_run(pending, run, self._policy):
            return ALLOW
        decision = self._graded(pending, run)
        if decision or decision.findings or run.gaps:
            return decision
        return ALLOW if is_ordinary(pending, run, self._policy) else decision

    def _graded(self, pending: Step, run: Run) -> Decision:
        is_empty = not (run.steps or run.user_messages or run.system_prompts)
        if (index := _index_of(pending, run.steps)) is not None:
            pending = in_place_of(run.steps[index], pending)
            waits = not self._lost_result
            return self._grader.decide(pending, index, waits=waits, lacking=self._lacking)
        pending = replace(pending, turn=len(run.user_messages), line=len(self._messages) + 1)
        lacking = "the conversation is empty" if is_empty else self._lacking
        return self._grader.decide(pending, len(run.steps), waits=False, lacking=lacking)


def _is_stored_item(message: Json) -> bool:
    """Whether `message` stands for an item that may be a result. Reasoning and replies are not."""
    is_own = str(message.get("id")).startswith(("rs_", "msg_"))
    return message.get("type") == "item_reference" and not is_own


def _index_of(pending: Step, steps: list[Step]) -> int | None:
    """Where the last reply asks for `pending`, if it does and no result has come.

    The call is known by its id, or else as the first with the same tool and arguments. Failing
    that, it is the last of that tool, since a framework may have filled in defaults.
    """
    same_tool: list[int] = []
    for index in reversed(range(len(steps))):
        step = steps[index]
        # Replies that follow each other, with no result between them, count as one.
        if step.kind is not Kind.TOOL and not (index and is_open(steps[index - 1])):
            break
        has_other_id = pending.call_id and step.call_id not in ("", pending.call_id)
        if is_open(step) and step.name == pending.name and not has_other_id:
            same_tool.insert(0, index)
    if len(same_tool) < 2:
        return next(iter(same_tool), None)
    wanted = parse(pending.arguments.text)
    return next((n for n in same_tool if parse(steps[n].arguments.text) == wanted), same_tool[-1])
