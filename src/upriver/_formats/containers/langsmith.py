"""LangSmith runs: a tree with `child_runs`, a flat export, or the posts and patches of a client."""

from collections.abc import Iterator
from typing import Any

from upriver._formats.containers.container import RecordContainer, has_any
from upriver._formats.io.documents import JsonDocument
from upriver._formats.span import Span
from upriver._messages.wrappers import sole
from upriver._model import Status
from upriver._text.json_values import Json, as_dict, as_id, as_text, first, nanoseconds, objects

_UUID_LENGTH = 36


def matches(record: Json) -> bool:
    return has_any(record, "run_type", "dotted_order")


def read(document: JsonDocument) -> Iterator[Span]:
    pending: list[tuple[Json, str, str]] = [(document.value, _trace_id(document.value), "")]
    while pending:
        run, trace, parent = pending.pop()
        span = _span(run, trace, parent)
        yield span
        pending += ((child, trace, span.id) for child in reversed(objects(run.get("child_runs"))))


def _trace_id(run: Json) -> str:
    """The id of the run's trace. `dotted_order` starts with the root run's time and id."""
    root = as_text(run.get("dotted_order")).partition(".")[0][-_UUID_LENGTH:]
    own = as_id(run.get("id")) if run.get("child_runs") else ""
    return as_id(run.get("trace_id")) or root or own


def _span(run: Json, trace: str, parent: str) -> Span:
    extra = as_dict(run.get("extra"))
    metadata = as_dict(extra.get("metadata"))
    attributes = {
        "span.type": run.get("run_type"),
        "input": _unless_hidden(run.get("inputs"), run),
        "output": sole(run.get("outputs") or None, "output"),
        "usage": run if first(run, "total_tokens", "prompt_tokens") else None,
        "model": metadata.get("ls_model_name"),
        "agent": metadata.get("lc_agent_name"),
        "tool_call_id": extra.get("tool_call_id"),
        "tools": as_dict(extra.get("invocation_params")).get("tools"),
        "tool.description": as_dict(run.get("serialized")).get("description"),
    }
    failed = run.get("error") or run.get("status") == "error"
    return Span(
        trace,
        as_id(first(run, "id", "run_id")),
        as_id(run.get("parent_run_id")) or parent,
        as_text(run.get("name")),
        nanoseconds(run.get("start_time")),
        nanoseconds(run.get("end_time")),
        {key: value for key, value in attributes.items() if value is not None},
        status=Status.ERROR if failed else Status.UNSET,
        message=as_text(run.get("error")),
        scope="langsmith",
        partial="run_type" not in run or run.get("operation") == "patch",
        # The run's own `session_id` is its project, so only the metadata's counts.
        resource={"langsmith.trace.session_name": run.get("session_name")} | metadata,
    )


def _unless_hidden(inputs: Any, run: Json) -> Any:
    """`inputs`, or None if they were hidden.

    Hidden inputs are written as `{}`, as are those of a tool with no parameters. Only the tool has
    outputs.
    """
    return None if inputs == {} and not run.get("outputs") else inputs


CONTAINER = RecordContainer("LangSmith runs", matches, read)
