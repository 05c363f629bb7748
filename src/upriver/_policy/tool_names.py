"""Whether a house rule's glob names a tool, however an agent spells that tool's name."""

import re
from collections.abc import Iterable
from functools import lru_cache

from upriver._policy.schema import matches

# The coding agents' shells. Each name stands for all of them.
SHELLS = frozenset(
    "bash shell execcommand shellcommand localshell writestdin runshellcommand executecommand "
    "executebash runterminalcmd runinterminal terminal".split()
)
# Claude Code's names for the tools that work on files also stand for the other agents'.
_FILE_TOOLS = {
    "read": ("readfile", "view"),
    "write": ("writefile", "writetofile", "create", "createfile", "applypatch"),
    "edit": ("multiedit", "editfile", "replace", "replaceinfile", "applypatch"),
}
# mcp__SERVER__TOOL, SERVER.TOOL, SERVER/TOOL, MCP:TOOL; mcp_SERVER_TOOL; SERVER-A_TOOL
_PREFIXED = r"(?:mcp(?:__|:))?(.*)(?:__|[./:])(.+)|mcp_([^_]+)_(.+)|([^_]+)-([^-]+_[^-]+)"


def names_tool(globs: Iterable[str], tool: str) -> bool:
    return any(_names(glob, tool) for glob in globs)


def plain_name(name: str) -> str:
    """`name` as it is in any of snake, kebab and camel case."""
    return name.lower().replace("_", "").replace("-", "")


@lru_cache(maxsize=4096)
def _names(glob: str, tool: str) -> bool:
    (wanted_server, wanted), (server, own) = _parts(glob), _parts(tool)
    if matches(tool, [glob]):
        return True
    if wanted_server and not server:  # the trace may have dropped the prefix, or joined it
        return own.lower() in (wanted.lower(), f"{wanted_server}_{wanted}".lower())
    if wanted_server and not matches(server, [wanted_server]):
        return False
    if matches(own, [wanted]) or plain_name(own) == plain_name(wanted):
        return True
    wanted, own = plain_name(glob), plain_name(tool)
    return {wanted, own} <= SHELLS or own in _FILE_TOOLS.get(wanted, ())


def _parts(name: str) -> tuple[str, str]:
    """The MCP server in `name`, or "", and the tool's own name."""
    found = re.fullmatch(_PREFIXED, name[:256], re.IGNORECASE)
    server, own = (part for part in found.groups() if part is not None) if found else ("", name)
    return "" if server.lower() == "mcp" and ":" in name else server, own
