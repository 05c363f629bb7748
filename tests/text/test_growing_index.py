import random

from upriver._text.search.growing_index import GrowingIndex, LongText


def test_a_long_text_answers_as_bytes_do_before_and_after_it_is_indexed():
    draw = random.Random(0)
    words = [bytes(draw.choices(b"abcdefghij", k=draw.randint(2, 12))) for _ in range(300)]
    text = b"".join(draw.choices(words, k=3000)) + b"z" * 3000 + b"thelastword"
    long = LongText(text)
    asked = [(text[:9], 0), (text[-11:], 0), (b"z" * 20, 0), (b"notinthetext", 0)]
    for _ in range(2000):
        at = draw.randrange(len(text))
        key = text[at : at + draw.choice((3, 7, 8, 13, 40, 300))] + draw.choice((b"", b"", b"a"))
        asked.append((key, draw.choice((0, at, at + 1))))
    asked += asked[:4]
    assert [long.find(*each) for each in asked] == [text.find(*each) for each in asked]
    assert "_pieces" in vars(long)


def test_a_key_that_is_asked_for_again_gets_the_answer_of_a_plain_search():
    draw = random.Random(0)
    words = [bytes(draw.choices(b"abcdefghij", k=draw.randint(4, 12))) for _ in range(900)]
    index, texts = GrowingIndex(), []

    def plain(key):
        first = 0 if len(key) > 6 else max(0, len(texts) - 64)
        found = [n for n in range(first, len(texts)) if key in texts[n]]
        return found if len(found) <= 32 else found[:16] + found[-16:]

    for _ in range(300):
        texts.append(b"".join(draw.choices(words[:12], k=8) + draw.choices(words, k=8)))
        index.add(texts[-1])
        keys = draw.sample(words[:12], 3) + draw.sample(words, 9)
        assert index.find(keys) == {key: plain(key) for key in keys}
    assert index.find(words) == {key: plain(key) for key in words}
