from upriver._analysis.grounding.known_values import KnownValues, claims


def stated(known, text):
    return [claim.text for claim in claims(text) if known.contains(claim)]


def test_a_value_is_found_however_many_texts_follow_it():
    known = KnownValues(["Order A-1734 of Marlow came to 412.50 on 2026-03-02", *["ok 77"] * 40])
    assert stated(known, "77") == ["77"]
    said = "For Marlow or Quill: A-1734, B-9999, 412.5, 413.5, 2026-03-02, 2026-03-09"
    assert stated(known, said) == ["A-1734", "412.5", "2026-03-02", "Marlow"]


def test_a_result_is_no_source_for_what_its_call_gave():
    known = KnownValues()
    known.add("Marlow and Quill have 412 and 530", echo='{"name": "Marlow", "count": 412}')
    assert stated(known, "It is 412 for Marlow, and 530 for Quill") == ["530", "Quill"]


def test_a_sum_takes_in_texts_that_no_claim_has_asked_for():
    known = KnownValues(["110", "220", "330"])
    last, total = claims("330 of 660")
    assert known.contains(last)
    assert known.implies(total, KnownValues())
