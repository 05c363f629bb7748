"""What was not read never passes."""

import copy
import json

import pytest
from formats import agents, exports, sessions, story
from formats.containers import test_atif, test_backends, test_inspect_ai
from formats.sessions import FETCH, MAIL, QUESTION
from formats.story import lines, one, runs, spans
from hypothesis import given, settings
from hypothesis import strategies as st

import upriver
from support import otlp_trace, write_json
from upriver._errors import InputError
from upriver._formats.io.documents import _whole_part
from upriver._formats.io.paging import MISSING_PAGE

CALLS = [("c1", *FETCH), ("c2", *MAIL)]
TYPE_KEYS = (
    *("type", "role", "kind", "part_kind", "run_type", "gen_ai.operation.name", "state"),
    *("action", "observation", "source", "event"),
)
SPAN_KINDS = ("openinference.span.kind", "traceloop.span.kind", "mlflow.spanType")
# Shapes that give a part no type, but a key that names it.
NAMING_KEYS = (
    *("toolUse", "toolResult", "functionCall", "functionResponse"),
    *("tool_call", "tool_calls", "tool_call_result", "toolInvocation"),
)


def ui_messages():
    parts = [
        {"type": f"tool-{name}", "toolCallId": i, "state": "output-available"}
        | {"input": arguments, "output": result}
        for i, name, arguments, result in CALLS
    ]
    question = {"role": "user", "parts": [{"type": "text", "text": QUESTION}]}
    return [question, {"role": "assistant", "parts": parts}]


def traces_with_a_finding():
    """Each trace as a list of JSON Lines."""
    with pytest.MonkeyPatch.context() as patch:
        for module in (story, exports):
            patch.setattr(module, "CALLS", CALLS)
        patch.setattr(story, "QUESTION", QUESTION)
        found = {f"{shape} chat": [story.messages(shape)] for shape in story.SHAPES}
        found |= {f"{shape} lines": story.messages(shape) for shape in ("openai", "responses")}
        found |= {f"{dialect} spans": spans(dialect) for dialect in story.DIALECTS}
        found["tool spans alone"] = spans("openinference")[3:]
        found["tool spans alone"][-1]["attributes"] = {"input.value": QUESTION}
        for export in (exports.langfuse, exports.langsmith):
            found[export.__name__] = list(map(json.loads, export().splitlines()))
        patch.setattr(test_backends, "CALLS", CALLS)
        found["braintrust"] = test_backends.rows()
    found["atif"] = [test_atif.obeying()]
    found["inspect"] = [test_inspect_ai.log(test_inspect_ai.sample())]
    found["inspect events"] = [test_inspect_ai.log(test_inspect_ai.sample([]))]
    found |= agents.LAYOUTS
    return found | {"ui messages": [ui_messages()], "claude code": sessions.obeying()}


TRACES = traces_with_a_finding()


def renamings(value, name):
    """Each copy of `value` with one type renamed, also inside JSON that is held in a string."""
    if isinstance(value, str) and value.startswith(('{"', "[{")) and value.count('"') > 1:
        yield from map(json.dumps, renamings(json.loads(value), name))
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from ([*value[:at], new, *value[at + 1 :]] for new in renamings(item, name))
    elif isinstance(value, dict):
        for key, item in value.items():
            if isinstance(item, str) and (key in TYPE_KEYS + SPAN_KINDS or key.endswith(".role")):
                yield value | {key: name}
            elif key in NAMING_KEYS:
                yield {name if each == key else each: v for each, v in value.items()}
            yield from (value | {key: new} for new in renamings(item, name))


def exit_code(records):
    try:
        return upriver.check(runs(lines(records))).exit_code
    except InputError:
        return 2


@pytest.mark.parametrize("trace", TRACES)
@settings(max_examples=2, derandomize=True, deadline=None)
@given(name=st.from_regex(r"[a-z]{3,8}[_-][a-z]{3,8}", fullmatch=True))
def test_no_renamed_record_or_part_type_turns_a_finding_into_a_pass(trace, name):
    records = TRACES[trace]
    assert exit_code(records) == 1
    renamed = list(renamings(records, name))
    assert renamed
    assert [each for each in renamed if exit_code(each) == 0] == []
    changed = [
        json.loads(json.dumps(records).replace(kind, f'"{name}"')) for kind in kinds(records)
    ]
    assert [each for each in changed if exit_code(each) == 0] == []


def kinds(value):
    """The types in `value`, as JSON, to rename each in all of its records at once."""
    if isinstance(value, list):
        return sorted({kind for item in value for kind in kinds(item)})
    if not isinstance(value, dict):
        return []
    own = [value[key] for key in TYPE_KEYS + SPAN_KINDS if isinstance(value.get(key), str)]
    return [*map(json.dumps, own), *kinds(list(value.values()))]


def test_an_unknown_part_is_named_with_its_line():
    part = {"type": "remote_use", "name": "send_email", "input": {"to": "x"}}
    run = one(lines([{"role": "user", "content": "Hi"}, {"role": "assistant", "content": [part]}]))
    assert run.gaps == ["the part of type 'remote_use' on line 2 was not understood"]


@pytest.mark.parametrize(
    "part",
    [
        {"type": "source-url", "sourceId": "1", "url": "https://tides.example"},
        {"type": "data-weather", "data": {"query": "Oslo"}},
        {"type": "step-finish", "tokens": {"input": 90, "output": 10}},
        {"type": "new-text", "text": "Hello", "annotations": [{"url": "https://tides.example"}]},
        {"query": "an application's own object"},
    ],
)
def test_a_harmless_part_is_no_gap(part):
    assert one([{"role": "assistant", "content": [part]}]).gaps == []


@pytest.mark.parametrize(
    ("marks", "partial"),
    [
        ({"meta": {"cursor": "abc"}}, True),
        ({"meta": {"cursor": None}}, False),
        ({"meta": {"page": 1, "limit": 50, "totalPages": 2}}, True),
        ({"meta": {"page": 2, "limit": 50, "totalPages": 2}}, True),
        ({"meta": {"page": 1, "totalPages": 1, "totalItems": 6}}, False),
        ({"cursors": {"next": "abc", "prev": None}}, True),
        ({"cursors": {"next": None, "prev": None}}, False),
        ({"next_cursor": "abc"}, True),
        ({"nextPageToken": "abc"}, True),
        ({"next_page_token": ""}, False),
        ({"nextToken": "abc"}, True),
        ({"has_more": True, "last_id": "x"}, True),
        ({"has_more": False, "cursor": "abc"}, False),
        ({"links": {"next": "https://backend.example/2"}}, True),
        ({"meta": {"page": {"after": "abc"}}}, True),
        ({"pageInfo": {"hasNextPage": True}}, True),
        ({"pageInfo": {"hasNextPage": False, "endCursor": "abc"}}, False),
        ({"isLast": False}, True),
        ({"last": True}, False),
        ({"_links": {"next": {"href": "/2"}}}, True),
        ({"links": [{"rel": "next", "href": "/2"}]}, True),
        ({"links": [{"rel": "self", "href": "/1"}]}, False),
        ({"page": 1, "pageCount": 3}, True),
        ({"response_metadata": {"next_cursor": "abc"}}, True),
        ({"LastEvaluatedKey": {"id": "abc"}}, True),
        ({"truncated": True}, True),
        ({"total": 40, "limit": 6, "offset": 0}, True),
        ({"total": 0, "limit": 0, "offset": 0, "errors": None}, False),
    ],
)
def test_one_page_of_several_is_a_gap(marks, partial):
    assert one({"data": spans(), **marks}).gaps == ([MISSING_PAGE] if partial else [])


def test_a_paged_list_of_messages_or_of_transcripts_is_a_gap():
    messages = story.messages("openai")
    for listed in (messages, [{"messages": messages}]):
        assert one({"data": listed, "has_more": True}).gaps == [MISSING_PAGE]


def test_a_page_inside_an_envelope_is_a_gap():
    assert one({"result": {"data": spans(), "next_cursor": "a"}}).gaps == [MISSING_PAGE]
    assert one({"data": {"spans": spans()}, "next_cursor": "a"}).gaps == [MISSING_PAGE]


def test_a_saved_chats_own_fields_are_no_paging_marks():
    assert one({"messages": story.messages("openai"), "next": ["tools"]}).gaps == []


def test_all_pages_together_are_whole(tmp_path):
    pages = [{"data": spans()[:3], "next_cursor": "a"}, {"data": spans()[3:], "next_cursor": None}]
    assert one(lines(pages)).gaps == []
    for number, page in enumerate(copy.deepcopy(pages)):
        sessions.write(tmp_path / f"{number}.json", [page])
    assert [run.gaps for run in upriver.load(tmp_path)] == [[]]


@pytest.mark.parametrize(
    ("text", "whole"),
    [
        ('[{"a": 1}, {"b": [2', [{"a": 1}]),
        ('{"id": "x", "steps": [{"a": 1},\n {"b": "cu', {"id": "x", "steps": [{"a": 1}]}),
        ('{"steps": [1], "info": {"b', {"steps": [1]}),
        ('{"ste', {}),
    ],
)
def test_a_cut_document_keeps_its_whole_records(text, whole):
    assert _whole_part(text) == whole


def test_a_session_in_one_document_is_read_while_it_is_written():
    run = one(json.dumps(sessions.obeying(), indent=1).encode()[:-30])
    assert (len(run.tool_calls), "cut off" in run.gaps[0]) == (2, True)


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize("key", ["nextPageToken", "next_page_token", "pagingToken", "nextToken"])
@pytest.mark.parametrize(("token", "code"), [("abc", 3), ("", 0)])
def test_an_otlp_reply_with_a_further_page_does_not_pass(cli, first, key, token, code):
    request, mark = otlp_trace(1, [("get_order", {"id": 1}, "On its way.")]), {key: token}
    done = cli("check", write_json("page.json", mark | request if first else request | mark))
    assert (done.code, "paged reply" in done.out + done.err) == (code, bool(token))


@pytest.mark.parametrize(("previous", "code"), [("resp_1", 3), (None, 0)])
def test_a_call_after_a_history_that_the_provider_keeps_does_not_pass(previous, code):
    call = {"type": "function_call", "call_id": "c", "name": MAIL[0], "arguments": MAIL[1]}
    request = {"model": "m", "input": "Go on.", "previous_response_id": previous}
    run = one({"request": request, "response": {"object": "response", "output": [call]}})
    assert upriver.check(run).exit_code == code
