import codecs
import gzip
import io
import json
import sys
from importlib import metadata
from types import SimpleNamespace

import pytest
from formats import story
from formats.exports import EXPORTS, dumped, protobuf
from formats.story import TOLD, lines, messages, one, otlp, runs, span, spans, told

from upriver._errors import InputError
from upriver._formats import read, read_chain
from upriver._formats.io import streams
from upriver._formats.reader import InputReader
from upriver._model import Run
from upriver._otlp.protobuf import to_json

TEXT = [name for name in EXPORTS if not name.endswith((".gz", ".pb"))]
SAVED = {
    "bom": lambda data: codecs.BOM_UTF8 + data,
    "utf-16": lambda data: data.decode().encode("utf-16"),
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "blank lines": lambda data: b"\n \n" + data.replace(b"\n", b"\n\n") + b"\n\n",
    "log lines": lambda data: b'[INFO] up\n{"level": "info"}\n' + data + b"\n{'bye': 1}\nDone.\n",
}


def refusal(data):
    with pytest.raises(InputError) as caught:
        runs(data)
    return str(caught.value)


@pytest.mark.parametrize("name", EXPORTS)
def test_every_container_tells_the_same_story(name):
    run = one(EXPORTS[name]())
    assert (told(run), run.tokens, run.gaps, run.file) == (TOLD, 300, [], "t.json")


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("name", TEXT)
def test_a_file_as_people_save_it(name, way):
    run = one(SAVED[way](EXPORTS[name]()))
    assert (told(run), run.tokens, run.gaps) == (TOLD, 300, [])


@pytest.mark.parametrize(
    "name", ["otlp.json", "otlp-base64.json", "otlp.pb", "jaeger.json", "console.txt"]
)
def test_ids_are_hex_however_they_were_written(name):
    run = one(EXPORTS[name]())
    assert (run.id, run.tool_calls[0].id) == (story.TRACE, "0000000000000002")


def test_protobuf_becomes_otlp_json():
    request = to_json(protobuf(otlp(spans())), "traces")
    first = request["resourceSpans"][0]["scopeSpans"][0]["spans"][0]
    assert (first["traceId"], first["parentSpanId"]) == (story.TRACE, "0000000000000063")


@pytest.mark.parametrize("name", ["otlp-indented.json", "otlp.jsonl", "console.txt", "spans.json"])
def test_a_step_knows_its_line(name):
    data = EXPORTS[name]()
    step = one(data).tool_calls[1]
    assert step.id.encode() in data.splitlines()[step.line - 1]


def test_a_transcript_step_has_the_line_of_its_message():
    data = b"[\n" + b",\n".join(map(dumped, messages("openai"))) + b"\n]"
    assert [step.line for step in one(data).tool_calls] == [4, 6]


def test_a_document_after_a_log_prefix():
    assert told(one(b"12:00:01 INFO export " + EXPORTS["otlp.json"]())) == TOLD


def test_a_batch_that_was_sent_twice_counts_once():
    run = one(EXPORTS["otlp.jsonl"]() * 2)
    assert (told(run), run.tokens) == (TOLD, 300)


def test_log_records_without_their_spans():
    assert told(one(lines(reversed(story.log_records())))) == TOLD


@pytest.mark.parametrize(
    "name", ["otlp.jsonl", "console.txt", "claude-code.jsonl", "langsmith.jsonl"]
)
def test_a_cut_last_record_is_a_gap(name):
    (gap,) = one(EXPORTS[name]()[:-30]).gaps[:1]
    assert "could not be read (the JSON is cut off)" in gap


def test_a_broken_line_in_the_middle_loses_only_itself():
    first, second, *rest = EXPORTS["otlp.jsonl"]().splitlines(keepends=True)
    run = one(first + second[:90] + b"\n" + b"".join(rest))
    assert len(run.tool_calls) == 2
    assert run.gaps[0].startswith("line 2 could not be read")


def test_a_lost_transcript_is_an_error_after_the_whole_ones(tmp_path):
    (tmp_path / "a").write_bytes(lines([messages("openai")] * 2)[:-9])
    found = read(str(tmp_path / "a"))
    assert told(next(found)) == TOLD
    with pytest.raises(InputError, match="line 2: the JSON is cut off"):
        next(found)


def test_nan_and_half_a_surrogate_pair():
    data = dumped(otlp(spans())).replace(b'"queued"', b'"queued \\ud83d"')
    assert one(data).tool_calls[1].output.text == "queued \ufffd"
    assert told(one(dumped(spans()).replace(b'"name"', b'"cost": NaN, "name"'))) == TOLD


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b" \n", "the file is empty"),
        (b"hello", "not a trace in any known format"),
        (b'{"name": "left-pad"}', "not a trace in any known format"),
        (b'{"resourceSpans": []}', "the export holds no spans"),
        (b'{"resourceSpans": [{"scopeSpans": 3}]}', "line 1: not valid OTLP"),
        (b'{"messages": []}', "the transcript has no messages"),
        (b'{"messages": [\n{"role": "user"},\n7]}', "line 3, message 2: a message must be"),
        (b'{"messages": [{"role": "wizard"}]}', "line 1, message 1: unknown role 'wizard'"),
        (b'{\n"messages": [}\n', "line 2: not valid JSON"),
        (b'[{"role": "user", "content": "caf\xe9"}]', "line 1: not UTF-8"),
        (b"\n\x12\x05ab", "not valid OTLP protobuf"),
        (b"PK\x03\x04....", "this is a zip archive"),
        (gzip.compress(b"[]" * 99)[:-9], "the gzip data is damaged"),
        (b"[" * 100_000, "the JSON is nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_clear_message(data, message):
    assert refusal(data).startswith(f"t.json: {message}")


def test_limits_on_size(monkeypatch):
    monkeypatch.setattr(streams, "MAX_DOCUMENT", 2**20)
    assert "unpacks to over the limit of 200 times its size" in refusal(
        gzip.compress(b"\n" * 2**24)
    )
    assert "line 1: this line is larger than the limit of 1 MiB" in refusal(b"x" * 2**21)
    assert "one document is larger" in refusal(b"[\n" + b"1,\n" * 2**20)


def test_a_large_file_gives_up_each_trace_once_it_is_complete(tmp_path):
    batches = [otlp([s | {"trace_id": f"{n:032x}"}]) for n in (1, 2, 3) for s in spans()]
    (tmp_path / "big").write_bytes(lines(batches))
    with open(tmp_path / "big", "rb") as stream:
        first = next(InputReader("big", read_chain).read(stream))
        assert len(first.spans) == len(spans())
        assert stream.tell() == len(lines(batches)) // 3


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(EXPORTS["otlp.json.gz"]())))
    assert [told(run) for run in read("-")] == [TOLD]


def test_traces_without_steps_are_dropped_unless_there_is_nothing_else():
    health = [span(7, {"http.route": "/up"}) | {"trace_id": n * 32} for n in "12"]
    assert one(otlp(health)).steps == []
    assert told(one(otlp(health + spans()))) == TOLD


def test_a_plugin_is_asked_only_about_unknown_files(monkeypatch):
    def mine(data, name):
        return [Run("mine")] if data.startswith(b"MINE") else None

    entry = SimpleNamespace(name="house format", load=lambda: mine)
    monkeypatch.setattr(
        metadata, "entry_points", lambda group: [entry] * (group == "upriver.readers")
    )
    run = one(b"MINE 1")
    assert (run.id, run.file, run.container) == ("mine", "t.json", "house format")
    assert "not a trace" in refusal(b"THEIRS")


def test_a_strands_result():
    said = messages("bedrock")[2:]
    children = [{"id": str(n), "start_time": 1.5 + n, "message": m} for n, m in enumerate(said)]
    result = {"message": said[-1], "stop_reason": "end_turn"}
    metrics = {"traces": [{"children": children}], "accumulated_usage": {"totalTokens": 300}}
    run = one(result | {"metrics": metrics})
    assert (told(run), run.tokens, run.gaps) == (TOLD | {"question": ""}, 300, [])
    assert "only the last message" in one(result).gaps[0]


@pytest.mark.parametrize("folder", ["producers", "wild", "reports"])
def test_traces_that_others_wrote(shared, folder):
    for case in json.loads((shared / folder / "expected.json").read_text(encoding="utf-8")):
        found = list(read(str(shared / folder / case["file"])))
        got = {
            "runs": len(found),
            "tool_calls": [step.name for run in found for step in run.tool_calls],
            "tokens": sum(run.tokens or 0 for run in found),
        }
        wanted = {key: got[key] if case.get(key) is None else case[key] for key in got}
        assert got == wanted, case["file"]


@pytest.mark.parametrize("count", [b"null", b'"0"', b"0.0"])
def test_protobufs_other_spellings_of_zero(count):
    run = one(EXPORTS["otlp.json"]().replace(b'Count": 0', b'Count": ' + count))
    assert (told(run), run.gaps) == (TOLD, [])


def test_a_span_without_an_id_is_not_passed_over_as_a_log_line():
    written = spans()
    del written[3]["span_id"]
    assert "in no known format" in one(written).gaps[0]


def test_two_hundred_levels_of_nesting_are_read():
    value = "deep"
    for _ in range(200):
        value = {"in": value}
    (step,) = one([span(1, {"tool.name": "t", "input": {}, "output": value})]).steps
    assert json.loads(step.output.text) == value
