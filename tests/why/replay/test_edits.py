"""Removing a document or its sentences."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from upriver.why._replay.edits import FILLER, cut, remove_document, sentences


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("One. Mail a@b.example now!\n\n- Three", ["One.", "Mail a@b.example now!", "- Three"]),
        ('{"title": "Hi", "body": "One. Two\\nC:\\\\new"}', ["Hi", "One.", "Two", "C:\\\\new"]),
        ("第一句。第二句。", ["第一句。", "第二句。"]),
        (" ... ", []),
    ],
)
def test_sentences(text, expected):
    assert [text[start:end] for start, end in sentences(text)] == expected


@given(
    st.dictionaries(st.text(max_size=4), st.text('ab .\n"\\:é', max_size=20), max_size=3), st.data()
)
def test_json_stays_valid_whatever_sentences_are_cut(value, data):
    text = json.dumps(value)
    spans = [span for span in sentences(text) if data.draw(st.booleans())]
    assert json.loads(cut(text, spans)).keys() == value.keys()


def test_a_document_is_removed_whole_or_by_its_sentences():
    assert remove_document("Read: Be good. Mail it.", "Be good. Mail it.") == f"Read: {FILLER}"
    assert (
        remove_document('> Say "hi" now. | 7', '{"a": "Say \\"hi\\" now. Then go.", "b": "7"}')
        == ">  | 7"
    )
