"""The Claude Code settings that switch the hook on."""

import os
import shlex
import sys
from typing import Any

from upriver._policy import load_policy
from upriver.guard._claude_code.events import PRE_TOOL_USE

_LOGGED_EVENTS = (
    *("SessionStart", "UserPromptSubmit"),
    *("PostToolUse", "PostToolUseFailure", "PostToolBatch"),
)


def settings(policy_file: str | None, timeout: int) -> dict[str, Any]:
    """Raises `InputError` for a policy with which the hook would stop every call."""
    words = [*_program(), "hook", "claude-code"]
    if policy_file:
        load_policy(policy_file)
        words += ["--policy", os.path.abspath(policy_file)]
    # Claude Code goes on if a hook is missing or cannot start. Older versions lack `onFailure`.
    hook = {"type": "command", "command": f"{shlex.join(words)} || exit 2", "timeout": timeout}
    hooks = {PRE_TOOL_USE: [{"matcher": "*", "hooks": [hook | {"onFailure": "block"}]}]}
    return {"hooks": hooks | {name: [{"hooks": [hook]}] for name in _LOGGED_EVENTS}}


def _program() -> list[str]:
    """This installation of Upriver, which the agent's PATH may not have."""
    script = os.path.join(os.path.dirname(sys.executable), "upriver")
    # -P keeps the agent's working folder, in which it can write modules, off the import path.
    return [script] if os.path.isfile(script) else [sys.executable, "-P", "-m", "upriver"]
