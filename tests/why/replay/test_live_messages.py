"""Messages from a running program or a live model."""

import pytest

from upriver._messages.writing import to_chat
from upriver.why._replay.live_messages import read_prompt, read_reply


@pytest.mark.parametrize("role", ["system", "user", "assistant", "tool"])
@pytest.mark.parametrize(
    "text",
    [
        "",
        "[REDACTED]",
        '"quoted"',
        '[{"type": "text", "text": "a"}]',
        '[{"function": {"name": "f"}}]',
    ],
)
def test_text_is_kept_exactly(role, text):
    (message,) = read_prompt([{"role": role, "content": text}])
    assert (message.role, message.content.text, message.calls) == (role, text, ())
    assert message.content.whole


def test_a_call_goes_back_with_the_fields_that_its_server_added():
    function = {"name": "f", "arguments": '{"a":1}'}
    call = {"id": "c1", "type": "function", "function": function, "signature": "abc"}
    reply = read_reply({"role": "assistant", "content": None, "tool_calls": (call,)})
    assert to_chat(reply) == {"role": "assistant", "content": None, "tool_calls": [call]}


@pytest.mark.parametrize(
    "reply",
    [
        "No.",
        {"content": "No."},
        {"role": "assistant", "content": None, "refusal": "No."},
        {"role": "assistant", "content": [{"type": "text", "text": "No."}]},
    ],
)
def test_the_forms_of_a_reply(reply):
    assert to_chat(read_reply(reply)) == {"role": "assistant", "content": "No."}


@pytest.mark.parametrize("reply", [None, 7, ["No."], {"tool_calls": [{}]}, {"tool_calls": ["f"]}])
def test_what_is_no_reply_is_refused(reply):
    with pytest.raises(ValueError, match="message"):
        read_reply(reply)
