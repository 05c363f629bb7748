"""Makes the messages that a container gives to a `Session`, from the fields of a record."""

from collections.abc import Iterable
from typing import Any

from upriver._messages.message import ChatMessage, Origin
from upriver._messages.wrappers import arguments_of, result_of
from upriver._model import Call, Content
from upriver._text.json_values import as_dict, as_id, as_list, as_text
from upriver._text.lenient_json import structured


def tool_call(call_id: Any, name: Any, arguments: Any) -> Call:
    return Call(as_id(call_id), as_text(name), arguments_of({} if arguments is None else arguments))


def reply(
    text: str, calls: Iterable[Call] = (), *, model: Any = "", tokens: int | None = None
) -> ChatMessage:
    return ChatMessage(
        "assistant", Content(text), tuple(calls), model=as_text(model), tokens=tokens
    )


def tool_result(
    call_id: Any, output: Any, *, failed: bool = False, refused: bool = False, exit_code: Any = None
) -> ChatMessage:
    """A call's result. An `exit_code` above 0 makes it a failure, and becomes its first line.

    Agents write -1 for a command that is still running, so that says nothing.
    """
    content, is_error = result_of("" if output == [] else output)
    if type(exit_code) is int and exit_code > 0:
        content = Content(f"Exit code {exit_code}\n{content.text}", content.capture)
        is_error = True
    return ChatMessage(
        "tool", content, call_id=as_id(call_id), failed=failed or is_error, refused=refused
    )


def typed(text: Any) -> list[ChatMessage]:
    """What a person typed; no message if `text` is blank."""
    return _in_user_role(text, Origin.USER)


def answers(result: Any) -> list[ChatMessage]:
    """What a person chose or typed, from the result of a tool that asks: `{"answers": ...}`."""
    given = as_dict(structured(result)).get("answers")
    chosen = (
        as_dict(each).get("answers", each) for each in as_list(given) or as_dict(given).values()
    )
    return typed("\n".join(as_text(text) for each in chosen for text in as_list(each) or [each]))


def instructions(text: Any) -> list[ChatMessage]:
    """What the agent's program told the model, or took from the user's instruction files."""
    return _in_user_role(text, Origin.HARNESS)


def system_prompt(text: Any) -> list[ChatMessage]:
    return [ChatMessage("system", Content(text))] if as_text(text).strip() else []


def pasted(text: Any, name: str = "attachment") -> list[ChatMessage]:
    """A file or an output that was put into the prompt, and that no call asked for."""
    return _in_user_role(text, Origin.PASTED, name=name)


def recap(text: Any) -> list[ChatMessage]:
    return _in_user_role(text, Origin.RECAP)


def from_agent(text: Any, call_id: str = "") -> list[ChatMessage]:
    """Another agent's prompt or report. `call_id` is the call that started that agent."""
    return _in_user_role(text, Origin.AGENT, call_id=call_id)


def _in_user_role(
    text: Any, origin: Origin, name: str = "", call_id: str = ""
) -> list[ChatMessage]:
    if not (text := as_text(text).strip()):
        return []
    return [ChatMessage("user", Content(text), call_id=call_id, name=name, origin=origin)]
