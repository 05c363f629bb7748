from hypothesis import given
from hypothesis import strategies as st

from upriver._text.folding import fold
from upriver._text.search.offsets import OffsetMap, locate, unfold


@given(st.text(), st.data())
def test_any_folded_span_maps_back_to_the_text(text, data):
    if size := len(fold(text)):
        start = data.draw(st.integers(0, size - 1))
        found = unfold(text, start, size)
        assert found
        assert found in text


def test_values_are_found_as_whole_words():
    assert list(OffsetMap("id 113, ID '13'").find(b"13")) == [(12, 14)]
    assert locate("say “Héllo,\\nWORLD” now", "hello world") == (5, 18)


def test_a_span_is_widened_to_whole_words():
    assert unfold("Pay Dana's bill, now", 4, 10) == "Dana's bill"
    assert unfold("Pay Zoë's bill, now", 4, 9) == "Zoë's bill"


def test_a_value_is_found_wherever_it_stands_in_a_long_text():
    for filler in ("ab, ", "→ é ", "Acme™ ", "abab"):
        for count in range(100, 170):
            text = f"{filler * count} Zoë's bill {filler * count} zoes billing"
            found = OffsetMap(text).find(b"zoesbill")
            assert [text[start:end] for start, end in found] == ["Zoë's bill"]
