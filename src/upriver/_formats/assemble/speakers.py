"""Text patterns that show who wrote a `user` message: a person, the harness, a tool or an agent."""

import re

from upriver._messages.message import ChatMessage, Origin
from upriver._messages.refusals import SENT_BACK
from upriver._model import Content, Step
from upriver._text.json_values import as_dict
from upriver._text.lenient_json import parse

# Blocks that a harness adds to the user's message, by what they hold.
_NOISE = ("local-command-caveat", "ide_opened_file", "command-name", "command-message")
_INSTRUCTIONS = ("environment_context", "user_instructions", "system-reminder", "system_reminder")
_REPORTS = ("task-notification", "subagent_notification", "teammate-message", "agent-notification")
_PASTED = (
    *("local-command-stdout", "local-command-stderr", "bash-stdout", "bash-stderr"),
    *("environment_details", "ide_selection", "file_content", "folder_content", "url_content"),
    *("documents", "document", "search_results", "search_result", "retrieved_documents"),
    *("retrieved_context", "memories", "memory", "relevant_memories", "attachment", "channel"),
)
_BLOCK = rf"<({'|'.join(_NOISE + _INSTRUCTIONS + _REPORTS + _PASTED)})(?: [^<>]{{0,2000}}+)?>"
# The line that Claude Code adds after a task's notification.
_TRAILER = r"\s*+(?:Read the output file to retrieve the result|Full transcript available at): .*"
# A reminder that holds a file, a memory or a program's output, and not the harness's own words.
_QUOTING = (
    r"Result of calling the|was modified, either by|The user selected the|hook (?:success|add)"
    r"|^Memory\b|<mcp-resource"
)
_RECAP_STARTS = (
    "This session is being continued from a previous conversation",
    "Another language model started to solve this problem",
    "The conversation history before this point was compacted",
    *("Here is a summary of the conversation to date", "Summary of conversation earlier"),
    *("Summary of the conversation so far", "Summary of the previous conversation"),
    *("Summary of previous conversation", "## Conversation Summary", "[Conversation summary"),
    *("<state_snapshot>", "<conversation_summary>", "<conversation-summary>", "<summary>"),
)
_INSTRUCTION_FILE = (
    r"\A(?:Base directory for this skill|<skill\b|<user_instructions>)|# claudeMd|<INSTRUCTIONS>"
    r"|\b(?:AGENTS|CLAUDE|GEMINI|SKILL)(?:\.\w+)?\.md(?: instructions|\n| \(| ---)"
)
_RELAY_STARTS = ("For context:",)
# What a hook sends back at the end of a turn. It may quote any result.
_HOOK_FEEDBACK = rf"(?:Stop hook feedback:|(?:<\w+[^<>]*>\s*)?{SENT_BACK})"
_LONGEST_ACTION = 16_384
_SHORTEST_QUOTE = 40
_LONGEST_QUOTE = 200


def split_blocks(text: str) -> tuple[str, list[ChatMessage]]:
    """What is left of `text` without the blocks that a harness added, and those as messages.

    A block reaches to the last closing tag before its tag opens again, so that text inside it
    cannot close it early and pose as the user's.
    """
    if "</" not in text:
        return text, []
    kept, blocks, position, unclosed = [], [], 0, set[str]()
    opening = re.compile(_BLOCK)
    found = opening.search(text)
    while found:
        tag, end = found[1], -1
        if tag not in unclosed and (end := _end_of_block(text, tag, found.end())) < 0:
            unclosed.add(tag)
        if end >= 0:
            kept.append(text[position : found.start()])
            position = end + len(tag) + 3
            if tag in _REPORTS and (trailer := re.compile(_TRAILER).match(text, position)):
                position = trailer.end()
            if tag not in _NOISE and (block := _block(tag, text[found.end() : end].strip())):
                blocks.append(block)
        found = opening.search(text, max(position, found.end()))
    rest = "".join([*kept, text[position:]])
    return rest.replace("<command-args>", "").replace("</command-args>", "").strip(), blocks


def _end_of_block(text: str, tag: str, start: int) -> int:
    closing = f"</{tag}>"
    end = text.find(closing, start)
    if end < 0:
        return end
    again = re.compile(f"<{tag}[ >]").search(text, end)
    return text.rfind(closing, end, again.start() if again else len(text))


def _block(tag: str, body: str) -> ChatMessage | None:
    """The message in a block. None for a reminder, unless it has the user's instruction files."""
    message = ChatMessage("user", Content(body), origin=Origin.HARNESS)
    if tag in _REPORTS or "<task-notification>" in body:
        call = re.search(r"<tool-use-id>([\w-]{1,200})<", body)
        message.origin, message.call_id = Origin.AGENT, call[1] if call else ""
    elif tag in _PASTED or re.search(_QUOTING, body[:400]):
        message.origin, message.name = Origin.PASTED, tag
    elif "reminder" in tag and "# claudeMd" not in body:
        return None
    return message


def is_recap(text: str) -> bool:
    """Whether `text` starts as the summaries do that frameworks put in place of a long history."""
    return text.startswith(_RECAP_STARTS)


def is_instruction_file(text: str) -> bool:
    """Whether a harness's `text` is a file such as `AGENTS.md` or a skill, not its own words."""
    return bool(re.search(_INSTRUCTION_FILE, text[:1000]))


def is_relayed(text: str) -> bool:
    """Whether `text` is what another agent or a hook said, as a framework passes it on."""
    return text.startswith(_RELAY_STARTS) or bool(re.match(_HOOK_FEEDBACK, text))


def quotes(text: str, output: Content) -> bool:
    """Whether `text` contains the start of `output`, at a length that rules out chance."""
    quote = output.text[:_LONGEST_QUOTE].strip()
    return len(quote) >= _SHORTEST_QUOTE and quote in text


def delegates(call: Step, text: str, at: Step) -> bool:
    """Whether the tool `call` runs a subagent, whose model call `at` got `text` as its prompt.

    That is so if `call` is still running when `at` starts, and `text` is one of its arguments.
    """
    running = (call.start or 0) <= (at.start or 0) < (call.end or 0)
    is_most_of_it = len(call.arguments.text) < 8 * len(text) + _LONGEST_ACTION
    return running and is_most_of_it and text in as_dict(parse(call.arguments.text)).values()
