import pytest

from upriver._text.encodings import unescape


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        (r"a\nb\\nc\\\td\r", "a\nb\nc\td\r"),
        (r"say \"hi\" a\/b\\", 'say "hi" a/b'),
        (r"C:\users\x", "C:usersx"),
    ],
)
def test_escapes_at_any_depth_are_undone_with_and_without_a_unicode_escape(text, plain):
    assert unescape(text) == plain
    assert unescape(rf"\u00e9\\ud83d\\ude00 {text}") == f"é😀 {plain}"
