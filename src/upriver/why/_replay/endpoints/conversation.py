"""Gets from a trace the conversation that led to a step."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import structs

from upriver._errors import InputError
from upriver._messages.writing import pair_calls
from upriver._model import Call, Capture, Content, Kind, Message, Run, Status, Step
from upriver.why._replay.edits import FILLER
from upriver.why._replay.endpoints.pasted import Pasted, find_pasted
from upriver.why._replay.tape import canonical, result_text


class StepMessage(NamedTuple):
    """A message, with its step if it is a tool result or a message from another agent."""

    message: Message
    step: Step | None = None  # of a tool's result, or of another agent's message
    pasted: tuple[Pasted, ...] = ()  # the steps whose text is only a part of the message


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
    return _with_failures(run, pair_calls(messages, FILLER))


def has_failed(step: Step) -> bool:
    """Whether the model got the result of this call as an error."""
    return step.status in (Status.ERROR, Status.REFUSED)


def _with_failures(run: Run, messages: list[Message]) -> list[Message]:
    """Paired `messages`, with `failed` set on each result whose step has failed."""
    tools = {step.name for step in run.steps if has_failed(step)}
    unmatched = [step for step in run.steps if step.kind is Kind.TOOL and step.name in tools]
    failed = set()
    for call in (call for message in messages for call in message.calls):
        if (step := _take_call(unmatched, call)) and has_failed(step):
            failed.add(call.id)
    return [structs.replace(each, failed=each.call_id in failed) for each in messages]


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
    turns = list(map(StepMessage, messages))
    # Starts the id of a message that has no step. A sender's must differ from its recipient's.
    stem = f"{action.id}-message" if action.kind is Kind.REASON else "message"
    for number, message in enumerate(messages):
        if message.role == "tool":
            step = _result_step(unmatched, asked[message.call_id], f"{stem}-{number}", action.agent)
            turns[number] = StepMessage(message, structs.replace(step, output=message.content))
    # What is left may have reached the model inside a message of the user or of the system.
    for number, message in enumerate(messages):
        if message.role in ("user", "system"):
            turns[number] = _with_sources(run, message, unmatched, f"{stem}-{number}", action.agent)
    return turns


def _with_sources(
    run: Run, message: Message, unmatched: list[Step], new_id: str, agent: str
) -> StepMessage:
    """A message of the user or the system, with the steps that wrote it or are pasted into it."""
    text = message.content.text
    sent = [
        s
        for s in unmatched
        if s.recipient and s.output.text.strip() and s.output.text.strip() in text
    ]
    is_own = message.role == "system" or _holds_users_words(run, text)
    if is_own or not sent:
        results = [step for step in unmatched if step.kind is Kind.TOOL]
        pasted = tuple(find_pasted(text, results + sent, run.question))
        if is_own or pasted:
            return StepMessage(message, pasted=pasted)
    step = _take(unmatched, sent) or Step(new_id, Kind.REASON, recipient=agent or "agent")
    return StepMessage(message, structs.replace(step, output=message.content))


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
            messages.append(Message("tool", result, call_id=step.call_id, failed=has_failed(step)))
    return pair_calls(messages, FILLER)


def _holds_users_words(run: Run, text: str) -> bool:
    """Whether `text` is a message of the user, or was one before something was pasted into it.

    True if the trace does not list the user's messages.
    """
    typed = [each.text.strip() for each in run.user_messages if each.text.strip()]
    if not typed or text.strip() in typed:
        return True
    relayed = any(step.recipient and step.output.text.strip() == text.strip() for step in run.steps)
    return not relayed and any(all(line in text for line in own.split("\n")) for own in typed)


def _result_step(unmatched: list[Step], call: Call, new_id: str, agent: str) -> Step:
    """A step for the result of `call`, with the recorded step's id if one matches."""
    step = _take_call(unmatched, call)
    return Step(step.id if step else new_id, Kind.TOOL, call.tool, agent, call.arguments)


def _take_call(unmatched: list[Step], call: Call) -> Step | None:
    """As `_take`, for the step of `call`. One with its id goes before one with its arguments."""
    same = [step for step in unmatched if step.kind is Kind.TOOL and _same_call(call, step)]
    return _take(unmatched, sorted(same, key=lambda step: step.call_id != call.id))


def _take(unmatched: list[Step], fitting: Iterable[Step]) -> Step | None:
    """The first of `fitting`, removed from `unmatched` so that it is matched only once."""
    if step := next(iter(fitting), None):
        unmatched.remove(step)
    return step
