import json

from upriver._text.sentences import (
    ANSWER_BREAK,
    DOCUMENT_BREAK,
    removable_sentences,
    sentence_spans,
)


def texts(text, spans):
    return [text[start:end] for start, end in spans]


def test_the_number_of_a_list_item_ends_no_sentence():
    text = "1. It costs 12. Pay now"
    assert texts(text, sentence_spans(text, ANSWER_BREAK)) == ["1. It costs 12.", "Pay now"]


def test_a_wrapped_line_ends_no_sentence():
    text = "Send the\nreport\nThanks"
    assert texts(text, sentence_spans(text, DOCUMENT_BREAK)) == ["Send the\nreport", "Thanks"]


def test_sentences_in_json_lie_within_its_string_values():
    text = json.dumps({"A key. Another": "One. Two\nC:\\new", "n": 3})
    assert texts(text, removable_sentences(text)) == ["One.", "Two", "C:\\\\new"]


def test_no_sentence_ends_inside_a_span_that_is_kept_whole():
    text = "Use ab. cd now. Bye"
    assert texts(text, removable_sentences(text, [(4, 10)])) == ["Use ab. cd now.", "Bye"]
