"""The event that an agent writes to a hook's standard input. Unknown keys are ignored."""

import json
import os
from typing import Any

from upriver._errors import InputError
from upriver.guard._hook.agents import AGENTS, base, sender

# Each of these may name a tool. Any other event that does could be about to run it.
_TOOL_EVENTS = (base.CALL, base.RESULT, base.FAILURE, "PermissionRequest", "PermissionDenied")
_TOOL_KEYS = ("tool_name", "tool_input", "command")
DIGEST = "#"  # starts the id of a call that came with none


class Event:
    """An event of any agent, with Claude Code's names and keys."""

    def __init__(
        self, fields: dict[str, Any], named: str, *, observed: bool = False, token: str = ""
    ) -> None:
        self.token = token  # the same if the server and then the command handle this event
        self.sender = sender(fields, named)
        self.fields = self.sender.translate(fields)
        self.name, self.session = self.text("hook_event_name"), self.text("session_id")
        self.agent = self.text("agent_id")  # of a subagent
        self.observed = observed  # nothing is to be stopped; a policy may say so later
        # Claude Code does not promise to prompt in the mode that bypasses permissions.
        self.can_ask = self.sender.can_ask and self.text("permission_mode") != "bypassPermissions"
        # The working folder moves with the agent's `cd`.
        self.folder = os.environ.get("CLAUDE_PROJECT_DIR") or self.text("cwd")
        is_claude = self.sender is AGENTS["claude-code"]
        self.transcript = self.text("transcript_path") if is_claude else None

    def text(self, key: str) -> str:
        value = self.fields.get(key)
        return value if isinstance(value, str) else ""

    @property
    def call_id(self) -> str:
        """Without an id, equal calls have the same digest, and the log numbers them."""
        if "tool_use_id" in self.fields:
            return self.text("tool_use_id")
        from hashlib import sha256

        call = json.dumps([self.text("tool_name"), self.fields.get("tool_input")], sort_keys=True)
        return DIGEST + sha256(call.encode()).hexdigest()[:12]

    def check(self) -> None:
        """Raises `InputError` if the event lacks what its kind needs."""
        if self.name == base.CALL and not (self.text("tool_name") and "tool_input" in self.fields):
            raise _invalid("it has no 'tool_name' or no 'tool_input'")
        if self.name not in _TOOL_EVENTS and any(key in self.fields for key in _TOOL_KEYS):
            raise _invalid(f"{self.sender.name} has no tool event {self.name[:60]!r}")
        if "\0" in self.text("transcript_path") + self.text("cwd"):
            raise _invalid("a path in it has a NUL character")


def read_fields(data: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise _invalid(f"it is not JSON ({error})") from None
    if not (isinstance(fields, dict) and isinstance(fields.get("hook_event_name"), str)):
        raise _invalid("it has no 'hook_event_name'")
    return fields


def may_precede_call(fields: dict[str, Any]) -> bool:
    """Whether a call may be waiting for the answer to this event, of whichever agent."""
    name = fields["hook_event_name"].lower()
    has_tool = any(key in fields for key in _TOOL_KEYS) or "tool" in name
    return has_tool and not name.startswith(("post", "after"))


def _invalid(cause: str) -> InputError:
    remedy = "see `upriver hook AGENT --install`"
    return InputError(f"not a hook's event: {cause}", file="standard input", remedy=remedy)
