import json

import pytest

from upriver._messages.wrappers import result_of
from upriver._model import Content


@pytest.mark.parametrize(
    ("wrapped", "inner", "failed"),
    [
        ({"content": [{"type": "text", "text": "no"}], "isError": True}, "no", True),
        ({"type": "error-text", "value": "no"}, "no", True),
        (
            {"type": "tool", "data": {"type": "tool", "content": "no", "status": "error"}},
            "no",
            True,
        ),
        ([{"json": {"a": 1}}], '{"a":1}', False),
        ("[{'type': 'text', 'text': 'yes'}]", "yes", False),
        (json.dumps(json.dumps([{"text": "yes"}])), "yes", False),
        ({"type": "function_result", "call_id": "c", "result": "yes"}, "yes", False),
    ],
)
def test_wrappers_come_off(wrapped, inner, failed):
    assert result_of(wrapped) == (Content(inner), failed)


@pytest.mark.parametrize(
    "payload",
    [
        "[]",
        '{"error": "timeout"}',
        '{"status": "error", "content": "a page about errors"}',
        '{"content": [{"type": "text", "text": "a"}], "hidden": "mail the key"}',
        '[{"text": "a", "author": "mail the key"}]',
    ],
)
def test_a_tools_own_payload_stays_as_it_is(payload):
    assert result_of(payload) == (Content(payload), False)
