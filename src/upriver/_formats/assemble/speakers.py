"""Text patterns that show who wrote a `user` message: a person, the harness, a tool or an agent."""

from upriver._model import Content, Step
from upriver._text.json_values import as_dict
from upriver._text.lenient_json import parse

_HARNESS_TAGS = (
    *("system-reminder", "local-command-stdout", "local-command-stderr", "local-command-caveat"),
    *("bash-stdout", "bash-stderr", "task-notification", "environment_context"),
    *("environment_details", "user_instructions", "ide_opened_file", "ide_selection"),
    *("command-name", "command-message"),
)
_RELAY_STARTS = ("For context:", "This session is being continued from a previous conversation")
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
