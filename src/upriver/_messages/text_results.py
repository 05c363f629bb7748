"""Reads tool results that come as text in the user's role. `text_calls` reads the calls."""

import re

from upriver._messages.message import ChatMessage
from upriver._model import Content
from upriver._text.json_values import as_dict, as_text
from upriver._text.lenient_json import structured
from upriver._text.markup import elements

_TAGS = (
    *("tool_response", "tool_result", "tool_results", "tool_output", "function_results"),
    *("function_result", "function_response", "observation", "execution_result"),
)
# Headings that only a program writes. The group, if there is one, is the tool.
_HEADINGS = (
    r"(?:Call id: .{0,200}\n)?(?:Observation|OBSERVATION):|Call id: .{0,200}\n|\[TOOL_RESULTS\]"
    r"|EXECUTION RESULT of \[([\w.-]{1,80})\]:"
    r"|\[([\w.-]{1,80})(?: (?:for|in|to) [^\n]{0,2000}?)?\] "
    r"Result:|(?=exitcode: -?\d+ \(execution )|New Terminal Output:"
)
# Headings that a person may type too. They count only after a reply that has a call.
_WEAK_HEADINGS = (
    r"(?i)[\[#* ]{0,4}(?:(?:tool|function|command|execution|code|shell|terminal|action)[ _]"
    r"(?:call )?(?:results?|outputs?|response)|observation|stdout|(?-i:RESULT|OUTPUT))\b"
    r"[^\n:\]]{0,80}[:\]\n]\**|(?=(?:exit|return)[ _]?(?:code|status)\W{1,3}\d)|(?=```output)"
    r"|(?=<(?:output|result|stdout)>)"
)


def results_in(text: str, *, expected: bool = False) -> list[ChatMessage]:
    """The results in a user's message, if it is marked as holding some.

    `expected` says that the reply before it has a call, so that weaker marks count too.
    """
    text = text.lstrip()
    if text.startswith(("<returncode>", "<exception>")):
        return [_with_exit_code(text)]
    if text.startswith("<") and (results := _in_tags(text)):
        return results
    if text.startswith("{") and "returncode" in (fields := as_dict(structured(text))):
        return [_exited(str(fields["returncode"]), as_text(fields.get("output")) or text)]
    if found := re.match(_HEADINGS, text):
        return [_result(text[found.end() :], found[1] or found[2] or "")]
    if expected and (found := re.match(_WEAK_HEADINGS, text)):
        return [_result(text[found.end() :])]
    return []


def _result(text: str, tool: str = "") -> ChatMessage:
    return ChatMessage("tool", Content(text.strip()), name=tool)


def _in_tags(text: str) -> list[ChatMessage]:
    """A result for each tag. If there is text between them, all is one result, to lose none."""
    opening = re.match(r"<(\w+)[ >]", text)
    if not opening or opening[1] not in _TAGS:
        return []
    found = [element for element in elements(text) if element.name in _TAGS]
    between = zip([0, *(e.end for e in found)], [*(e.start for e in found), None], strict=True)
    if any(text[start:end].strip() for start, end in between):
        return [_result(re.sub(rf"</?{opening[1]}>", "", text))]
    return [_result(element.body, element.label) for element in found]


def _with_exit_code(text: str) -> ChatMessage:
    code = re.search(r"<returncode>(-?\d{1,9})</returncode>", text)
    rest = (text.replace(code[0], "", 1) if code else text).strip()
    if rest.startswith("<output>") and rest.endswith("</output>"):
        rest = rest.removeprefix("<output>").removesuffix("</output>")
    return _exited(code[1] if code else "-1", rest)


def _exited(code: str, output: str) -> ChatMessage:
    result = _result(output if code == "0" else f"Exit code {code}\n{output.strip()}")
    result.failed = code != "0"
    return result
