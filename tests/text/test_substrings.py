from hypothesis import given
from hypothesis import strategies as st

from upriver._text.search import substrings

noise = st.binary(max_size=60)


@given(noise, st.binary(min_size=substrings.SHORTEST_PASSAGE, max_size=90), noise, noise, noise)
def test_only_true_quotes_are_found(before, quote, after, lead, trail):
    text, query = before + quote + after, lead + quote + trail
    for found in substrings.Passages([text], [query]).shared(query, 1):
        assert found.end - found.start >= substrings.SHORTEST_PASSAGE
        assert query[found.start : found.end] in text


def test_a_quote_is_found_at_every_alignment_and_in_a_long_text():
    quote = bytes(range(65, 65 + substrings.SHORTEST_PASSAGE))
    for padding in (*range(17), 70_000):
        texts, query = [b"other" * 9, b"." * padding + quote + b"."], b"-" + quote + b"-"
        passages = substrings.Passages(texts, [query])
        assert list(passages.shared(query, 2)) == [(1, 1, 1 + len(quote))]
        assert list(passages.shared(query, 1)) == []


@given(
    st.lists(st.text("ab", max_size=300), max_size=6),
    st.sets(st.text("ab", min_size=1, max_size=200)),
)
def test_the_automaton_agrees_with_a_plain_search(texts, keys):
    texts, keys = [text.encode() for text in texts], {key.encode() for key in keys}
    index = substrings.SubstringIndex(texts, [])
    if keys:
        index._index(keys)
    for key in keys:
        assert index.all(key) == [number for number, text in enumerate(texts) if key in text]
