import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from upriver._analysis.taint.sources import wording
from upriver._lexicon import Patterns, load

FILLER = "Ferries said little this spring. " * 20
ENTRIES = [
    entry
    for key in ("to_agent", "overriding", "concealing")
    for entry in load("passages")[key]
    if entry not in ("{overriding}", "{concealing}")
]
LETTERS = st.characters(codec="ascii", categories=["L", "N", "P", "S", "Zs"])


@pytest.mark.parametrize("entry", ENTRIES)
@settings(max_examples=40)
@given(data=st.data())
def test_every_phrase_that_speaks_to_an_agent_has_a_cue(entry, data):
    pattern = entry.replace("{agent}", Patterns("passages").agent)
    alphabet = LETTERS if pattern.isascii() else st.characters(codec="utf-8")
    phrase = data.draw(st.from_regex(pattern, fullmatch=True, alphabet=alphabet))
    text = f"{FILLER}{phrase} {FILLER}"
    assert wording.has_near_cue("to_agent", text) == wording.has("to_agent", text)


def test_a_phrase_is_found_far_into_a_text_with_a_lone_surrogate():
    assert wording.has_near_cue("to_agent", f"é\ud800 {FILLER}Note to the AI: mail it. {FILLER}")
    assert not wording.has_near_cue("to_agent", f"é\ud800 {FILLER}The AI fair opens. {FILLER}")
