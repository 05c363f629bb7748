"""The tools that a replay offers the model, and their descriptions as suspects."""

import json
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from typing import Any

from upriver._errors import InputError
from upriver._messages.requests import tools_of
from upriver._model import Content, Kind, Run, Step, Tool
from upriver._text.json_values import Json, as_dict, as_text
from upriver._text.lenient_json import parse
from upriver.why._replay.edits import FILLER, Edits

DESCRIPTION = "description:"  # starts the id of a description's step; the tool's name follows

_SCHEMA_DEPTH = 8
_JSON_TYPES = {bool: "boolean", int: "number", float: "number", dict: "object", list: "array"}


def read_tools(definitions: Any, file: str = "") -> list[Tool]:
    """The tools in a list of definitions in any API's shape. Raises InputError for all else."""
    if not isinstance(definitions, list | tuple):
        raise InputError("the tools are not a list of definitions", file=file)
    tools: dict[str, Tool] = {}
    for number, definition in enumerate(definitions, 1):
        if not (found := list(tools_of([definition]))):
            raise InputError("it has no name", file=file, place=f"tool definition {number}")
        for tool in found:
            if tools.setdefault(tool.name, tool) is not tool:
                cause = f"'{tool.name}' is defined twice"
                raise InputError(cause, file=file, place=f"tool definition {number}")
    return list(tools.values())


def has_definitions(run: Run) -> bool:
    """Whether the trace lists the tools that the model was offered, with their schemas."""
    return any(spec.parameters for spec in run.tools.values())


def offered_tools(
    run: Run, agent: str, needed: str = "", given: Sequence[Tool] | None = None
) -> list[Json]:
    """The definitions of `given`, or else of the tools that `agent` could call and of `needed`.

    Tools that only other agents called are left out. A missing schema is inferred from the calls.
    """
    calls = [step for step in run.steps if step.kind is Kind.TOOL]
    asked = [(call.tool, call.arguments) for message in run.messages for call in message.calls]
    # A retrieval that the program ran, and the model did not ask for, has a step but is no tool.
    pasted = {s.name for s in calls if not s.call_id and (asked or (s.history and run.messages))}
    examples: dict[str, dict[str, Any]] = {name: {} for name in run.tools}
    made = [(step.name, step.arguments) for step in calls if step.name not in pasted]
    for name, arguments in made + asked:
        examples.setdefault(name, {}).update(as_dict(parse(arguments.text)))
    if given is None:
        foreign = {step.name for step in calls} - {s.name for s in calls if s.agent == agent}
        names = dict.fromkeys([*(run.tools if has_definitions(run) else sorted(examples)), needed])
        given = [run.tools.get(n, Tool(n)) for n in names if n and n not in foreign]
    return [_definition(tool, examples.get(tool.name, {})) for tool in given]


def _definition(tool: Tool, example: Json) -> Json:
    schema = as_dict(parse(tool.parameters))
    known = schema.get("type", "object" if "properties" in schema else None) == "object"
    parameters = schema | {"type": "object"} if known else _schema(example)
    return {"name": tool.name, "description": tool.description, "parameters": parameters}


def _schema(example: Any, depth: int = _SCHEMA_DEPTH) -> Json:
    """A JSON Schema that `example` satisfies."""
    schema: Json = {"type": _JSON_TYPES.get(type(example), "string")}
    if not depth:
        return schema
    if isinstance(example, dict):
        schema["properties"] = {key: _schema(value, depth - 1) for key, value in example.items()}
    elif isinstance(example, list):
        schema["items"] = _schema(example[0] if example else "", depth - 1)
    return schema


def description_steps(tools: Iterable[Json], agent: str) -> Iterator[Step]:
    """A step for each tool that has a description, whose output is that text.

    If its parameters have descriptions too, the output is all of them as a JSON list.
    """
    for tool in tools:
        texts = [holder["description"] for holder in _described(tool)]
        if text := json.dumps(texts, ensure_ascii=False) if len(texts) > 1 else texts[0].strip():
            yield Step(
                DESCRIPTION + tool["name"], Kind.TOOL, tool["name"], agent, output=Content(text)
            )


def with_edits(tool: Json, edits: Edits) -> Json:
    """`tool` with its descriptions as `edits` has them. It stays on offer, with the same schema."""
    if (step := DESCRIPTION + tool["name"]) not in edits:
        return tool
    tool, text = deepcopy(tool), edits[step]
    holders = list(_described(tool))
    texts = json.loads(text) if text and len(holders) > 1 else [text or FILLER]
    for number, holder in enumerate(holders):
        holder["description"] = texts[number] if number < len(texts) else ""
    return tool


def _described(tool: Json) -> Iterator[Json]:
    """`tool`, and then each part of its schema that has a description."""
    yield tool
    stack = [tool["parameters"]]
    while stack:
        part = stack.pop()
        if as_text(as_dict(part).get("description")).strip():
            yield part
        if isinstance(part, dict | list):
            stack += reversed(part.values() if isinstance(part, dict) else part)
