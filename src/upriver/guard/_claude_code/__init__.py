"""The guard as a Claude Code hook. Each event starts a new process, so imports come late.

`events` reads the event. `log` keeps what the transcript may not have yet, `history` joins the two
into a run, and `grading` decides on the call. `settings` switches the hook on.
"""

import os
from typing import Any

from upriver.guard._claude_code.events import PRE_TOOL_USE, Event, read_event


def answer(data: bytes, policy_file: str | None) -> dict[str, Any] | None:
    """The hook's output for the event in `data`; None if it has nothing to say.

    It never says `allow`, which would switch off the user's own permission prompts.
    """
    event = read_event(data)
    if event.name != PRE_TOOL_USE:
        from upriver.guard._claude_code.log import record

        record(event)
        return None
    from upriver._policy import load_policy
    from upriver.guard._claude_code.grading import decide

    decision = decide(event, load_policy(policy_file or _project_policy(event)))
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
    paths = (os.path.join(folder, name) for name in ("upriver.toml", "pyproject.toml"))
    return next(filter(os.path.isfile, paths), None)
