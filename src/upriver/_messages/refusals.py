"""Recognises the results that frameworks write in place of a call that was stopped."""

import re

from upriver._messages.message import ChatMessage

# The whole result. A tool that returns just this has returned nothing that could steer a model.
_WHOLE = (
    r"Tool execution was not approved\.|The tool call was denied\."
    r"|Tool (?:call )?execution denied\.|This tool call is rejected\."
    r"|User rejected the tool call for `[\w.-]{1,80}` with id [\w-]{1,80}"
)
# The start of a result that the harness marked as an error.
_START = (
    r"(?:<tool_use_error>|Error: )?(?:The user doesn't want to (?:proceed with|take) this"
    r"|Permission to use [\w:.-]{1,200} .{0,2000}?(?:has been|was) denied"
    r"|Permission for this (?:tool use|action) (?:was|has been) denied"
    r"|Claude requested permissions to |This (?:Bash )?command requires approval"
    r"|PreToolUse:\S{1,200} hook (?:blocking )?error|Hook PreToolUse:\S{1,200} denied"
    r"|User rejected the tool call|tool cancelled by user)"
)
SENT_BACK = "Upriver objects to this reply: "  # how the hook starts what it sends back
GUARD_OPENING = "Upriver objects to this call: "
LONGEST_GUARD_REASON = 600
# The guard's reason, which not every framework can mark as an error. A page can imitate it, so the
# result of a refused call is still followed as untrusted text.
_GUARD = rf"""(?:Error: |\{{"error": ?")?{GUARD_OPENING}[^\n]{{1,{LONGEST_GUARD_REASON}}}"""

# How a failed result starts, or ends, if the user cut the call short.
_INTERRUPTED = (
    r"\A(?:<tool_use_error>|Error: |Exit code \d+\n)?(?:\[Request interrupted by user"
    r"|Interrupted by user|Tool permission request failed: AbortError|\[Operation Cancelled\]"
    r"|Tool execution aborted)"
    r"|(?:\A|\n)(?:Command aborted|<error>Command was aborted before completion</error>)\Z"
)


def is_interruption(result: ChatMessage) -> bool:
    return result.failed and re.search(_INTERRUPTED, result.content.text) is not None


def is_refusal(result: ChatMessage) -> bool:
    text = result.content.text
    if result.failed and re.match(_START, text, re.DOTALL):
        return True
    if GUARD_OPENING in text[:48] and re.fullmatch(_GUARD, text):
        return True
    return len(text) < 256 and text.startswith(("T", "U")) and bool(re.fullmatch(_WHOLE, text))
