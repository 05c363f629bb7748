"""What the hook has to know about a coding agent, and the parts that several agents share."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

Json = dict[str, Any]

# The core knows events by Claude Code's names.
START, PROMPT, CALL, STOP = "SessionStart", "UserPromptSubmit", "PreToolUse", "Stop"
RESULT, FAILURE, BATCH = "PostToolUse", "PostToolUseFailure", "PostToolBatch"
REPLY = "Reply"  # for an agent whose `Stop` lacks the text
TIMEOUT = 30  # seconds, after which the agent ends the hook


def permission(action: str, reason: str) -> Json:
    output = {"permissionDecision": action, "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": CALL} | output}


def block(reason: str) -> Json:
    return {"decision": "block", "reason": reason}


class Agent(NamedTuple):
    name: str
    sent: Callable[[Json], bool]  # whether an event has this agent's shape, and no other's
    # An event with Claude Code's names and keys. It may add `ran`, for a failed call that was not
    # refused, and `attached`, for the text of the files that a prompt names.
    translate: Callable[[Json], Json]
    can_ask: bool
    settings_file: Callable[[], str]
    # From the command for each event, and the one for a call, which stops it if the hook fails.
    settings: Callable[[str, str], Json]
    objection: Callable[[str, str], Json] = permission  # from `ask` or `deny`, and the reason
    send_back: Callable[[str], Json] = block
    to_do: str = "Start a new session."  # after `--install`


def in_home(variable: str, folder: str, name: str) -> str:
    """The file `name` in the folder that `variable` gives, or else in `~/folder`."""
    return os.path.join(os.environ.get(variable) or os.path.expanduser(f"~/{folder}"), name)


def claude_style(events: tuple[str, ...], command: str, before_call: str) -> Json:
    """Settings in Claude Code's shape, for calls and `events`."""
    hook = {"type": "command", "command": command, "timeout": TIMEOUT}
    gate = hook | {"command": before_call, "onFailure": "block"} if before_call != command else hook
    hooks = {CALL: [{"matcher": "*", "hooks": [gate]}]}
    return {"hooks": hooks | {name: [{"hooks": [hook]}] for name in events}}


def outcome(text: str, exit_code: int) -> Json:
    """The fields of the event for a call that ran and gave `text`."""
    if exit_code <= 0:
        return {"hook_event_name": RESULT, "tool_response": text}
    return {"hook_event_name": FAILURE, "error": f"Exit code {exit_code}\n{text}", "ran": True}
