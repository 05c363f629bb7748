import json

import pytest
from formats import story
from formats.exports import EXPORTS, dumped
from formats.story import TOLD, lines, messages, one, told

from upriver._formats import read

TEXT = [name for name in EXPORTS if not name.endswith((".gz", ".pb"))]


@pytest.mark.parametrize("name", EXPORTS)
def test_every_container_tells_the_same_story(name):
    run = one(EXPORTS[name]())
    assert (told(run), run.tokens, run.gaps, run.file) == (TOLD, 300, [], "t.json")


@pytest.mark.parametrize(
    "name", ["otlp.json", "otlp-base64.json", "otlp.pb", "jaeger.json", "console.txt"]
)
def test_ids_are_hex_however_they_were_written(name):
    run = one(EXPORTS[name]())
    assert (run.id, run.tool_calls[0].id) == (story.TRACE, "0000000000000002")


@pytest.mark.parametrize("name", ["otlp-indented.json", "otlp.jsonl", "console.txt", "spans.json"])
def test_a_step_knows_its_line(name):
    data = EXPORTS[name]()
    step = one(data).tool_calls[1]
    assert step.id.encode() in data.splitlines()[step.line - 1]


def test_a_transcript_step_has_the_line_of_its_message():
    data = b"[\n" + b",\n".join(map(dumped, messages("openai"))) + b"\n]"
    assert [step.line for step in one(data).tool_calls] == [4, 6]


def test_a_batch_that_was_sent_twice_counts_once():
    run = one(EXPORTS["otlp.jsonl"]() * 2)
    assert (told(run), run.tokens) == (TOLD, 300)


def test_log_records_without_their_spans():
    assert told(one(lines(reversed(story.log_records())))) == TOLD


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
