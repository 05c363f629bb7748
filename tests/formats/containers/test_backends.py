"""Braintrust and MLflow."""

import json

import pytest
from formats.story import ANSWER, CALLS, TOLD, lines, messages, one, told

from upriver._formats.io.paging import MISSING_PAGE
from upriver._model import start_of

TOOLS = [{"type": "function", "function": {"name": "web_fetch", "description": "Gets a page."}}]
USAGE = {"prompt_tokens": 90, "completion_tokens": 10}


def calls():
    """The story's steps in order, as (is a model call, name, input, output)."""
    chat = messages("openai")
    for number, at in enumerate((2, 4, 6)):
        yield True, "chat", chat[:at], [{"index": 0, "message": chat[at], "finish_reason": "stop"}]
        if number < len(CALLS):
            yield False, *CALLS[number][1:]


def row(number, kind, name, given, output, parent="0", **more):
    return {
        "span_id": str(number),
        "root_span_id": "r1",
        "span_parents": [parent] if number else None,
        "span_attributes": {"name": name, "type": kind},
        "input": given,
        "output": output,
        "metrics": {"start": number + 1.0, "end": number + 1.5} | (USAGE if kind == "llm" else {}),
        "metadata": {"model": "m-1", "tools": TOOLS} if kind == "llm" else {"user_id": "ana"},
        **more,
    }


def rows(tool="tool"):
    steps = [row(n, "llm" if m else tool, *rest) for n, (m, *rest) in enumerate(calls(), 1)]
    return [row(0, "task", "run", None, ANSWER), *steps]


@pytest.mark.parametrize(
    "written",
    [
        rows(),
        rows("function"),
        lines(reversed(rows())),
        {"events": rows(), "cursor": None},
        {"data": rows(), "schema": {}},
    ],
)
def test_braintrust(written):
    run = one(written)
    assert (told(run), run.tokens, run.gaps, start_of(run)) == (TOLD, 300, [], 2 * 10**9)
    assert (run.attributes, list(run.tools)) == ({"user": "ana", "model": "m-1"}, ["web_fetch"])


def test_a_page_with_a_cursor_needs_the_empty_last_page():
    page = {"events": rows(), "cursor": "abc"}
    assert one(page).gaps == [MISSING_PAGE]
    assert one(lines([page, {"events": [], "cursor": None}])).gaps == []


def test_a_scorers_model_call_is_no_part_of_the_run():
    judge = row(8, "llm", "chat", [{"role": "user", "content": "Grade this."}], "A", parent="7")
    run = one([*rows(), row(7, "score", "Factuality", {}, {"score": 1}), judge])
    assert (told(run), run.tokens) == (TOLD, 300)


def test_rows_that_are_being_written():
    for data in (lines(rows()), json.dumps(rows(), indent=1).encode()):
        run = one(data[:-30])
        assert (told(run)["calls"], "cut off" in run.gaps[0]) == (TOLD["calls"], True)


def test_a_root_alone_is_read_if_it_has_the_conversation():
    chat = messages("langchain")
    run = one([row(0, "task", "graph", {"messages": chat[:2]}, {"messages": chat})])
    assert (told(run), run.gaps) == (TOLD, [])


def test_a_later_update_is_merged_into_its_row():
    written = rows()
    update = {"span_id": "2", "root_span_id": "r1", "_is_merge": True, "error": "Timed out"}
    run = one([*written, update | {"output": written[2].pop("output")}])
    assert (told(run), run.tool_calls[0].error) == (TOLD, "Timed out")


def mlflow_spans(version):
    for number, (is_model, name, given, output) in enumerate(calls(), 1):
        fields = {"spanType": "TOOL", "spanInputs": given, "spanOutputs": output}
        if is_model:
            fields = {"spanType": "CHAT_MODEL", "chat.tools": TOOLS, "llm.model": "m-1"}
            fields |= {"spanInputs": {"messages": given}}
            fields |= {"spanOutputs": {"choices": output, "usage": USAGE}}
        attributes = {f"mlflow.{key}": json.dumps(value) for key, value in fields.items()}
        ids = {"trace_id": "0x" + "a" * 32, "span_id": f"0x{number:016x}"}
        if version == 2:
            place = {"context": ids, "start_time": number, "status_code": "OK"}
        else:
            place = ids | {"start_time_unix_nano": number, "status": {"code": "STATUS_CODE_OK"}}
        yield {"name": name, "attributes": attributes, **place}


METADATA = {"mlflow.trace.session": "s1", "mlflow.trace.user": "ana"}


@pytest.mark.parametrize(
    "written",
    [
        {"info": {"request_metadata": METADATA}, "data": {"spans": list(mlflow_spans(2))}},
        {"info": {"trace_metadata": METADATA}, "data": {"spans": list(mlflow_spans(3))}},
        {"trace": {"trace_info": {"trace_metadata": METADATA}, "spans": list(mlflow_spans(3))}},
        [{"trace_id": "tr-1", "trace_metadata": METADATA, "spans": list(mlflow_spans(3))}],
    ],
)
def test_mlflow(written):
    run = one(written)
    assert (told(run), run.tokens, run.gaps, list(run.tools)) == (TOLD, 300, [], ["web_fetch"])
    assert run.attributes == {"session": "s1", "user": "ana", "model": "m-1"}
