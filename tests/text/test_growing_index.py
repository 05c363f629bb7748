import random

from upriver._text.growing_index import LongText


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
