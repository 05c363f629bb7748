"""A file for each coding agent. Each translates events and answers, and decides nothing."""

from upriver.guard._hook.agents import claude_code, codex, copilot, cursor, gemini
from upriver.guard._hook.agents.base import Agent, Json

_ALL = (claude_code.AGENT, cursor.AGENT, codex.AGENT, gemini.AGENT, copilot.AGENT)
AGENTS = {agent.name: agent for agent in _ALL}


def sender(fields: Json, named: str) -> Agent:
    """The agent that sent an event. Others run the hooks in Claude Code's settings too."""
    if named != claude_code.AGENT.name:
        return AGENTS[named]
    return next((agent for agent in _ALL if agent.sent(fields)), claude_code.AGENT)
