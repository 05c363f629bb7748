from functools import reduce

from upriver._text.json_leaves import leaf_texts, leaves, map_strings

VALUE = {"to": ["a", {"cc": "b"}], "amount": 2.0, "urgent": True, "note": None}


def test_each_leaf_comes_with_its_nearest_key():
    assert list(leaves(VALUE)) == [("to", "a"), ("cc", "b"), ("amount", "2")]


def test_leaf_texts_are_spelt_as_in_json():
    assert list(leaf_texts(VALUE)) == ["a", "b", "2.0", "true"]


def test_any_depth_is_walked():
    assert list(leaf_texts(reduce(lambda inner, _: [inner], range(5000), "x"))) == ["x"]


def test_only_string_values_are_mapped():
    assert map_strings(VALUE, str.upper) == VALUE | {"to": ["A", {"cc": "B"}]}
