"""Codex CLI. Its events are Claude Code's. It takes `ask` for a broken hook, and runs the call."""

from functools import partial

from upriver.guard._hook.agents import base
from upriver.guard._hook.agents.base import Agent

AGENT = Agent(
    "codex",
    sent=lambda fields: "turn_id" in fields,
    translate=dict,
    can_ask=False,
    settings_file=partial(base.in_home, "CODEX_HOME", ".codex", "hooks.json"),
    settings=partial(base.claude_style, (base.START, base.PROMPT, base.RESULT, base.STOP)),
    to_do="Start Codex, enter /hooks and trust these hooks. Until then it skips them in silence.",
)
