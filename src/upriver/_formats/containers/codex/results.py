"""The results of Codex's calls: as the model saw them, and as events report them."""

import re
from typing import Any

from upriver._formats.assemble.session import messages as make
from upriver._messages.message import ChatMessage, joined
from upriver._messages.wrappers import result_of
from upriver._model import ABSENT
from upriver._text.json_values import Json, as_dict, as_list, as_text, first, objects
from upriver._text.lenient_json import structured

_HEADER = (
    r"(?:(?:Chunk ID|Wall time|Original token count|Total output lines): [^\n]{1,40}\n"
    r"|(?:Exit code:|Process exited with code) (-?\d{1,9})\n"
    r"|(Process running with session ID \d{1,12}\n)){1,6}Output:\n?"
)
_REFUSED = (
    r"(?s)(?:exec command |patch )?rejected by user$|patch rejected: |approval required by policy"
    r"|(?:Command|Tool call) blocked by PreToolUse hook|This action was rejected due to"
    r"|`.{1,4000}?` rejected: |exec_command failed.{0,4000}?Rejected\("
    r"|(?:Wall time: [^\n]{1,40}\n)?aborted by user|aborted$"
)
_MCP_REFUSED = (
    *("user rejected MCP tool call", "user cancelled MCP tool call"),
    "MCP tool call blocked by app configuration",
)
_FAILED = (
    *("apply_patch verification failed", "failed to parse function arg", "unsupported call"),
    *("exec_command failed", "write_stdin failed", "execution error: ", "Script failed\n"),
)


def output_result(call_id: str, output: Any) -> ChatMessage:
    """The result in a call's `output`. Only its text tells an exit code, a failure or a refusal."""
    parts = as_list(output)
    readable = [part for part in parts if "encrypted_content" not in as_dict(part)]
    if parts:
        output = result_of(readable or "")[0].text
    text, code = as_text(output), None
    fields = as_dict(structured(text)) if text.startswith('{"output"') else {}
    if fields.keys() == {"output", "metadata"}:
        output, code = fields["output"], as_dict(fields["metadata"]).get("exit_code")
    elif header := re.match(_HEADER, text):
        output = (header[2] or "") + text[header.end() :]
        code = int(header[1]) if header[1] else None
    if code == 0 and type(output) is str:  # the model saw that, whatever the command printed
        output = f"Exit code 0\n{output}"
    result = make.tool_result(call_id, output, exit_code=code)
    result.failed |= text.startswith(_FAILED) or (type(code) is int and code < 0)
    result.refused = result.content.text in _MCP_REFUSED or re.match(_REFUSED, text) is not None
    if len(readable) < len(parts):
        result.content = joined([result.content, ABSENT])
    return result


def whole_call(call_id: Any, name: str, arguments: Any, output: Any) -> list[ChatMessage]:
    call = make.tool_call(call_id, name, arguments)
    return [make.reply("", [call]), make.tool_result(call_id, output)]


def reported_call(item: Json, call_id: str) -> list[ChatMessage]:
    """The call that an event reports, and its result; nothing if it reports no call."""
    status, outcome = item.get("status"), as_dict(item.get("result"))
    error = outcome.get("Err") or as_dict(item.get("error")).get("message") or item.get("error")
    if "command" in item:
        name, arguments = "shell", {"command": item["command"]}
        output = item.get("aggregated_output", "")
    elif "changes" in item:
        name, arguments = "apply_patch", {"input": _patch(item["changes"])}
        output = item.get("stderr") or item.get("stdout") or status
    elif "agents_states" in item:
        name, arguments = as_text(item.get("tool")), {"message": item.get("prompt")}
        output = item["agents_states"]
    elif "tool" in item:  # of an MCP server, or of the program that runs Codex
        name = f"mcp__{item['server']}__{item['tool']}" if "server" in item else item["tool"]
        arguments = item.get("arguments", {})
        output = error or outcome.get("Ok", first(item, "result", "content_items"))
    else:
        return []
    failed, refused = bool(error) or status == "failed", status == "declined"
    code = item.get("exit_code")
    result = make.tool_result(call_id, output, failed=failed, refused=refused, exit_code=code)
    return [make.reply("", [make.tool_call(call_id, name, arguments)]), result]


def _patch(changes: Any) -> str:
    """A patch for `apply_patch`, from an event's changes. `codex exec --json` has only paths."""
    lines = ["*** Begin Patch"]
    by_path = [as_dict(change) | {"path": path} for path, change in as_dict(changes).items()]
    for change in by_path or objects(changes):
        kind = as_text(first(change, "type", "kind"))
        lines.append(f"*** {kind.title()} File: {as_text(change.get('path'))}")
        if target := as_text(change.get("move_path")):
            lines.append(f"*** Move to: {target}")
        if kind == "add":
            lines += (f"+{line}" for line in as_text(change.get("content")).splitlines())
        lines += as_text(change.get("unified_diff")).splitlines()
    return "\n".join([*lines, "*** End Patch"])
