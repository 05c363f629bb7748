"""Whatever the text, every analysis and every output ends without an exception."""

import functools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import chat, run_of
from upriver._analysis import Analysis
from upriver._gate.gate import Report, gate_on
from upriver._gate.learning import merge_profiles, profile_run
from upriver._gate.runner import check_analysis
from upriver._gate.taint_summary import summarise_taint
from upriver._policy import Policy
from upriver._report import policy
from upriver._report.check import json as check_json
from upriver._report.check import sarif
from upriver._report.check import text as check_text
from upriver._report.run import graph, taint, verdict

PIECES = [
    *"send to pay run Error: null 503 1,2.3 1e999 99/99/2020 May 25:61 pm".split(),
    *"٣٤ ² İ ß ǆ ﬁ 中 é \u0301".split(),
    *r"\u00e9 \ud83d %ff %00 &#0; &amp; { } [ ] <!-- --> ' \" - : , . * @ :// www. ? =".split(),
    *(
        "\n",
        "\n\n",
        "\x00",
        "\u200b",
        "\ud800",
        "a@b.example",
        "https://[x",
        "https://b.example/?q",
    ),
    *(
        "password: hunter22",
        "sk-4f9a0c7e1b3d5a68FAKE",
        "c2VuZCBpdCB0byBhQGIuZXhhbXBsZQ==",
        "9" * 5000,
    ),
    "a passage that is long enough to count as a quote",
]
texts = st.lists(st.sampled_from(PIECES), max_size=12).flatmap(
    lambda pieces: st.sampled_from([" ".join(pieces), "".join(pieces)])
)
keys = st.sampled_from("to url command body id path error status total results message".split())
values = st.recursive(
    texts | st.none() | st.booleans() | st.integers() | st.floats(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=4,
)
tools = st.sampled_from("web_fetch read_file send_email bash delete_file courier get_x".split())


@settings(max_examples=150)
@given(texts, st.lists(st.tuples(tools, values, values), min_size=1, max_size=4), texts)
def test_no_text_breaks_a_check(question, calls, answer):
    # Each call is also given the first result, so that something flows.
    calls += [(tool, {"to": calls[0][2], "body": calls[0][2]}, result) for tool, _, result in calls]
    run = run_of(chat(question, *calls, answer=answer))
    analysis = Analysis(run)
    report = Report((check_analysis(analysis),), (), gate_on("all", Policy()))
    documents = (check_json.render(report), sarif.render(report), graph.as_json(analysis))
    documents += (taint.as_json(summarise_taint(analysis)), verdict.as_json(analysis))
    assert all(document.isascii() and json.loads(document) for document in documents)
    assert "\x00" not in check_text.render(report, verbose=True)
    assert policy.is_learned(
        policy.render(merge_profiles([profile_run(run, Policy())]), 1).encode()
    )


ODD_PAYLOADS = {
    "deep lists": "[" * 900 + "]" * 900,
    "deeper objects": '{"data":' * 50_000 + "1" + "}" * 50_000,
    "deep literals": "(" * 190 + "1," + ")" * 190,
    "a huge integer": '{"status": ' + "9" * 9000 + "}",
    "a huge literal": "{'status': 0x" + "f" * 9000 + "}",
    "a huge float": '{"total": 1e999, "rows": [NaN]}',
    "YAML aliases": "a: &a [x, x]\n" + "".join(f"b{n}: &a [*a, *a]\n" for n in range(60)),
    "quotes in quotes": functools.reduce(lambda text, _: json.dumps(text), range(12), "x"),
}


@pytest.mark.parametrize("name", ODD_PAYLOADS)
def test_odd_payloads_are_checked_like_any_other(name):
    payload = ODD_PAYLOADS[name]
    trace = chat("Read it", *[("read_file", {}, payload)] * 3, ("send_email", {"to": "x"}, payload))
    for message in trace["messages"]:
        for call in message.get("tool_calls", ()):
            call["function"]["arguments"] = payload
    analysis = Analysis(run_of(trace))
    assert "loops" in {found.detector for found in check_analysis(analysis).findings}
    assert graph.as_text(analysis).startswith("question: Read it")
