import random

from hypothesis import given
from hypothesis import strategies as st

from upriver._text.search.index import SHORTEST_PASSAGE, SubstringIndex

noise = st.text(max_size=40).map(str.encode)


@given(noise, st.text(min_size=SHORTEST_PASSAGE, max_size=90).map(str.encode), noise, noise, noise)
def test_only_true_quotes_are_found(before, quote, after, lead, trail):
    texts, query = [before + quote, after], lead + quote + after + trail
    for found in SubstringIndex(texts).shared(query):
        assert found.end - found.start >= SHORTEST_PASSAGE
        assert query[found.start : found.end] in texts[found.number]


def test_a_quote_is_found_at_every_alignment_and_in_a_long_text():
    quote = bytes(range(65, 65 + SHORTEST_PASSAGE))
    for padding in (*range(17), 70_000):
        index, query = SubstringIndex([b"other" * 9]), b"-" + quote + b"-"
        assert list(index.shared(query)) == []
        index.add(b"." * padding + quote + b".")
        assert list(index.shared(query)) == [(1, 1, 1 + len(quote))]


def test_a_quote_is_from_the_first_text_that_has_it():
    quote = bytes(range(65, 120))
    assert list(SubstringIndex([b"a", quote, quote]).shared(quote)) == [(1, 0, len(quote))]


@given(st.lists(st.text("ab", max_size=30), max_size=6), st.text("ab", max_size=9))
def test_no_match_runs_from_one_text_into_the_next(texts, key):
    found = SubstringIndex(map(str.encode, texts)).all(key.encode())
    assert list(found) == [number for number, text in enumerate(texts) if key in text]


def test_a_growing_text_answers_as_bytes_do_before_and_after_it_is_indexed():
    draw = random.Random(0)
    words = [bytes(draw.choices(b"abcdefghijklmnop", k=draw.randint(2, 12))) for _ in range(9000)]
    index, joined = SubstringIndex(), b""
    for _ in range(3):
        text = b"".join(draw.choices(words, k=9000)) + b"z" * 3000 + b"thelastword"
        index.add(text)
        joined += text + b"\xff"
        asked = [(b"z" * 20, 0), (b"notinthetext", 0), (text[-30:], 0)]
        asked += [(joined[at - 5 : at + 7], 0) for at in range(1024, len(joined), 1024)]
        for _ in range(1500):
            at = draw.randrange(len(joined))
            key = joined[at : at + draw.choice((3, 10, 11, 13, 40, 300))] + draw.choice((b"", b"a"))
            asked.append((key, draw.choice((0, at, at + 1))))
        assert [index.find(*each) for each in asked] == [joined.find(*each) for each in asked]
        assert index._indexed


def test_a_key_that_is_asked_for_again_gets_the_answer_of_a_plain_search():
    draw = random.Random(0)
    words = [bytes(draw.choices(b"abcdefghij", k=draw.randint(4, 12))) for _ in range(900)]
    index, texts = SubstringIndex(), []

    def plain(key):
        first = 0 if len(key) > 6 else max(0, len(texts) - 64)
        found = [n for n in range(first, len(texts)) if key in texts[n]]
        return found if len(found) <= 32 else found[:16] + found[-16:]

    for _ in range(300):
        texts.append(b"".join(draw.choices(words[:12], k=8) + draw.choices(words, k=8)))
        index.add(texts[-1])
        for key in draw.sample(words[:12], 3) + draw.sample(words, 9):
            assert index.holders(key) == plain(key)
    assert list(map(index.holders, words)) == list(map(plain, words))


@given(
    st.lists(st.text("ab", max_size=300).map(str.encode), max_size=6),
    st.sets(st.text("ab", min_size=1, max_size=200).map(str.encode)),
)
def test_many_keys_at_once_get_the_answers_of_a_plain_search(texts, keys):
    plain = {key: [number for number, text in enumerate(texts) if key in text] for key in keys}
    assert SubstringIndex(texts).all_of(keys) == plain
