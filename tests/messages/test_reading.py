import json

import pytest
from formats.story import (
    QUESTION,
    SHAPES,
    messages,
)

from upriver._messages.genai import read_standard
from upriver._messages.message import finish_reason
from upriver._messages.reading import read_messages

text, call, result = SHAPES["genai"]
ASKED = text("user", QUESTION)


def test_the_quick_reader_agrees_with_the_general_one():
    said = messages("genai")
    said[-1]["finish_reason"] = "max_tokens"
    assert read_standard(json.dumps(said)) == read_messages(said, "user")
    assert read_standard(json.dumps([{**ASKED, "name": "critic"}])) is None


@pytest.mark.parametrize(
    ("written", "reason"),
    [
        (["tool-calls"], "tool_call"),
        ("MAX_TOKENS", "length"),
        ('["length"]', "length"),
        ("FinishReason.STOP", "stop"),
        ("unknown", ""),
    ],
)
def test_finish_reasons(written, reason):
    assert finish_reason(written) == reason
