"""The guard as a coding agent's hook. An event may start a new process, so imports come late.

`agents` translates, and `events` reads the event. `log` keeps the session's events, `reading` makes
a run of them and the transcript, and `history` says what that lacks. `grading` decides on a call,
and `claims` on the reply that ends a turn. `server` is the process that stays, and `memory` what it
keeps. `settings` switches the hook on.
"""

import json
import os
from typing import TYPE_CHECKING, Any

from upriver.guard._hook.agents.base import CALL, STOP
from upriver.guard._hook.events import Event

if TYPE_CHECKING:
    from upriver._policy import Policy

# For the user. The model is not told, or it would run the command.
_UNTRUSTED = "Upriver left out a part of this project's policy. Read it, then run `upriver trust`."


def output_for(event: Event, policy_file: str | None) -> str:
    """`answer` as one line of JSON, or "" for none."""
    output = answer(event, policy_file)
    return json.dumps(output) if output else ""


def answer(event: Event, policy_file: str | None) -> dict[str, Any] | None:
    """The hook's output for `event`; None if it has nothing to say.

    It never says `allow`, which would switch off the user's own permission prompts.
    """
    event.check()
    if event.name == CALL:
        return _before_call(event, policy_file)
    if event.name == STOP:
        from upriver.guard._hook.claims import false_claim

        reason = false_claim(event, _policies(event, policy_file)[0][0])
        return event.sender.send_back(reason) if reason and not event.observed else None
    from upriver.guard._hook.log import record

    record(event)
    return None


def _before_call(event: Event, policy_file: str | None) -> dict[str, Any] | None:
    from upriver.guard._hook.grading import decide

    policies, is_partial = _policies(event, policy_file)
    decision = decide(event, policies)
    if decision.action == "allow" or event.observed:
        return None
    output = event.sender.objection(decision.action, decision.reason)
    return output | ({"systemMessage": _UNTRUSTED} if is_partial else {})


def _policies(event: Event, policy_file: str | None) -> "tuple[list[Policy], bool]":
    """As `hook_policies`. If they say to observe, the event is marked."""
    from upriver._policy.trust import hook_policies

    project = None if policy_file else project_policy(event.folder)
    policies, is_partial = hook_policies(policy_file, project)
    event.observed |= policies[0].guard.mode == "observe"
    return [policy.in_folder(event.folder) for policy in policies], is_partial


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
