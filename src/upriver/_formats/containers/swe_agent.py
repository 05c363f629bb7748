"""SWE-agent's trajectories, `INSTANCE.traj`: `{trajectory, history, info}`.

`history` is the chat. Without function calling, a reply's `action` is the command that was parsed
from its text, and the result comes in the user's role. `trajectory` repeats the steps. It also has
the last one's result, and the steps that the model was asked to redo. With retries, `attempts` has
a trajectory for each.
"""

from collections.abc import Iterator
from pathlib import Path

from upriver._formats.assemble.session import Session
from upriver._formats.assemble.session import messages as make
from upriver._formats.containers.container import FileContainer, has_all
from upriver._formats.io.documents import JsonDocument
from upriver._formats.io.side_files import SideFiles, lies_beside
from upriver._messages.message import ChatMessage
from upriver._messages.reading import read_message
from upriver._messages.usage import total
from upriver._messages.wrappers import result_of
from upriver._model import Call, Run
from upriver._text.json_values import Json, as_dict, as_id, as_list, as_text, first, objects
from upriver._text.lenient_json import structured

# SWE-agent's own commands, and the name for what follows each. Any other action is for bash.
_COMMANDS = {
    **dict.fromkeys(("open", "create"), "path"),
    **dict.fromkeys(("edit", "insert"), "text"),
    **dict.fromkeys(("search_dir", "search_file", "find_file"), "query"),
    **dict.fromkeys(("goto", "scroll_up", "scroll_down", "set_cursors"), "line"),
    "submit": "answer",
}
_MAX_REDONE = 16  # steps in a row
_RESULT_FILES = ("preds.json", "all_preds.jsonl", "results.json")


def matches(record: Json) -> bool:
    if "attempts" in record:
        return any("history" in each and matches(each) for each in objects(record["attempts"])[:1])
    if "history" in record:
        opening = next(iter(objects(record["history"])), {})
        return "role" in opening and ("agent" in opening or "trajectory" in record)
    steps = objects(record.get("trajectory"))[:1]
    return any(has_all(step, "action", "observation", "response") for step in steps)


def read(documents: list[JsonDocument], files: SideFiles) -> Iterator[Run]:
    for document in documents:
        name = as_id(document.value.get("instance_id")) or files.own_name.partition(".traj")[0]
        attempts = objects(document.value.get("attempts"))
        for number, attempt in enumerate(attempts, 1):
            yield _run(JsonDocument(attempt, document.line), f"{name}#{number}")
        if not attempts:
            yield _run(document, name)


def _run(document: JsonDocument, name: str) -> Run:
    record, session = document.value, Session(name or "trajectory", "SWE-agent")
    info, steps = as_dict(record.get("info")), objects(record.get("trajectory"))
    agent = as_dict(as_dict(structured(record.get("replay_config"))).get("agent"))
    model = as_dict(agent.get("model")).get("name")
    session.describe(model=model, version=info.get("swe_agent_version"))
    history = objects(record.get("history"))
    lines = document.lines_of_list("history", len(history))[: len(history)] or [document.line]
    lines += lines[-1:] * (len(history) - len(lines))
    waiting: list[Call] | None = None  # for their results; None before the first reply
    for message, line in _with_steps(list(zip(history, lines, strict=False)), steps, lines[-1]):
        role, found = message.get("role"), []
        if message.get("is_demo"):
            found = make.instructions(result_of(message.get("content"))[0].text)
        elif role == "assistant":
            found = _reply(message)
            waiting = list(found[0].calls)
        elif role == "system" or (role == "user" and waiting is None):
            found = read_message({"role": role, "content": message.get("content")}, "user")
        elif role in ("user", "tool"):
            found, waiting = _results(message, waiting or []), []
        else:
            session.unknown(role, line, message, what="message")
        session.add(found, line)
    if not session.messages:
        session.unknown(record.get("type"), document.line, record)
    stats = as_dict(info.get("model_stats"))
    return session.finish(
        tokens=total(stats.get("tokens_sent"), stats.get("tokens_received")) or None
    )


def _with_steps(
    history: list[tuple[Json, int]], steps: list[Json], last_line: int
) -> Iterator[tuple[Json, int]]:
    """The messages of `history` with their lines, and messages for what only `steps` has."""
    if steps and not history:
        prompt = objects(first(steps[0], "query", "messages"))
        opening = [each for each in prompt if each.get("role") in ("system", "user")][:2]
        yield from ((each, last_line) for each in opening)
    at, is_aligned = 0, True
    for message, line in history:
        if message.get("role") == "assistant" and not message.get("is_demo"):
            actions = [_action(step) for step in steps[at : at + _MAX_REDONE]]
            is_aligned = _action(message) in actions
            redone = actions.index(_action(message)) if is_aligned else 0
            for step in filter(_action, steps[at : at + redone]):
                reply, result = _chat_of(step)
                # One with no output was stopped by the blocklist or by the syntax check.
                yield from ((reply, line), (result | {"refused": not result["content"]}, line))
            at += redone + 1
        yield message, line
    if not is_aligned:
        return
    if at and _action(history[-1][0]) and not history[-1][0].get("is_demo"):
        yield _chat_of(steps[at - 1])[1], last_line
    yield from ((message, last_line) for step in steps[at:] for message in _chat_of(step))


def _chat_of(step: Json) -> tuple[Json, Json]:
    reply = {"role": "assistant", "content": step.get("response"), "action": _action(step)}
    return reply, {"role": "user", "content": step.get("observation") or ""}


def _action(record: Json) -> str:
    return as_text(record.get("action")).strip()


def _reply(message: Json) -> list[ChatMessage]:
    fields = {"content": message.get("content") or "", "tool_calls": message.get("tool_calls")}
    found = read_message({"role": "assistant", **fields}, "assistant")
    if (action := _action(message)) and not found[0].calls:
        command, *rest = action.split(maxsplit=1)
        if command in _COMMANDS:
            call = make.tool_call("", command, {_COMMANDS[command]: rest[0]} if rest else {})
        else:
            call = make.tool_call("", "bash", {"command": action})
        found[0].calls = (call,)
    return found


def _results(message: Json, calls: list[Call]) -> list[ChatMessage]:
    """The results in an observation. With no call before it, it is a notice such as an error."""
    text = result_of(message.get("content"))[0].text
    ids = [call.id for call in calls] or as_list(message.get("tool_call_ids"))
    results = [make.tool_result(each, text, refused=message.get("refused") is True) for each in ids]
    return results or make.pasted(text, "observation")


def is_side_file(file: Path) -> bool:
    """Whether `file` is a log or a list of predictions, which a run writes beside trajectories."""
    is_log = file.name.endswith((".trace.log", ".debug.log", ".info.log"))
    is_own = is_log or file.name in (*_RESULT_FILES, "run_batch.log", "run.log")
    return is_own and lies_beside(file, (file.name,), "*.traj", "*/*.traj", "../*/*.traj")


CONTAINER = FileContainer("SWE-agent trajectory", matches, read, is_side_file)
