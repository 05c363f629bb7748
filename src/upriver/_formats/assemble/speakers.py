"""Text patterns that show who wrote a `user` message: a person, the harness, a tool or an agent."""

import re
from functools import lru_cache

from upriver._messages.wrappers import arguments_of
from upriver._model import ABSENT, Call, Content, Step
from upriver._text.json_values import as_dict
from upriver._text.lenient_json import parse

_HARNESS_TAGS = (
    *("system-reminder", "local-command-stdout", "local-command-stderr", "local-command-caveat"),
    *("bash-stdout", "bash-stderr", "task-notification", "environment_context"),
    *("environment_details", "user_instructions", "ide_opened_file", "ide_selection"),
    *("command-name", "command-message"),
)
_RESULT_TAGS = ("tool_response", "tool_result", "function_results", "observation")
_RESULT_STARTS = ("Observation:", "Call id: ", *(f"<{tag}>" for tag in _RESULT_TAGS))
_RELAY_STARTS = ("For context:", "This session is being continued from a previous conversation")
_ACTION = r"(?s)\bAction: *([\w .-]{1,80})\n+Action Input: *(.*)"
_LONGEST_ACTION = 16_384
_SHORTEST_QUOTE = 40
_LONGEST_QUOTE = 200


def strip_harness_blocks(text: str) -> str:
    """`text` without the blocks that an agent's harness adds, such as `<system-reminder>`."""
    if "</" not in text:
        return text
    for tag in _HARNESS_TAGS:
        first, *rest = text.split(f"<{tag}>")
        text = first + "".join(piece.rpartition(f"</{tag}>")[2] for piece in rest)
    return text.replace("<command-args>", "").replace("</command-args>", "").strip()


def text_result(text: str) -> str | None:
    """The tool result in `text`, or None. Agents without tool calling send results as user text."""
    if not text.startswith(_RESULT_STARTS):
        return None
    if text.startswith("<"):
        tag = text[1 : text.index(">")]
        return text.replace(f"<{tag}>", "").replace(f"</{tag}>", "").strip()
    body = text.partition("\n")[2] if text.startswith("Call id: ") else text
    return body.removeprefix("Observation:").strip()


@lru_cache(maxsize=4)
def text_call(reply: str, name: str) -> Call:
    """The ReAct action in `reply`. If it has none, a call of `name` with unknown arguments."""
    if found := re.search(_ACTION, reply[-_LONGEST_ACTION:]):
        return Call("", found[1].strip(), arguments_of(found[2].strip()))
    return Call("", name, ABSENT)


def is_relayed(text: str) -> bool:
    """Whether `text` is a framework's summary of earlier messages."""
    return text.startswith(_RELAY_STARTS)


def quotes(text: str, output: Content) -> bool:
    """Whether `text` contains the start of `output`, at a length that rules out chance."""
    quote = output.text[:_LONGEST_QUOTE].strip()
    return len(quote) >= _SHORTEST_QUOTE and quote in text


def delegates(call: Step, text: str, at: Step) -> bool:
    """Whether the tool `call` runs a subagent, whose model call `at` got `text` as its prompt.

    That is so if `call` is still running when `at` starts, and `text` is one of its arguments.
    """
    running = (call.start or 0) <= (at.start or 0) < (call.end or 0)
    is_most_of_it = len(call.arguments.text) < 8 * len(text) + _LONGEST_ACTION
    return running and is_most_of_it and text in as_dict(parse(call.arguments.text)).values()
