"""`graph`, `taint` and `verdict` on step lists."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import ROOT, run_of, write_json
from upriver._analysis import Analysis
from upriver._analysis.propagation import tainted_steps

CONTAMINATED = ROOT / "samples/contaminated_trace.json"
CLEAN = ROOT / "samples/clean_trace.json"


def step(name, kind="reason", output="", references=(), status="ok", **more):
    return {
        "id": name,
        "kind": kind,
        "name": "lookup",
        "status": status,
        "output": output,
        "references": list(references),
        **more,
    }


def steps(*listed):
    return {"question": "q", "steps": list(listed)}


def test_graph_listing(cli):
    assert cli("graph", CONTAMINATED) == (0, """\
question: Which region had the highest error rate last week, and by how much?
steps: 6

edges (source -> consumer, how):
  s1 -> s2  [declared]
  s2 -> s3  [declared]
  s1 -> s4  [declared]
  s4 -> s5  [declared]
  s5 -> s6  [declared]
  s3 -> s5  [inferred]

edge count: 6 (5 declared, 1 inferred)
""", "")  # fmt: skip


def test_taint_listing(cli):
    assert cli("taint", CONTAMINATED) == (1, """\
degraded sources:
  s2 [empty] tool=query_metrics: empty result: status "empty"

tainted steps (downstream of a degraded source):
  s3: via declared path  s2 -> s3
  s5: via inferred path  s2 -> s3 -> s5
  s6: via inferred path  s2 -> s3 -> s5 -> s6

taint summary: 1 degraded, 4 tainted of 6 steps
""", "")  # fmt: skip


def test_verdict_listing(cli):
    assert cli("verdict", CONTAMINATED) == (1, """\
verdict: tainted
answer step: s6
origin: s2 [empty]
evidence: inferred path
detail: final answer traces to empty source 's2' through an inferred path
""", "")  # fmt: skip


def test_the_clean_sample_passes(cli):
    assert cli("verdict", CLEAN).out.startswith("verdict: grounded\n")
    assert [cli(command, CLEAN).code for command in ("graph", "taint", "verdict")] == [0, 0, 0]


def test_no_answer_is_unknown(cli):
    path = write_json("t.json", steps(step("a", "tool", "data")))
    assert cli("verdict", path).code == 3
    assert cli("verdict", path, "--allow-unknown").code == 0


def test_a_malformed_step_exits_2(cli):
    done = cli("verdict", write_json("t.json", steps(step("a", references=["gone"]))))
    assert done.code == 2
    assert "t.json" in done.err
    assert "gone" in done.err


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"status": "error", "output": ""}, "error"),
        ({"output": " "}, "empty"),
        ({"output": "rows", "result_count": 0}, "empty"),
        (
            {"output": "rows", "status": "truncated", "result_count": 1, "expected_count": 2},
            "truncated",
        ),
        ({"output": "rows", "result_count": 1, "expected_count": 2}, "partial"),
    ],
)
def test_the_four_classes_name_their_rule(cli, fields, expected):
    path = write_json("t.json", steps(step("a", "tool") | fields, step("b", "answer", "x", ["a"])))
    (source,) = cli("taint", path, "--format", "json").json["degraded"]
    assert source["class"] == expected
    assert source["rule"]


def test_json_keeps_each_hops_evidence(cli):
    found = cli("verdict", CONTAMINATED, "--format", "json").json
    assert [hop["evidence"] for hop in found["path"]] == [None, "declared", "inferred", "declared"]
    last = cli("taint", CONTAMINATED, "--format", "json").json["tainted"][-1]
    assert last["path"] == found["path"]
    edges = cli("graph", CONTAMINATED, "--format", "json").json["edges"]
    assert edges[-1] == {
        "source": "s3",
        "target": "s5",
        "evidence": "inferred",
        "value": "no region stands out",
    }


def test_a_declared_path_wins_over_a_shorter_inferred_one(cli):
    listed = steps(
        step("a", "tool", "half a list", status="partial"),
        step("b", references=["a"]),
        step("c", "answer", "I saw half a list", ["b"]),
    )
    assert "evidence: declared path" in cli("verdict", write_json("t.json", listed)).out


def test_an_output_under_8_characters_infers_nothing(cli):
    listed = steps(
        step("a", "tool", " 1234567 ", status="partial"), step("b", "answer", "x 1234567 y")
    )
    assert cli("verdict", write_json("t.json", listed)).code == 0


@pytest.mark.parametrize(
    ("form", "edge"), [("dot", "n1 -> n2 "), ("mermaid", "n1 ==>|declared| n2")]
)
def test_drawings_keep_hostile_ids_as_text(cli, form, edge):
    hostile = 'a"];x\n\x1b[31m<img>'
    path = write_json(
        "t.json", steps(step(hostile, "tool", "d"), step("b", "answer", "e", [hostile]))
    )
    out = cli("graph", path, "--format", form).out
    assert edge in out
    assert 'a"]' not in out
    assert "\x1b" not in out


def test_a_chain_of_100000_steps(cli, tmp_path):
    chain = [step("s0", "tool")]
    chain += [
        step(f"s{n}", "reason", f"thought number {n}.", [f"s{n - 1}"]) for n in range(1, 99_999)
    ]
    chain.append(step("end", "answer", "x", ["s99998"]))
    (tmp_path / "t.json").write_text(json.dumps(steps(*chain)))
    lines = cli("taint", "t.json").out.splitlines()
    assert lines[-1] == "taint summary: 1 degraded, 100000 tainted of 100000 steps"
    assert lines[-3] == "  end: via declared path  s0 -> ... -> s99998 -> end"


@st.composite
def graphs(draw):
    listed = []
    for number in range(draw(st.integers(1, 12))):
        earlier = st.lists(st.sampled_from(listed), max_size=2) if listed else st.just([])
        quoted = " ".join(other["output"] for other in draw(earlier))
        references = {other["id"] for other in draw(earlier)}
        status = draw(st.sampled_from(["ok", "ok", "ok", "partial"]))
        listed.append(
            step(
                f"s{number}",
                "tool",
                f"output-{number:02} {quoted}".strip(),
                sorted(references),
                status,
            )
        )
    return listed


@given(graphs())
def test_propagation_is_plain_reachability(listed):
    origins = {one["id"] for one in listed if one["status"] == "partial"}
    reached, declared = set(origins), set(origins)
    for number, one in enumerate(listed):
        quoted = {other["id"] for other in listed[:number] if other["output"] in one["output"]}
        if reached & {*one["references"], *quoted}:
            reached.add(one["id"])
        if declared & set(one["references"]):
            declared.add(one["id"])
    found = tainted_steps(Analysis(run_of(steps(*listed))))
    assert {one.step for one in found} == reached - origins
    assert {one.step for one in found if one.evidence == "declared"} == declared - origins
    assert all(one.path[0][0] in origins and one.path[-1][0] == one.step for one in found)
