"""A Strands `AgentResult`, with the summary of its metrics. It does not hold the question."""

from collections.abc import Iterator

from upriver._formats.assemble.spans.attributes import attributes_in
from upriver._formats.containers.container import RecordContainer, has_all
from upriver._formats.containers.transcript import run_of
from upriver._formats.io.documents import JsonDocument
from upriver._messages.message import ChatMessage, finish_reason
from upriver._messages.reading import read_message
from upriver._messages.usage import tokens_of
from upriver._model import Run
from upriver._text.json_values import Json, as_dict, as_id, nanoseconds, objects


def matches(record: Json) -> bool:
    return has_all(record, "stop_reason", "message")


def read(document: JsonDocument) -> Iterator[Run]:
    result = document.value
    metrics = as_dict(result.get("metrics"))
    cycles = objects(metrics.get("traces"))
    lines = document.lines_of_ids()
    messages: list[ChatMessage] = []
    for entry in sorted(_entries(cycles), key=lambda e: nanoseconds(e.get("start_time")) or 0):
        for message in read_message(entry["message"], "assistant"):
            message.line = lines.get(as_id(entry.get("id")), document.line)
            message.time = nanoseconds(entry.get("start_time"))
            messages.append(message)
    if not messages or messages[-1].role != "assistant":
        messages += read_message(as_dict(result["message"]), "assistant")
    messages[-1].finish = finish_reason(result["stop_reason"])
    run = run_of(messages, as_id(cycles[0].get("id")) if cycles else "")
    run.producer = "Strands Agents"
    run.attributes |= attributes_in(result)
    run.capture_hint = 'add "metrics": result.metrics.get_summary() to result.to_dict()'
    run.tokens = tokens_of(metrics.get("accumulated_usage")) or run.tokens
    if not cycles:
        run.gaps.append(f"the result holds only the last message; {run.capture_hint}")
    yield run


def _entries(traces: list[Json]) -> Iterator[Json]:
    """The nodes of the metrics' trace tree that hold a message."""
    for trace in traces:
        if type(trace.get("message")) is dict:
            yield trace
        yield from _entries(objects(trace.get("children")))


CONTAINER = RecordContainer("Strands AgentResult", matches, read)
