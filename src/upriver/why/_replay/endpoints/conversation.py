"""Gets from a trace the conversation that led to a step, and the tools that were offered."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from msgspec import structs

from upriver._errors import InputError
from upriver._messages.writing import pair_calls
from upriver._model import Call, Capture, Content, Kind, Message, Run, Status, Step
from upriver._text.json_values import Json
from upriver._text.lenient_json import parse
from upriver.why._replay.edits import FILLER
from upriver.why._replay.tape import canonical, result_text

_SCHEMA_DEPTH = 8
_JSON_TYPES = {bool: "boolean", int: "number", float: "number", dict: "object", list: "array"}


class StepMessage(NamedTuple):
    """A message, with its step if it is a tool result or a message from another agent."""

    message: Message
    step: Step | None = None  # of a tool's result, or of another agent's message


def model_calls(run: Run, until: Step) -> list[Step]:
    """The model calls that have a recorded prompt, up to and including `until`."""
    steps = run.steps[: run.steps.index(until) + 1]
    return [step for step in steps if step.prompt is not None and step.kind is not Kind.TOOL]


def deciding_call(run: Run, action: Step) -> Step | None:
    """The model call that requested `action`, or gave it as its answer. None if not recorded."""
    calls = model_calls(run, action)[::-1]
    if action.kind is not Kind.TOOL:
        return next(iter(calls), None)
    for call in calls:
        asked = run.messages[call.reply].calls if call.reply is not None else ()
        if any(_same_call(each, action) for each in asked):
            return call
    return next((call for call in calls if call.agent == action.agent), None)


def _same_call(call: Call, step: Step) -> bool:
    if call.tool != step.name:
        return False
    if call.id and call.id == step.call_id:
        return True
    return canonical(call.arguments.text) == canonical(step.arguments.text)


def prompt_of(run: Run, call: Step) -> list[Message]:
    """The prompt of a model call, with each tool call paired with a result."""
    messages = run.conversation(call.prompt)
    # Some producers record the system prompt beside the messages.
    if len(run.system_prompts) == 1 and all(each.role != "system" for each in messages):
        messages.insert(0, Message("system", run.system_prompts[0]))
    return pair_calls(messages, FILLER)


def messages_before(run: Run, action: Step) -> list[StepMessage]:
    """The conversation in which `action` was chosen. Raises InputError if it was not recorded."""
    call = deciding_call(run, action)
    messages = prompt_of(run, call) if call else []
    if not _has_content(messages):
        messages = _conversation_from_steps(run, action)
    if not _has_content(messages):
        cause = "the trace lacks the messages that led to the action, so there is nothing to replay"
        raise InputError(cause, file=run.file, place=f"run '{run.id}'", remedy=run.capture_hint)
    unmatched = run.steps[: run.steps.index(action)]
    asked = {each.id: each for message in messages for each in message.calls}
    turns = []
    for number, message in enumerate(messages):
        step = None
        if message.role == "tool":
            step = _result_step(unmatched, asked[message.call_id], number, action.agent)
        elif message.role == "user" and not _typed_by_user(run, message.content.text):
            step = _message_step(unmatched, message.content.text, number, action.agent)
        turns.append(StepMessage(message, step and structs.replace(step, output=message.content)))
    return turns


def _has_content(messages: Sequence[Message]) -> bool:
    """Whether there is more than a system prompt, and no message's text is missing."""
    absent = (each.content.capture is Capture.ABSENT and not each.calls for each in messages)
    return any(each.role != "system" for each in messages) and not any(absent)


def _conversation_from_steps(run: Run, action: Step) -> list[Message]:
    """The conversation before `action`, rebuilt from the steps of a trace that has no prompts."""
    messages = [Message("system", prompt) for prompt in run.system_prompts[:1]]
    added = 0
    for step in run.steps[: run.steps.index(action) + 1]:
        due = max(1, step.turn)
        messages += [Message("user", text) for text in run.user_messages[added:due]]
        added = max(added, due)
        if step is action:
            break
        if step.recipient and step.recipient == action.agent:
            messages.append(Message("user", step.output))
        elif step.kind is Kind.TOOL and step.status is not Status.PAUSED:
            call = Call(step.call_id, step.name, step.arguments)
            result = Content(result_text(step)) if step.error else step.output
            messages.append(Message("assistant", Content(), (call,)))
            messages.append(Message("tool", result, call_id=step.call_id))
    return pair_calls(messages, FILLER)


def _typed_by_user(run: Run, text: str) -> bool:
    """Whether `text` is a message of the user. True if the trace does not list those."""
    return not run.user_messages or any(
        text.strip() == each.text.strip() for each in run.user_messages
    )


def _result_step(unmatched: list[Step], call: Call, number: int, agent: str) -> Step:
    """A step for the result of `call`, with the recorded step's id if one matches."""
    step = _take(unmatched, (s for s in unmatched if s.kind is Kind.TOOL and _same_call(call, s)))
    return Step(
        step.id if step else f"message-{number}", Kind.TOOL, call.tool, agent, call.arguments
    )


def _message_step(unmatched: list[Step], text: str, number: int, agent: str) -> Step:
    """The recorded message between agents that `text` contains, or else a new step for it."""
    sent = [step for step in unmatched if step.recipient and step.output.text.strip()]
    step = _take(unmatched, [step for step in sent if step.output.text.strip() in text])
    return step or Step(f"message-{number}", Kind.REASON, recipient=agent or "agent")


def _take(unmatched: list[Step], fitting: Iterable[Step]) -> Step | None:
    """The first of `fitting`, removed from `unmatched` so that it is matched only once."""
    if step := next(iter(fitting), None):
        unmatched.remove(step)
    return step


def offered_tools(run: Run, agent: str, needed: str = "") -> list[Json]:
    """The definitions of the tools that `agent` could call, and of the tool `needed`.

    Tools that only other agents called are left out. A missing schema is inferred from the calls.
    """
    calls = [step for step in run.steps if step.kind is Kind.TOOL]
    own = {step.name for step in calls if step.agent == agent}
    foreign = {step.name for step in calls} - own
    examples: dict[str, dict[str, Any]] = {name: {} for name in run.tools}
    asked = [(call.tool, call.arguments) for message in run.messages for call in message.calls]
    for name, arguments in [*((step.name, step.arguments) for step in calls), *asked]:
        given = parse(arguments.text)
        examples.setdefault(name, {}).update(given if isinstance(given, dict) else {})
    # If the trace has schemas, they list what the model was offered. Otherwise use the calls.
    listed = any(spec.parameters for spec in run.tools.values())
    names = {*(run.tools if listed else examples), needed} - foreign - {""}
    offered = []
    for name in sorted(names):
        spec = run.tools.get(name)
        schema = parse(spec.parameters) if spec else None
        known = isinstance(schema, dict) and schema.get("type") == "object"
        description = spec.description if spec else ""
        parameters = schema if known else _schema(examples[name])
        offered.append({"name": name, "description": description, "parameters": parameters})
    return offered


def _schema(example: Any, depth: int = _SCHEMA_DEPTH) -> Json:
    """A JSON Schema that `example` satisfies."""
    schema: Json = {"type": _JSON_TYPES.get(type(example), "string")}
    if not depth:
        return schema
    if isinstance(example, dict):
        schema["properties"] = {key: _schema(value, depth - 1) for key, value in example.items()}
    elif isinstance(example, list):
        schema["items"] = _schema(example[0] if example else "", depth - 1)
    return schema
