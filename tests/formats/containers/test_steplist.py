import json

import pytest
from formats.story import one

from upriver._errors import InputError
from upriver._model import Kind, Status

FIRST = {"id": "s1", "kind": "tool", "name": "list_regions", "status": "ok", "output": "emea"}


def test_steps_stay_as_they_are_written():
    answer = {"id": "s0", "kind": "answer", "output": "emea", "references": ["s1"]}
    query = {"id": "s2", "kind": "tool", "tool": "query", "status": "partial", "result_count": 0}
    run = one(
        json.dumps({"question": "Where?", "steps": [answer, FIRST, query]}, indent=1).encode()
    )
    assert (run.declared, run.question) == (True, "Where?")
    assert [(s.id, s.kind, s.name, s.status, s.result_count, s.line) for s in run.steps] == [
        ("s0", Kind.ANSWER, "", Status.OK, None, 4),
        ("s1", Kind.TOOL, "list_regions", Status.OK, None, 12),
        ("s2", Kind.TOOL, "query", Status.PARTIAL, 0, 19),
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"id": None}, "step 2: field 'id' is missing"),
        ({"id": 2}, "step 2: field 'id' must be a string"),
        ({"id": "s1"}, "step 's1': duplicate id"),
        ({"kind": None}, "step 's2': field 'kind' is missing"),
        ({"kind": "tol"}, "step 's2': field 'kind' cannot be 'tol'; did you mean 'tool'?"),
        ({"status": "fine"}, "step 's2': field 'status' cannot be 'fine'"),
        ({"output": 5}, "step 's2': field 'output' must be"),
        ({"references": "s1"}, "step 's2': field 'references' must be a list"),
        ({"references": ["s9"]}, "step 's2': field 'references' names the unknown step 's9'"),
        ({"references": ["s2"]}, "step 's2': field 'references' makes a cycle: s2 -> s2"),
        ({"refrences": ["s1"]}, "step 's2': unknown field 'refrences'; did you mean 'references'?"),
        ({"result_count": -1}, "step 's2': field 'result_count' must be a whole number"),
    ],
)
def test_a_malformed_step_names_the_step_and_the_field(change, message):
    with pytest.raises(InputError) as caught:
        one({"steps": [FIRST, FIRST | {"id": "s2"} | change]})
    assert caught.value.detail.startswith(message)


def test_steps_must_be_there():
    with pytest.raises(InputError, match="field 'steps' is missing"):
        one({"question": "Where?"})


def test_a_cycle_through_a_hundred_thousand_steps():
    count = 100_000
    steps = [
        {"id": f"s{n}", "kind": "reason", "references": [f"s{(n + 1) % count}"]}
        for n in range(count)
    ]
    with pytest.raises(InputError, match="makes a cycle"):
        one({"steps": steps})
