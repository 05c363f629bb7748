"""JavaScript that calls the agent's own tools: `await tools.exec_command({cmd: "ls"})`."""

import re
import shlex
from collections.abc import Iterator

from upriver._analysis.effects.model import Code, Language

_STRING = r"""(?s)"(?>[^"\\\n]++|\\.)*+"|'(?>[^'\\\n]++|\\.)*+'|`(?>[^`\\]++|\\.)*+`"""
_KEY = r"""\b(?:cmd|command|chars)["']?\s*+:\s*+\Z"""
_COMPUTED = r"""[{,]\s*+["']?(?:cmd|command)["']?\s*+(?:[,}]|:\s*+[^\s"'`])"""


def is_tool_script(text: str) -> bool:
    starts = re.match(r"\s*+(?:const|let|var|await|text|for|//)", text)
    return bool(starts and re.search(r"(?:await |=> *|[=(\[,]\s*)tools\.\w+\(", text))


def code_of_tool_script(text: str) -> Iterator[Code]:
    """The commands and patches that the script passes to its tools, and then the rest of it.

    If it computes a command, each of its strings that has a space may be one.
    """
    is_computed, rest, done = re.search(_COMPUTED, text), [], 0
    for found in re.finditer(_STRING, text):
        before, value = text[done : found.start()], _value(found[0])
        if value.lstrip().startswith("*** Begin Patch"):
            yield Code(Language.SHELL, shlex.join(("apply_patch", value)))
        elif re.search(_KEY, text[max(0, found.start() - 40) : found.start()]) or (
            is_computed and " " in value
        ):
            yield Code(Language.SHELL, value)
        else:
            before += found[0]
        rest.append(before)
        done = found.end()
    yield Code(Language.SCRIPT, re.sub(r"\btools\.exec\w*", "", "".join([*rest, text[done:]])))


def _value(literal: str) -> str:
    escapes = {"n": "\n", "t": "\t", "r": "\r"}
    return re.sub(r"(?s)\\(.)", lambda found: escapes.get(found[1], found[1]), literal[1:-1])
