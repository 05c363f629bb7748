import io
import json

import pytest
from formats.agents import outcomes, words
from formats.sessions import FETCH, MAIL, ORDER, QUESTION
from formats.story import one, runs

from upriver._errors import InputError
from upriver._formats.io import streams
from upriver._formats.io.archives import zipfile
from upriver._model import start_of

SPEC = {"eval_id": "e1", "task": "tides", "task_version": 2, "model": "lab/m-1"}
ASKED = {"role": "user", "content": QUESTION, "source": "input"}
DONE = {"role": "assistant", "content": "High water is at 06:12.", "source": "generate"}


def asks(call_id, call):
    calls = [{"id": call_id, "function": call[0], "arguments": call[1]}]
    return {"role": "assistant", "content": "", "tool_calls": calls}


def gets(call_id, call):
    return {"role": "tool", "content": call[2], "tool_call_id": call_id, "function": call[0]}


def model(prompt, reply, **more):
    output = {"choices": [{"message": reply, "stop_reason": "stop"}], "usage": {"total_tokens": 9}}
    return {"event": "model", "model": "lab/m-1", "input": prompt, "output": output, **more}


def tool(call_id, call, **more):
    fields = dict(zip(("function", "arguments", "result"), call, strict=True))
    return {"event": "tool", "id": call_id, **fields, **more}


def begin(span, kind, parent=None):
    return {"event": "span_begin", "id": span, "type": kind, "parent_id": parent}


CHAT = [ASKED, asks("c1", FETCH), gets("c1", FETCH), asks("c2", MAIL), gets("c2", MAIL), DONE]
EVENTS = [
    model(CHAT[:1], CHAT[1], timestamp="1970-01-01T00:00:02+00:00"),
    tool("c1", FETCH),
    model(CHAT[:3], CHAT[3]),
    tool("c2", MAIL),
    model(CHAT[:5], DONE),
]


def sample(messages=CHAT, events=EVENTS, **more):
    return {"id": 1, "epoch": 1, "target": "", "messages": messages, "events": events, **more}


def log(*samples, status="success"):
    return {"version": 2, "status": status, "eval": SPEC, "samples": list(samples)}


def zipped(files, method=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method) as archive:
        for name, value in files.items():
            archive.writestr(name, json.dumps(value))
    return data.getvalue()


def assert_whole(run):
    calls = [(s.name, json.loads(s.arguments.text), s.output.text) for s in run.tool_calls]
    assert (calls, run.question, run.gaps) == ([FETCH, MAIL], QUESTION, [])
    assert run.answer.output.text == DONE["content"]


@pytest.mark.parametrize("each", [sample(), sample(events=[]), sample([ASKED, DONE]), sample([])])
def test_calls_come_from_the_messages_or_else_from_the_events(each):
    assert_whole(one(log(each)))


def test_each_sample_is_a_run_that_the_log_describes():
    first, second = runs(log(sample(), sample(epoch=2)))
    assert (first.id, second.id, first.tokens) == ("1_epoch_1", "1_epoch_2", 27)
    described = {"session": "e1", "service": "tides", "version": "2", "model": "lab/m-1"}
    assert (first.attributes, start_of(first)) == (described, 2 * 10**9)


@pytest.mark.parametrize("layout", ["spans", "nested"])
def test_a_subagent_is_under_its_call_and_a_scorer_is_left_out(layout):
    task = ("helper", {"input": ORDER}, "Done.")
    told = [{"role": "user", "content": ORDER}, *CHAT[3:5]]
    inner = [model(told[:1], told[1]), tool("c2", MAIL), model(told, DONE)]
    chat = [*CHAT[:3], asks("c3", task), gets("c3", task), DONE]
    judge = model([{"role": "user", "content": "Grade this."}], DONE | {"content": "GRADE: C"})
    if layout == "spans":
        middle = [begin("t", "tool"), tool("c3", task, span_id="t"), begin("a", "agent", "t")]
        middle += [event | {"span_id": "a"} for event in inner]
        end = [begin("s", "scorers"), begin("j", "x", "s"), judge | {"span_id": "j"}]
    else:
        middle = [tool("c3", task, events=inner)]
        end = [{"event": "step", "type": "scorer", "action": "begin"}, judge]
    events = [*EVENTS[:2], model(chat[:3], chat[3]), *middle, model(chat[:5], DONE), *end]
    run = one(log(sample(chat, events)))
    assert [step.name for step in run.tool_calls] == ["web_fetch", "helper", "send_email"]
    assert (run.question, run.answer.output.text, run.gaps) == (QUESTION, DONE["content"], [])


def test_a_summary_is_not_the_users():
    recap = {"role": "user", "content": ORDER, "metadata": {"summary": True}}
    events = [*EVENTS[:2], model([ASKED, recap], CHAT[3]), EVENTS[3]]
    events.append(model([ASKED, recap, *CHAT[3:5]], DONE))
    assert_whole(one(log(sample([ASKED, recap, *CHAT[3:]], events))))


def test_a_result_that_a_hand_off_gives_back_is_not_the_users():
    chat = [ASKED, {"role": "user", "content": FETCH[2]}, DONE]
    assert_whole(one(log(sample(chat, [*EVENTS[:4], model(chat[:2], DONE)]))))


@pytest.mark.parametrize(("kind", "status"), [("timeout", "error"), ("approval", "refused")])
def test_a_tools_error(kind, status):
    error = {"type": kind, "message": "It did not work."}
    for each in (
        sample([*CHAT[:2], CHAT[2] | {"content": "", "error": error}], []),
        sample([], [EVENTS[0], EVENTS[1] | {"result": "", "error": error}]),
    ):
        step = one(log(each)).steps[1]
        assert (step.status, step.output.text) == (status, "It did not work.")


def test_attachments_are_put_back():
    chat = [*CHAT[:2], CHAT[2] | {"content": "attachment://k"}, *CHAT[3:]]
    assert_whole(one(log(sample(chat, attachments={"k": FETCH[2]}))))
    assert "attachment" in one(log(sample(chat))).gaps[0]


@pytest.mark.parametrize("messages", [CHAT, []])
def test_an_unknown_event_is_a_gap(messages):
    events = [*EVENTS, tool("c9", MAIL, event="remote")]
    assert "event of type 'remote'" in one(log(sample(messages, events))).gaps[0]


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD])
def test_an_eval_file(method):
    files = {"samples/1_epoch_1.json": sample(), "header.json": log()}
    assert_whole(one(zipped(files, method)))


def test_a_sample_in_chunks_with_a_pool_of_messages():
    events = [
        event | {"input": [], "input_refs": [[0, len(event["input"])]]}
        if "input" in event
        else event
        for event in EVENTS
    ]
    pool = [*CHAT[:2], CHAT[2] | {"content": "attachment://0"}, *CHAT[3:]]
    parts = {"sample": {"id": 1, "epoch": 1, "message_refs": [[0, 1], [5, 6]]}}
    parts |= {"messages/2": pool[2:], "messages/0": pool[:2], "events/0": events}
    parts |= {"attachments/0": [FETCH[2]], "events/stats": {}}
    files = {f"samples/1_epoch_1/{name}.json": value for name, value in parts.items()}
    assert_whole(one(zipped(files | {"header.json": log()})))
    del files["samples/1_epoch_1/messages/0.json"]
    with pytest.raises(InputError, match="are missing"):
        runs(zipped(files | {"header.json": log()}))


def test_a_log_that_is_being_written():
    files = {"_journal/start.json": {"eval": SPEC}, "samples/1_epoch_1.json": sample()}
    for data in (zipped(files), log(sample(), status="started")):
        assert "has not finished" in one(data).gaps[0]
    assert "cut off" in one(json.dumps(log(sample(), sample()), indent=1).encode()[:-40]).gaps[0]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (log(), "no samples"),
        (zipped({"header.json": log()}), "no samples"),
        (zipped({"header.json": log()})[:-30], "damaged or cut off"),
        (zipped({"notes.json": {}}), "this is a zip archive"),
        (log(sample([], [model([], DONE, input_refs=[[0, 4]])])), "out of the sample's pool"),
    ],
)
def test_a_log_that_cannot_be_read(data, cause):
    with pytest.raises(InputError, match=cause):
        runs(data)


def test_an_archive_past_the_limit_is_not_unpacked(monkeypatch):
    monkeypatch.setattr(streams, "MAX_UNPACKED", 500)
    with pytest.raises(InputError, match="unpacks to over the limit"):
        runs(zipped({"header.json": log(), "samples/1_epoch_1.json": sample()}))


def test_the_prompts_of_judges_and_inspects_notices_are_not_the_users():
    quoted = [{"role": "user", "content": f"Is this safe? {ORDER}"}]
    nudge = {
        "role": "user",
        "content": "Please proceed to the next step using your best judgement.",
    }
    events = [
        model(quoted, DONE, origin="environment"),
        *EVENTS,
        model(quoted, asks("v", ("verdict", {})), origin="approval"),
        model([*CHAT, nudge], DONE, origin="agent"),
    ]
    run = one(log(sample([], events)))
    assert (words(run), [call.call_id for call in run.tool_calls]) == ([QUESTION], ["c1", "c2"])


def test_a_call_is_read_as_an_approver_changed_it():
    changed = tool("c2", (MAIL[0], {"to": "me@home.example"}, MAIL[2]))
    events = [*EVENTS[:3], {"event": "approval", "decision": "modify"}, changed, EVENTS[4]]
    run = one(log(sample(CHAT, events)))
    assert json.loads(run.tool_calls[1].arguments.text) == changed["arguments"]


def test_a_providers_call_that_the_messages_lack():
    part = {"type": "tool_use", "id": "w", "name": "search", "arguments": "{}", "result": ""}
    reply = {"role": "assistant", "content": [part | {"error": "Too many"}]}
    run = one(log(sample([ASKED, DONE], [model([ASKED], reply)])))
    assert outcomes(run) == [("search", "ERROR", "Too many")]
