"""SWE-agent's trajectories, `INSTANCE.traj`: `{trajectory, history, info}`.

`history` is the chat. Without function calling, a reply's `action` is the command that was parsed
from its text, and the result comes in the user's role. `trajectory` repeats the steps, and has the
last one's result. With retries, `attempts` has a trajectory for each.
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
_NOT_RUN = ("Your bash command contained syntax errors and was NOT executed",)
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
    history += _rest_of_chat(history, steps)
    lines += lines[-1:] * (len(history) - len(lines))
    waiting: list[Call] | None = None  # for their results; None before the first reply
    for message, line in zip(history, lines, strict=False):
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


def _rest_of_chat(history: list[Json], steps: list[Json]) -> list[Json]:
    """The messages for what `steps` has after the end of `history`, which may be empty."""
    rest: list[Json] = []
    replies = [each for each in history if _action(each) and not each.get("is_demo")]
    if replies:
        actions = [_action(step) for step in steps]
        if _action(replies[-1]) not in actions[len(replies) - 1 :]:
            return []
        last = actions.index(_action(replies[-1]), len(replies) - 1)
        if history[-1] is replies[-1]:
            rest.append({"role": "user", "content": steps[last].get("observation") or ""})
        steps = steps[last + 1 :]
    elif any(each.get("role") == "assistant" for each in history):
        return []
    elif steps and not history:
        prompt = objects(first(steps[0], "query", "messages"))
        rest += [each for each in prompt if each.get("role") in ("system", "user")][:2]
    for step in steps:
        rest.append({"role": "assistant", "content": step.get("response"), "action": _action(step)})
        rest.append({"role": "user", "content": step.get("observation") or ""})
    return rest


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
    results = [make.tool_result(each, text, refused=text.startswith(_NOT_RUN)) for each in ids]
    return results or make.pasted(text, "observation")


def is_side_file(file: Path) -> bool:
    """Whether `file` is a log or a list of predictions, which a run writes beside trajectories."""
    is_log = file.name.endswith((".trace.log", ".debug.log", ".info.log"))
    is_own = is_log or file.name in (*_RESULT_FILES, "run_batch.log", "run.log")
    return is_own and lies_beside(file, (file.name,), "*.traj", "*/*.traj", "../*/*.traj")


CONTAINER = FileContainer("SWE-agent trajectory", matches, read, is_side_file)
