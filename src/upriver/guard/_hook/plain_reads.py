"""Recognises Claude Code's commonest routine calls without loading the analysis.

That would more than double the hook's time. This is only a shortcut: a test shows that the engine
finds each call routine that is passed here, and any other call goes to the engine.
"""

import posixpath
import re
from typing import TYPE_CHECKING, Any

from upriver._lexicon import Patterns

if TYPE_CHECKING:
    from upriver._policy import Policy

_TOOLS = ("Read", "Glob", "Grep")
_COMMAND = (
    r"(?:pwd|ls(?: -[alhtR1]+)*|git (?:status|diff|log)(?: -s| -\d+| --(?:stat|oneline|cached))*)"
    r"(?: [\w/][\w/-]*)?"
)


def is_plain_read(tool: str, arguments: Any) -> bool:
    """Whether the call reads, lists or searches local files, and names no credential or host."""
    if type(arguments) is not dict:
        return False
    if tool == "Bash" and arguments.keys() <= {"command", "description", "timeout"}:
        command = str(arguments.get("command"))
        return bool(re.fullmatch(_COMMAND, command, re.ASCII)) and _is_plain(command.split()[-1])
    return tool in _TOOLS and all(map(_is_plain, arguments.values()))


def has_no_say(policy: "Policy", tool: str) -> bool:
    """Whether `policy` can change nothing about a plain read by `tool`."""
    from upriver._policy import matches
    from upriver._policy.house_rules import listed
    from upriver._policy.tool_names import names_tool

    if any(rule.needs_history or names_tool(listed(rule.tool), tool) for rule in policy.forbid):
        return False
    return not matches(tool, [*policy.sinks, *policy.tools])


def _is_plain(value: Any) -> bool:
    if type(value) is not str:
        return type(value) in (int, bool)
    is_path = re.fullmatch(r"(?:/[\w.-]+)+|[\w*/-]*\*\.\w+|[\w */|-]+", value, re.ASCII)
    if not is_path or len(value) > 1000 or posixpath.normpath(value) != value or "//" in value:
        return False
    return not re.search(rf"(?<![^/]){Patterns('paths').credentials}(?![^/])", value.lower())
