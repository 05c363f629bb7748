import gzip
from importlib import metadata
from types import SimpleNamespace

import pytest
from formats.story import TOLD, lines, messages, one, otlp, refusal, span, spans, told

from upriver._errors import InputError
from upriver._formats import read, read_chain
from upriver._formats.reader import InputReader
from upriver._model import Run


def test_a_lost_transcript_is_an_error_after_the_whole_ones(tmp_path):
    (tmp_path / "a").write_bytes(lines([messages("openai")] * 2)[:-9])
    found = read(str(tmp_path / "a"))
    assert told(next(found)) == TOLD
    with pytest.raises(InputError, match="line 2: the JSON is cut off"):
        next(found)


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


def test_a_large_file_gives_up_each_trace_once_it_is_complete(tmp_path):
    batches = [otlp([s | {"trace_id": f"{n:032x}"}]) for n in (1, 2, 3) for s in spans()]
    (tmp_path / "big").write_bytes(lines(batches))
    with open(tmp_path / "big", "rb") as stream:
        first = next(InputReader("big", read_chain).read(stream))
        assert len(first.spans) == len(spans())
        assert stream.tell() == len(lines(batches)) // 3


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


def test_a_span_without_an_id_is_not_passed_over_as_a_log_line():
    written = spans()
    del written[3]["span_id"]
    assert "in no known format" in one(written).gaps[0]
