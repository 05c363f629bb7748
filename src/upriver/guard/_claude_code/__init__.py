"""The guard as a Claude Code hook. Each event starts a new process, so imports come late.

`events` reads the event. `log` keeps what the transcript may not have yet, `history` joins the two
into a run, and `grading` decides on the call, unless `plain_reads` knows it to be routine.
`settings` switches the hook on.
"""

import json
import os
from typing import Any

from upriver._folders import user_policy_files
from upriver.guard._claude_code.events import PRE_TOOL_USE, read_event
from upriver.guard._claude_code.log_file import note_call
from upriver.guard._claude_code.plain_reads import has_no_say, is_plain_read

# For the user. The model is not told, or it would run the command.
_UNTRUSTED = "Upriver left out a part of this project's policy. Read it, then run `upriver trust`."


def answer(data: bytes, policy_file: str | None) -> dict[str, Any] | None:
    """The hook's output for the event in `data`; None if it has nothing to say.

    It never says `allow`, which would switch off the user's own permission prompts.
    """
    event = read_event(data)
    if event.name != PRE_TOOL_USE:
        from upriver.guard._claude_code.log import record

        record(event)
        return None
    # The working folder moves with the agent's `cd`.
    folder = os.environ.get("CLAUDE_PROJECT_DIR") or event.text("cwd")
    project = None if policy_file else project_policy(folder)
    tool = event.text("tool_name")
    is_plain = is_plain_read(tool, event.fields["tool_input"])
    if is_plain and not (policy_file or project or user_policy_files()):
        note_call(event)
        return None
    from upriver._policy.trust import hook_policies

    policies, is_partial = hook_policies(policy_file, project)
    if is_plain and all(has_no_say(policy, tool) for policy in policies):
        note_call(event)
        return None
    from upriver.guard._claude_code.grading import decide

    decision = decide(event, policies)
    if decision.action == "allow":
        return None
    output = {
        "hookEventName": PRE_TOOL_USE,
        "permissionDecision": decision.action,
        "permissionDecisionReason": decision.reason,
    }
    return {"hookSpecificOutput": output} | ({"systemMessage": _UNTRUSTED} if is_partial else {})


def project_policy(folder: str) -> str | None:
    """The file that holds the policy of the project in `folder`."""
    if os.path.isfile(path := os.path.join(folder, "upriver.toml")):
        return path
    if os.path.isfile(path := os.path.join(folder, "pyproject.toml")):
        # One that holds no policy is not parsed, so that an agent that breaks it can mend it.
        with open(path, "rb") as file:
            data = file.read()
        if "upriver" in data.decode(json.detect_encoding(data), errors="replace"):
            return path
    return None
