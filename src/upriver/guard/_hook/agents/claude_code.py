"""Claude Code, whose names for events and keys the core uses."""

from functools import partial

from upriver.guard._hook.agents import base
from upriver.guard._hook.agents.base import Agent, Json

_EVENTS = (base.START, base.PROMPT, base.RESULT, base.FAILURE, base.BATCH, base.STOP)


def _translate(fields: Json) -> Json:
    return fields | {"ran": True}  # a refused call has no failure event


AGENT = Agent(
    "claude-code",
    sent=lambda fields: "prompt_id" in fields,
    translate=_translate,
    can_ask=True,
    settings_file=partial(base.in_home, "CLAUDE_CONFIG_DIR", ".claude", "settings.json"),
    settings=partial(base.claude_style, _EVENTS),
)
