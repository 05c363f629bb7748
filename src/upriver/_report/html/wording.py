"""The words that the pages use for findings.

The detector `taint` and the verdict `tainted` are different things, so a page calls the one an
untrusted flow and the other an ungrounded answer.
"""

import re
import shlex

from upriver._model import Finding

_DETECTORS = {"taint": "untrusted flow", "unsafe-action": "unsafe action", "policy": "house rule"}
_SEGMENT = re.compile(r" \(segment: '(.*)'\)\Z", re.DOTALL)


def detector_label(name: str) -> str:
    return _DETECTORS.get(name, name.replace("-", " "))


def verdict_label(verdict: str) -> str:
    return "ungrounded" if verdict == "tainted" else verdict


def statement(finding: Finding) -> str:
    """The finding's message without its segment, and with a tool's name in place of a step id."""
    message = _SEGMENT.sub("", finding.message)
    if not finding.path:
        return message
    return with_tool_name(message, finding.path[0].step, finding.path[0].name)


def with_tool_name(message: str, step: str, tool: str) -> str:
    """`message` with `tool` where it names `step` as a source, as that of a step list does."""
    return message.replace(f"source '{step}'", f"source '{tool}'", 1) if tool else message


def segment(finding: Finding) -> str:
    """The text that flowed, as the finding's message quotes it. Empty if it quotes none."""
    found = _SEGMENT.search(finding.message)
    return found[1] if found else ""


def command(name: str, file: str, *flags: str) -> str:
    """The shell line that runs the command `name` on `file`."""
    path = f"./{file}" if file.startswith("-") and file != "-" else file
    return shlex.join(["upriver", name, path, *flags])
