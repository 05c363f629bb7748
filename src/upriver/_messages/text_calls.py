"""Reads tool calls that a model wrote into its text, as agents without tool calling have it do.

`text_results` reads the other half. Every pattern is bounded or runs once over the text.
"""

import re
from collections.abc import Iterator
from typing import Any

from upriver._messages.wrappers import arguments_of
from upriver._model import Call
from upriver._text.json_values import as_dict, as_text, first
from upriver._text.lenient_json import parse, structured
from upriver._text.markup import code_blocks, elements, without_code_blocks

_SHELLS = ("bash", "sh", "shell", "zsh", "console", "powershell", "cmd", "")
_PYTHONS = ("python", "py", "python3", "ipython")
# Tags, and languages of a code block, that are used for nothing but a call.
_COMMAND_MARKS = ("mswea_bash_command", "execute_bash", "bash_code", "bash_command", "bash")
_CODE_MARKS = ("execute_ipython", "execute_python", "execute", "tool_code")
_CALL_TAGS = ("tool_call", "tool_calls", "toolcall", "tool_use", "tool", "action", "use_tool")
_CALL_TAGS_TOO = ("function_call", "function_calls", "functioncall", "invoke", "function")
_NAME_KEYS = ("tool_name", "tool", "name", "action", "function", "command")
_ARGUMENT_KEYS = (
    "arguments",
    "parameters",
    "args",
    "action_input",
    "tool_input",
    "input",
    "params",
)
_REACT = r"(?s)\bAction: *([\w .-]{1,80}+)\n++Action Input: *+(.*)"
_TOKENS = r"\[TOOL_CALLS\]|<\|python_tag\|>"
_UNPARSED = (
    r"(?im)<\W{0,2}(?:tool|function)[_▁ -]?(?:call|use)|^\W{0,4}(?:tool[ _]call|action|call)\s?:"
    r"|^[^\w\n]{0,4}(?:[A-Z_]{3,12}:? )?[a-z][\w.]{2,60}"
    r"\( ?(?:\w{1,40} ?[=:]|[\"'{]).{0,999}\)\W{0,4}$"
)
_LONGEST_ACTION = 16_384


def marked_calls(reply: str) -> list[Call]:
    """The calls in `reply` whose syntax is used for nothing else: tags, ReAct, a call's JSON."""
    prose = without_code_blocks(reply)
    if "<" in prose and (calls := list(_in_tags(reply))):
        return calls
    if "Action Input:" in reply and (found := re.search(_REACT, reply[-_LONGEST_ACTION:])):
        return [Call("", found[1].strip(), arguments_of(found[2].strip()))]
    calls = []
    for language, code in code_blocks(reply):
        if language in _CODE_MARKS or (language in _COMMAND_MARKS and language not in _SHELLS):
            calls.append(_program(language, code))
        elif language in ("json", "", *_CALL_TAGS):
            calls += _in_json(code)
    return calls or _in_json(re.split(_TOKENS, prose)[-1]) or _in_json(prose.rpartition("\n")[2])


def calls_in(reply: str) -> list[Call]:
    """The calls in a reply that is known to make some, because a result follows it.

    Without marked calls, these are its tags that hold parameters, or else its code blocks. A block
    is a call of `bash` with a `command`, or of `python` with `code`.
    """
    if calls := marked_calls(reply):
        return calls
    for element in elements(reply if "<" in without_code_blocks(reply) else ""):
        if element.name == "code":
            calls.append(_program("python", element.body))
        elif element.name not in ("think", "thinking") and (given := _parameters(element.body)):
            calls.append(Call("", element.name, arguments_of(given)))
    blocks = [block for block in code_blocks(reply) if block[0] in _SHELLS + _PYTHONS]
    return calls or [_program(*block) for block in [b for b in blocks if b[0]] or blocks[-1:]]


def ends_with_command(reply: str) -> bool:
    """Whether the last thing in `reply` is a block of shell code."""
    blocks = list(code_blocks(reply)) if reply.rstrip().endswith("```") else []
    return bool(blocks) and blocks[-1][0] in _SHELLS


def resembles_call(reply: str) -> bool:
    """Whether `reply`, outside its code blocks, has something like a call in any syntax."""
    prose = without_code_blocks(reply[-_LONGEST_ACTION:])
    return re.search(_UNPARSED, prose) is not None


def _program(language: str, code: str) -> Call:
    if language in _PYTHONS + _CODE_MARKS:
        return Call("", "python", arguments_of({"code": code.strip()}))
    return Call("", "bash", arguments_of({"command": code.strip()}))


def _in_tags(text: str, depth: int = 0) -> Iterator[Call]:
    for element in elements(text):
        tag, body = element.name, element.body
        if tag in _COMMAND_MARKS + _CODE_MARKS:
            yield _program(tag, as_text(_parameters(body).get("command")) or body)
        elif tag not in _CALL_TAGS + _CALL_TAGS_TOO:
            continue
        elif element.label:
            yield Call("", element.label, arguments_of(_parameters(body) or body.strip()))
        else:
            inner = list(_in_tags(body, depth + 1)) if depth < 2 else []
            yield from _in_json(body) or inner or _in_fields(body)


def _in_fields(body: str) -> list[Call]:
    """The call in `<name>x</name><arguments>...</arguments>`, or in `x<arg_key>...<arg_value>`."""
    fields = _parameters(body)
    if name := as_text(first(fields, *_NAME_KEYS)):
        given = first(fields, *_ARGUMENT_KEYS)
        rest = {key: value for key, value in fields.items() if value is not name}
        return [Call("", name, arguments_of(_parameters(given or "") or given or rest))]
    name = body.partition("<")[0].strip()
    if not re.fullmatch(r"[\w.-]{1,80}", name):
        return []
    values = [element.body.strip() for element in elements(body)]
    return [Call("", name, arguments_of(dict(zip(values[::2], values[1::2], strict=False))))]


def _parameters(body: str) -> dict[str, str]:
    """The child elements of a tag, by name; empty if it starts with anything else."""
    if not body.lstrip().startswith("<"):
        return {}
    return {child.label or child.name: child.body.strip("\n") for child in elements(body)}


def _in_json(text: str) -> list[Call]:
    value = structured(text.strip())
    if type(value) is str and value.startswith("{"):
        value = parse(value)  # a Python literal
    listed = first(as_dict(value), "tool_calls", "commands") or value
    calls = [_json_call(item) for item in (listed if type(listed) is list else [listed])]
    return [call for call in calls if call] if all(calls) else []


def _json_call(value: Any) -> Call | None:
    fields = as_dict(as_dict(value).get("function")) or as_dict(value)
    if type(fields.get("keystrokes")) is str:
        return _program("bash", fields["keystrokes"])
    name, arguments = as_text(first(fields, *_NAME_KEYS)), first(fields, *_ARGUMENT_KEYS)
    is_definition = "description" in fields or "properties" in as_dict(arguments)
    if arguments is None or is_definition or not re.fullmatch(r"[\w.:/-]{1,80}", name):
        return None
    return Call("", name, arguments_of(arguments))
