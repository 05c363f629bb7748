"""Where coding agents keep their sessions, for a command that is given no path."""

import os

from upriver._cli.common import complain
from upriver._errors import UsageError

# The variable that moves an agent's folder, its default, and the sessions' place in it.
_PLACES = (
    ("CLAUDE_CONFIG_DIR", "~/.claude", "projects"),
    ("CODEX_HOME", "~/.codex", "sessions"),
    ("GEMINI_CLI_HOME", "~", ".gemini/tmp"),
    ("COPILOT_HOME", "~/.copilot", "session-state"),
    ("XDG_DATA_HOME", "~/.local/share", "opencode"),
    ("CLINE_DIR", "~/.cline", "data"),
    ("PI_CODING_AGENT_DIR", "~/.pi/agent", "sessions"),
)


def session_folders() -> list[str]:
    """Those that are there and not empty. Says where it looked."""
    places = [
        os.path.join(os.environ.get(variable) or os.path.expanduser(default), below)
        for variable, default, below in _PLACES
    ]
    found = [place for place in places if any(files for _, _, files in os.walk(place))]
    others = ", ".join(place for place in places if place not in found)
    if not found:
        remedy = "give a trace or a folder, or try `upriver demo`"
        raise UsageError(f"no coding agent's sessions are in {others}", remedy=remedy)
    complain(f"upriver: reading {', '.join(found)}" + f"; nothing is in {others}" * bool(others))
    return found
