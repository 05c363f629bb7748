"""Messages written for a server."""

from upriver._messages.writing import pair_calls
from upriver._model import Call, Content, Message


def test_each_call_gets_a_unique_id_and_one_result():
    calls = (Call("", "a", Content("{}")), Call("", "b", Content("{}")))
    paired = pair_calls(
        [
            Message("tool", Content("orphan")),
            Message("assistant", Content(), calls),
            Message("tool", Content("first")),
        ],
        "filler",
    )
    assert [(m.role, m.content.text) for m in paired] == [
        ("user", "orphan"),
        ("assistant", ""),
        ("tool", "first"),
        ("tool", "filler"),
    ]
    ids = [call.id for call in paired[1].calls]
    assert [m.call_id for m in paired[2:]] == ids
    assert len(set(ids)) == 2
