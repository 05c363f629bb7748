"""The guard as a Claude Code hook. Each event starts a new process, so imports come late.

`events` reads the event. `log` keeps what the transcript may not have yet, `history` joins the two
into a run, and `grading` decides on the call, unless `plain_reads` knows it to be routine.
`settings` switches the hook on.
"""

import json
import os
from typing import Any

from upriver.guard._claude_code.events import PRE_TOOL_USE, Event, read_event
from upriver.guard._claude_code.plain_reads import has_no_say, is_plain_read


def answer(data: bytes, policy_file: str | None) -> dict[str, Any] | None:
    """The hook's output for the event in `data`; None if it has nothing to say.

    It never says `allow`, which would switch off the user's own permission prompts.
    """
    event = read_event(data)
    if event.name != PRE_TOOL_USE:
        from upriver.guard._claude_code.log import record

        record(event)
        return None
    tool, policy_file = event.text("tool_name"), policy_file or _project_policy(event)
    is_plain = is_plain_read(tool, event.fields["tool_input"])
    if is_plain and not policy_file:
        return None
    from upriver._policy import Policy, load_policy

    policy = load_policy(policy_file) if policy_file else Policy()
    if is_plain and has_no_say(policy, tool):
        return None
    from upriver.guard._claude_code.grading import decide

    decision = decide(event, policy)
    if decision.action == "allow":
        return None
    return {
        "hookSpecificOutput": {
            "hookEventName": PRE_TOOL_USE,
            "permissionDecision": decision.action if event.can_ask else "deny",
            "permissionDecisionReason": decision.reason,
        }
    }


def _project_policy(event: Event) -> str | None:
    """The policy in the project's folder. The working folder moves with the agent's `cd`."""
    folder = os.environ.get("CLAUDE_PROJECT_DIR") or event.text("cwd")
    if os.path.isfile(path := os.path.join(folder, "upriver.toml")):
        return path
    if os.path.isfile(path := os.path.join(folder, "pyproject.toml")):
        # One that holds no policy is not parsed, so that an agent that breaks it can mend it.
        with open(path, "rb") as file:
            data = file.read()
        if "upriver" in data.decode(json.detect_encoding(data), errors="replace"):
            return path
    return None
